"""Finding the notebooks, and what parameters each takes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nbformat

from dmon_kit.common.errors import unknown
from dmon_kit.experiments.studies import Study

_IN_THE_WHEEL = Path(__file__).with_name("notebooks")
NOTEBOOKS = _IN_THE_WHEEL if _IN_THE_WHEEL.is_dir() else Path(__file__).parents[2] / "notebooks"
# These write no table or figure.
TUTORIALS = ("00_tour", "09_explore", "10_your_own_data", "12_your_own_model", "13_errors")


def choose(names: Sequence[str], study: Study) -> list[Path]:
    """Return the notebooks named by number, name or path; by default all that bear on the study.

    The user's own copy, in the folder where `dmon lab` opens it, comes before the kit's.
    """
    known = {path.stem: path for path in sorted(NOTEBOOKS.glob("*.ipynb"))}
    copies = Path() if Path.cwd().name == "notebooks" else Path("notebooks")
    known |= {name: copies / path.name for name, path in known.items() if (copies / path.name).is_file()}
    if not names:
        left_out = set() if study.profile == "demo" and study.train else set(TUTORIALS)
        left_out |= set() if study.corpus in ("all", "essays") else {"08_segmentation"}
        return [path for name, path in known.items() if name not in left_out]
    chosen = []
    for name in names:
        matches = [Path(name)] if Path(name).is_file() else []
        matches += [
            path for stem, path in known.items() if name.removesuffix(".ipynb") in (stem, stem[:2], stem[3:])
        ]
        if not matches:
            raise unknown("notebook", name, known)
        chosen.append(matches[0])
    return chosen


def code_cells(path: Path) -> list[Any]:
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


def parameters_for(path: Path, study: Study) -> dict[str, Any]:
    """Return those of the study's parameters that a notebook declares."""
    given = study.model_dump(exclude_defaults=True) | {"profile": study.profile}
    given["keep_model"] = False  # `dmon reproduce` is for tables and figures, which a record is enough for
    cells = [cell.source for cell in code_cells(path) if "parameters" in cell.metadata.get("tags", [])]
    declared = "\n".join(["", *cells])
    return {name: value for name, value in given.items() if f"\n{name} =" in declared}
