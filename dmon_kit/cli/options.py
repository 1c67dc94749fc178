"""The options that several commands share."""

import re
from pathlib import Path
from typing import Annotated, Any

import yaml
from typer import Argument, Option

import dmon_kit as dk

Source = Annotated[Path, Argument(help="A file, folder or zip in any supported format.")]
Profile = Annotated[str, Option(help="demo, cpu or paper.")]
Changes = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="A setting in place of the profile's.")
]
Results = Annotated[str | None, Option(help="The folder for records, tables and figures, if not ./results.")]
Format = Annotated[
    str | None,
    Option(
        help="The output's format: brat, conll, csv, jsonl, doccano, label-studio, aif, xaif or xmi; "
        "to look at, html, png, svg or pdf. By default its suffix, or else brat."
    ),
]
_RECOGNISED = "The input's format, such as conll or doccano. By default it is recognised."
InputFormat = Annotated[str | None, Option("--input-format", help=_RECOGNISED)]
OnlyFormat = Annotated[str | None, Option("--input-format", "--format", help=_RECOGNISED)]
Columns = Annotated[
    list[str] | None,
    Option(metavar="NAME=HEADER", help="A table's own headers, such as text=sentence,target=parent."),
]
Annotator = Annotated[str | None, Option(help="Whose annotations to read, where the input has several.")]
Layer = Annotated[
    str | None, Option(help="The layer of an INCEpTION or WebAnno export that holds the units.")
]
Encoding = Annotated[str | None, Option(help="The input's encoding, such as cp1252, if it is not UTF-8.")]
Labels = Annotated[
    list[str] | None, Option(metavar="OLD=NEW", help="Link labels to rename, such as related=support.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an existing output.")]
Device = Annotated[str | None, Option(help="cpu, cuda or mps; by default the best one present.")]


def parse_choices(
    format: str | None,
    columns: list[str] | None,
    annotator: str | None,
    layer: str | None,
    encoding: str | None,
) -> dict[str, Any]:
    """Return the options of `dk.read`."""
    headers = parse_pairs(columns, "--columns", "NAME=HEADER, such as text=sentence")
    return {
        "format": format,
        "columns": headers,
        "annotator": annotator,
        "layer": layer,
        "encoding": encoding,
    }


def parse_labels(labels: list[str] | None) -> dict[str, str]:
    return parse_pairs(labels, "--labels", "OLD=NEW, such as related=support")


def parse_pairs(values: list[str] | None, option: str, form: str) -> dict[str, str]:
    """Return the pairs of an option that may be repeated, or list several with commas."""
    pairs = {}
    for pair in (pair for value in values or [] for pair in re.split(r",\s*(?=[\w-]+=)", value)):
        name, _, value = pair.partition("=")
        if not value:
            raise dk.InputError(f"Cannot read {option} {pair!r}. Write {form}.")
        pairs[name.strip()] = value
    return pairs


def parse_settings(changes: list[str] | None) -> dict[str, Any]:
    settings = {}
    for change in changes or []:
        try:
            name, value = change.split("=", 1)
            settings[name.strip()] = None if value == "None" else yaml.safe_load(value)
        except (ValueError, yaml.YAMLError):
            raise dk.InputError(
                f"Cannot read --set {change!r}. Write NAME=VALUE, such as epochs=3."
            ) from None
    return settings
