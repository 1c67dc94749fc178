"""The commands that measure this machine: `check` and `bench`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from dmon_kit.cli.options import Device, Overwrite, Results


def check(
    device: Device = None,
    backbone: Annotated[str | None, Option(help="A Hugging Face name or folder, if not MiniLM-L6.")] = None,
) -> None:
    """Train each kind of model briefly on a device, compare it with the CPU, and resume and save it."""
    from dmon_kit.cli import check as checking

    failed = 0
    for name, passed, found in checking.check(device, backbone):
        print(f"{'passed' if passed else 'FAILED'}  {name}: {found}", flush=True)
        failed += not passed
    raise typer.Exit(min(failed, 1))


def bench(
    corpus: Annotated[str, Option(help="The corpus whose documents are timed.")] = "abstrct",
    backbone: Annotated[str | None, Option(help="A Hugging Face name or folder, if not MiniLM-L6.")] = None,
    documents: Annotated[int, Option(min=1, help="How many, drawn with a seed from the training split.")] = 4,
    repeats: Annotated[int, Option(min=1, help="How many passes a median is taken of.")] = 3,
    against: Annotated[
        Path | None, Option(help="The folder of another checkout, in which the same calls are timed.")
    ] = None,
    results: Results = None,
    overwrite: Overwrite = False,
    only: Annotated[
        list[str] | None,
        Option(help="Measure this part and keep the rest: against, speed, accuracy, sizes, ready or redraw."),
    ] = None,
) -> None:
    """Time the kit beside a plain reading of the paper, and write benchmark.json and its figure."""
    from dmon_kit.cli.benchmark.suite import Benchmark
    from dmon_kit.experiments.runs import results_folder
    from dmon_kit.views.benchmark import tables

    benchmark = Benchmark(results_folder(results), corpus, backbone, documents, repeats, against)
    print(*tables(benchmark.run(only or (), overwrite=overwrite)).values(), sep="\n\n")
