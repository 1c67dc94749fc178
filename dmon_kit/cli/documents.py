"""The commands on a user's files: `predict`, `inspect`, `convert` and `score`."""

import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import dmon_kit as dk
from dmon_kit.cli.options import (
    Annotator,
    Columns,
    Device,
    Encoding,
    Format,
    InputFormat,
    Labels,
    Layer,
    OnlyFormat,
    Overwrite,
    Source,
    parse_choices,
    parse_labels,
)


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
    labels: Labels = None,
    input_format: InputFormat = None,
    columns: Columns = None,
    annotator: Annotator = None,
    layer: Layer = None,
    encoding: Encoding = None,
    types: Annotated[bool, Option("--types", help="Also replace the unit types that the input has.")] = False,
    across_paragraphs: Annotated[
        bool | None,
        Option(
            "--across-paragraphs/--no-across-paragraphs",
            help="Whether the shipped model links units of different paragraphs, as it does by default.",
        ),
    ] = None,
) -> None:
    """Predict the links of each document, after finding its units if it has none."""
    from dmon_kit.common.progress import track
    from dmon_kit.data.formats import iter_documents
    from dmon_kit.dmon.settings import check_size
    from dmon_kit.ready import is_shipped
    from dmon_kit.ready.pipeline import annotate
    from dmon_kit.views.pictures.outline import outline

    choices = parse_choices(input_format, columns, annotator, layer, encoding) | {"wanted": "texts"}
    if model and not is_shipped(model):  # now, and not after hours of work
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
    docs, inputs = track(docs, "documents"), [path, model, segmenter]
    dk.write(docs, output, format, overwrite=overwrite, labels=parse_labels(labels), inputs=inputs)
    print(f"Wrote {output}")


def inspect(
    path: Source,
    input_format: OnlyFormat = None,
    columns: Columns = None,
    annotator: Annotator = None,
    layer: Layer = None,
    encoding: Encoding = None,
) -> None:
    """Count the documents, units and links at a path, name each file's format, and list the problems."""
    found = dk.inspect(path, **parse_choices(input_format, columns, annotator, layer, encoding))
    print(found)
    raise typer.Exit(0 if found.ok else 1)


def convert(
    path: Source,
    output: Annotated[Path, Argument(help="A new file or folder.")],
    format: Format = None,
    overwrite: Overwrite = False,
    labels: Labels = None,
    input_format: InputFormat = None,
    columns: Columns = None,
    annotator: Annotator = None,
    layer: Layer = None,
    encoding: Encoding = None,
) -> None:
    """Write documents in another format, and say what that format cannot hold."""
    docs = dk.read(path, **parse_choices(input_format, columns, annotator, layer, encoding))
    dk.write(docs, output, format, overwrite=overwrite, labels=parse_labels(labels), inputs=[path])
    print(f"Wrote {output} (documents: {len(docs):,})")


def score(
    gold: Annotated[str, Argument(help="A corpus's name, or the path of the annotated documents.")],
    predicted: Annotated[Path, Argument(help="Documents in any format, or a table of links.")],
    split: Annotated[
        str | None, Option(help="The corpus's split. By default test for a name, and all of a path.")
    ] = None,
    protocol: Annotated[str, Option(help="CDCP also has 'merged', Microtexts 'german'.")] = "paper",
    label: Annotated[
        list[str] | None, Option(help="A label that may be predicted although the gold documents lack it.")
    ] = None,
    types: Annotated[bool, Option("--types", help="Score unit types even if all equal the gold.")] = False,
    input_format: InputFormat = None,
    columns: Columns = None,
    annotator: Annotator = None,
    layer: Layer = None,
    encoding: Encoding = None,
) -> None:
    """Score predictions that were made elsewhere. The options for reading apply to the predictions."""
    from dmon_kit.common.errors import unknown
    from dmon_kit.data.corpora import NAMES
    from dmon_kit.data.document import each_document, types_of

    docs: Any = gold
    labels = label or []
    if gold in NAMES or split:
        corpus = dk.load_corpus(gold, protocol=protocol)
        if (split := split or "test") not in corpus.splits:
            raise unknown("--split", split, corpus.splits)
        docs, labels = corpus.splits[split], [*labels, *corpus.labels[1:], *types_of(each_document(corpus))]
    choices = parse_choices(input_format, columns, annotator, layer, encoding)
    for name, value in dk.score(docs, predicted, types=types, labels=labels, **choices).items():
        print(f"{name} {value:.1f}")
