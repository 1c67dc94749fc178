"""The commands that measure this machine: `check` and `bench`."""

from typing import Annotated

import typer
import yaml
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
    documents: Annotated[int, Option(min=1, help="How many, drawn with a seed from the training split.")] = 8,
    repeats: Annotated[int, Option(min=1)] = 3,
    results: Results = None,
    overwrite: Overwrite = False,
    only: Annotated[
        list[str] | None, Option(help="Measure only 'speed', 'redraw' or 'ready', and keep the rest.")
    ] = None,
) -> None:
    """Time the kit beside a plain reading of the paper, and write benchmark.json and its figure."""
    from dmon_kit.cli.benchmark.suite import benchmark, update

    if only:
        print(yaml.safe_dump(update(only, repeats, results, corpus, backbone, documents), sort_keys=False))
        return
    found = benchmark(corpus, backbone, documents, repeats, results, overwrite=overwrite)
    print(
        "Times as fast as the plain reading:",
        *(f"  {k}: {v:.1f}" for k, v in found["speedup"].items()),
        sep="\n",
    )
