"""Note which rows the kit's notebooks draw under each file name, so that no other rows are saved there."""

import json
import tempfile
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pandas as pd

from dmon_kit.cli.notebook_files import code_cells
from dmon_kit.common.progress import quiet
from dmon_kit.experiments.studies import Study
from dmon_kit.views.file_names import RESERVED
from dmon_kit.views.style import Plot
from dmon_kit.views.table import Table

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted(ROOT.glob("notebooks/0[1-8]_*.ipynb"))  # those that train for the papers' results
SWEEP = Study.sweep


def drawn(profile: str, results: Path, *, as_if_trained: bool = False) -> dict[str, str]:
    """Run the notebooks without training or saving, and return the fingerprint that each name would get.

    With `as_if_trained`, a sweep that only reads finds a score for each run that would be trained by then.
    """
    found: dict[str, str] = {}
    trained: set[str] = set()

    def save(view: Table | Plot, stem: Path) -> None:
        found[f"{stem.parent.name}/{stem.name}"] = view.fingerprint

    def sweep(study: Study, *system: Any, **grid: Any) -> pd.DataFrame:
        scores = SWEEP(study, *system, **grid)
        if as_if_trained and grid.get("train") is not False:
            trained.update(scores.run)
            return scores
        return scores.assign(macro_f1=scores.macro_f1.mask(scores.run.isin(trained), 0))

    with (
        patch.object(Table, "save", save),
        patch.object(Plot, "save", save),
        patch.object(Study, "sweep", sweep),
    ):
        for path in NOTEBOOKS:
            parameters, *cells = (cell.source for cell in code_cells(path))
            names: dict[str, Any] = {"display": id}
            exec(parameters, names)
            names |= {"profile": profile, "results": results, "train": False}
            for cell in cells:
                if path.stem != "02_train" or "dk.views" not in cell:  # its figures are named by their run
                    exec(cell, names)
    return found


def reserved_names() -> dict[str, dict[str, list[str]]]:
    """Return the fingerprints of an empty results folder, of one that the notebooks filled, and of ours."""
    reserved = {}
    with tempfile.TemporaryDirectory() as folder, quiet():
        for profile in ("demo", "cpu", "paper"):
            states = [drawn(profile, Path(folder)), drawn(profile, Path(folder), as_if_trained=True)]
            if profile == "cpu":
                states.append(drawn(profile, ROOT / "results"))
            reserved[profile] = {
                name: list(dict.fromkeys(state[name] for state in states if name in state))
                for name in states[-1]
            }
    return reserved


if __name__ == "__main__":
    RESERVED.write_text(json.dumps(reserved_names(), indent=1) + "\n")
