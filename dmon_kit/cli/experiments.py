"""The commands that train: `reproduce`, `lab` and `train`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import dmon_kit as dk
from dmon_kit.cli.options import (
    Annotator,
    Changes,
    Columns,
    Device,
    Encoding,
    Layer,
    OnlyFormat,
    Overwrite,
    Profile,
    Results,
    parse_choices,
    parse_settings,
)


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
    from dmon_kit.cli import reproduce as running
    from dmon_kit.cli.notebook_files import choose
    from dmon_kit.cli.plan import plan

    how: dict[str, Any] = {"workers": workers, "slurm": slurm, "device": device, "results": results}
    settings = parse_settings(changes) or None
    study = dk.Study(
        profile=profile, corpus=corpus, seeds=seeds, folds=folds, settings=settings, train=train, **how
    )
    chosen = choose(notebooks or [], study)
    if dry_run:
        print(plan(chosen, study))
    else:
        running.reproduce(chosen, study)


def lab(context: typer.Context) -> None:
    """Open the notebooks in JupyterLab, which gets any further options."""
    from dmon_kit.cli.reproduce import open_lab

    raise typer.Exit(open_lab(context.args))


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
    encoding: Encoding = None,
) -> None:
    """Train a model and print its scores. A stopped run resumes; a finished one is not repeated."""
    from dmon_kit.common.files import check_free
    from dmon_kit.data.formats.writing import check_apart

    if output:
        check_free(output, overwrite=overwrite)  # now, not after an hour of training
        check_apart(output, [corpus])
    choices = parse_choices(input_format, columns, annotator, layer, encoding)
    data = dk.load_corpus(corpus, protocol=protocol, **choices) if any(choices.values()) else corpus
    given: dict[str, Any] = {"profile": profile, "seed": seed, "system": system, "protocol": protocol}
    run = dk.train(data, device=device, results=results, **given | parse_settings(changes))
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
