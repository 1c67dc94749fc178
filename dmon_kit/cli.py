"""The `dmon` command. Each subcommand imports what it needs, so that `--help` is quick."""

import io
import re
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
import yaml
from typer import Argument, Option

import dmon_kit as dk

app = typer.Typer(
    help="Argument mining with DMON: reproduce the papers, or train and predict on your own texts.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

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
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an existing output.")]
Device = Annotated[str | None, Option(help="cpu, cuda or mps; by default the best one present.")]


@app.command()
def reproduce(
    notebooks: Annotated[list[str] | None, Argument(help="Numbers, names or paths; by default all.")] = None,
    profile: Profile = "demo",
    corpus: Annotated[str, Option(help="One corpus in place of all the profile's.")] = "all",
    seeds: Annotated[int | None, Option(help="How many seeds, if not the profile's number.")] = None,
    changes: Changes = None,
    workers: Annotated[int, Option(help="Processes that train side by side.")] = 1,
    slurm: Annotated[
        str | None, Option(help="Train on Slurm, with sbatch's options: '{gpus-per-node: 1, mem: 32G}'.")
    ] = None,
    train: Annotated[bool, Option(help="Train what has no record, or only draw what has one.")] = True,
    dry_run: Annotated[bool, Option("--dry-run", help="List the runs done and missing, and stop.")] = False,
    results: Results = None,
    folds: Annotated[int | None, Option(help="Cross-validate by document, in this many folds.")] = None,
    device: Device = None,
) -> None:
    """Run the notebooks that rebuild the papers' tables and figures."""
    from dmon_kit import reproduce as running
    from dmon_kit.plan import plan

    how: dict[str, Any] = {
        "workers": workers,
        "slurm": slurm,
        "device": device,
        "train": train,
        "results": results,
    }
    study = dk.Study(
        profile=profile, corpus=corpus, seeds=seeds, folds=folds, settings=_settings(changes) or None, **how
    )
    chosen = running.choose(notebooks or [], study)
    if dry_run:
        print(plan(chosen, study))
    else:
        running.reproduce(chosen, study)


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def lab(context: typer.Context) -> None:
    """Open the notebooks in JupyterLab, which gets any further options."""
    from dmon_kit.reproduce import open_lab

    raise typer.Exit(open_lab(context.args))


@app.command()
def train(
    corpus: Annotated[str, Argument(help="sample, abstrct, cdcp, scidtb, essays, microtexts, or a path.")],
    output: Annotated[Path | None, Option("--output", "-o", help="A new folder for the model.")] = None,
    system: Annotated[str, Option(help="dmon-plus, dmon, segmenter, a baseline or a floor.")] = "dmon-plus",
    profile: Profile = "cpu",
    seed: int = 0,
    protocol: Annotated[str, Option(help="CDCP also has 'merged', Microtexts 'german'.")] = "paper",
    changes: Changes = None,
    device: Device = None,
    results: Results = None,
    overwrite: Overwrite = False,
    input_format: OnlyFormat = None,
    columns: Columns = None,
    annotator: Annotator = None,
    layer: Layer = None,
) -> None:
    """Train a model and print its scores. A stopped run resumes; a finished one is not repeated."""
    from dmon_kit.files import check_free

    if output:
        check_free(output, overwrite=overwrite)  # now, not after an hour of training
    given: dict[str, Any] = {
        "profile": profile,
        "seed": seed,
        "system": system,
        "protocol": protocol,
        "device": device,
        "results": results,
    }
    choices = _choices(input_format, columns, annotator, layer)
    data = dk.load_corpus(corpus, protocol=protocol, **choices) if any(choices.values()) else corpus
    run = dk.train(data, **given | _settings(changes))
    if output:  # first, since a model that has to be trained again brings its own scores
        if not hasattr(run.model, "save"):
            raise dk.InputError(f"The system {system} has no model to save. Leave out --output.")
        run.model.save(output, overwrite=overwrite)
    for split, scores in run.metrics.items():
        print(f"{split}: " + ", ".join(f"{name} {value:.1f}" for name, value in scores.items()))
    print(f"Record: {run.path}")
    if (folder := output or run.model_folder).exists():
        print(f"Model: {folder}")
    elif run.record.curve:
        print("The record came without weights; --output trains them again.")


@app.command()
def predict(
    path: Source,
    model: Annotated[
        str | None,
        Option("--model", "-m", help="A trained relation model, if not the one that comes with the kit."),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A new file or folder. Without one, the arguments are printed."),
    ] = None,
    segmenter: Annotated[
        str | None, Option(help="A trained segmenter. With --model and without this, sentences are units.")
    ] = None,
    format: Format = None,
    device: Device = None,
    int8: Annotated[
        bool, Option("--int8", help="Faster on a CPU; a few close decisions may change.")
    ] = False,
    overwrite: Overwrite = False,
    input_format: InputFormat = None,
    columns: Columns = None,
    annotator: Annotator = None,
    layer: Layer = None,
    types: Annotated[bool, Option("--types", help="Also replace the unit types that the input has.")] = False,
    across_paragraphs: Annotated[
        bool, Option("--across-paragraphs", help="Let the shipped model link units of different paragraphs.")
    ] = False,
) -> None:
    """Predict the links of each document, after finding its units if it has none."""
    from dmon_kit.formats import iter_documents
    from dmon_kit.formats.outline import outline
    from dmon_kit.pipeline import annotate
    from dmon_kit.progress import track
    from dmon_kit.ready import is_shipped
    from dmon_kit.relations.settings import check_size

    choices = _choices(input_format, columns, annotator, layer)
    if (model and not is_shipped(model)) or across_paragraphs:  # now, and not after hours of work
        with warnings.catch_warnings(action="ignore"):
            check_size(iter_documents(path, **choices))
    how: dict[str, Any] = {
        "device": device,
        "int8": int8,
        "types": types,
        "across_paragraphs": across_paragraphs,
    }
    docs = annotate(iter_documents(path, **choices), segmenter, model=model, **how)
    if output is None:
        for doc in docs:
            print(outline(doc), flush=True)
        return
    dk.write(track(docs, "documents"), output, format, overwrite=overwrite)
    print(f"Wrote {output}")


@app.command()
def inspect(
    path: Source,
    input_format: OnlyFormat = None,
    columns: Columns = None,
    annotator: Annotator = None,
    layer: Layer = None,
) -> None:
    """Count the documents, units and links at a path, name each file's format, and list the problems."""
    found = dk.inspect(path, **_choices(input_format, columns, annotator, layer))
    print(found)
    raise typer.Exit(0 if found.ok else 1)


@app.command()
def convert(
    path: Source,
    output: Annotated[Path, Argument(help="A new file or folder.")],
    format: Format = None,
    overwrite: Overwrite = False,
    input_format: InputFormat = None,
    columns: Columns = None,
    annotator: Annotator = None,
    layer: Layer = None,
) -> None:
    """Write documents in another format, and say what that format cannot hold."""
    docs = dk.read(path, **_choices(input_format, columns, annotator, layer))
    dk.write(docs, output, format, overwrite=overwrite)
    print(f"Wrote {output} (documents: {len(docs):,})")


@app.command()
def check(
    device: Device = None,
    backbone: Annotated[str | None, Option(help="A Hugging Face name or folder, if not MiniLM-L6.")] = None,
) -> None:
    """Train each kind of model briefly on a device, compare it with the CPU, and resume and save it."""
    from dmon_kit import check as checking

    failed = 0
    for name, passed, found in checking.check(device, backbone):
        print(f"{'passed' if passed else 'FAILED'}  {name}: {found}", flush=True)
        failed += not passed
    raise typer.Exit(min(failed, 1))


@app.command()
def bench(
    corpus: Annotated[str, Option(help="The corpus whose documents are timed.")] = "abstrct",
    backbone: Annotated[str | None, Option(help="A Hugging Face name or folder, if not MiniLM-L6.")] = None,
    documents: Annotated[int, Option(min=1, help="How many, drawn with a seed from the training split.")] = 8,
    repeats: Annotated[int, Option(min=1)] = 3,
    results: Results = None,
    overwrite: Overwrite = False,
    only: Annotated[
        list[str] | None, Option(help="Measure only 'speed', 'redraw' or 'ready', and keep the rest.")
    ] = None,
) -> None:
    """Time the kit beside a plain reading of the paper, and write benchmark.json and its figure."""
    from dmon_kit.benchmark.suite import benchmark, update

    if only:
        print(yaml.safe_dump(update(only, repeats, results, corpus, backbone, documents), sort_keys=False))
        return
    found = benchmark(corpus, backbone, documents, repeats, results, overwrite=overwrite)
    print(
        "Times as fast as the plain reading:",
        *(f"  {k}: {v:.1f}" for k, v in found["speedup"].items()),
        sep="\n",
    )


def _choices(
    format: str | None, columns: list[str] | None, annotator: str | None, layer: str | None
) -> dict[str, Any]:
    headers = {}
    for pair in (pair for option in columns or [] for pair in re.split(r",\s*(?=\w+=)", option)):
        name, _, header = pair.partition("=")
        if not header:
            raise dk.InputError(f"Cannot read --columns {pair!r}. Write NAME=HEADER, such as text=sentence.")
        headers[name.strip()] = header
    return {"format": format, "columns": headers, "annotator": annotator, "layer": layer}


def _settings(changes: list[str] | None) -> dict[str, Any]:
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


def main() -> None:
    """Run the command. Bad input and a full disk end in a message, not a traceback."""
    warnings.formatwarning = lambda message, *_, **__: f"Note: {message}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may be outside the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="dmon")
    except (dk.InputError, OSError) as error:
        sys.exit(f"Error: {error}")
