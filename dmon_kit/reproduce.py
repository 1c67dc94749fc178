"""Finding the notebooks, and running them with Papermill or opening them in JupyterLab."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from traitlets.config import Config

from dmon_kit.errors import InputError, unknown
from dmon_kit.experiments.study import Study
from dmon_kit.experiments.sweep import ALLOCATOR
from dmon_kit.files import staged
from dmon_kit.progress import say

_PACKAGE = Path(__file__).parent
NOTEBOOKS = _PACKAGE / "notebooks" if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent / "notebooks"
TUTORIALS = ("00_tour", "09_explore", "10_your_own_data")  # they write no table or figure


def choose(names: Sequence[str], study: Study) -> list[Path]:
    """Return the notebooks named by number, name or path; by default all that bear on the study."""
    known = {path.stem: path for path in sorted(NOTEBOOKS.glob("*.ipynb"))}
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


def reproduce(notebooks: Sequence[Path], study: Study) -> None:
    """Run each notebook with the study's parameters that it declares. One failure stops no other."""
    import nbformat
    import papermill

    given = study.model_dump(exclude_defaults=True) | {"profile": study.profile}
    outputs = study.folder / "notebooks"
    outputs.mkdir(parents=True, exist_ok=True)
    failures = []
    with _own_kernel() as kernel:
        for path in notebooks:
            say(f"{path.stem} ...")
            started = time.monotonic()
            cells = nbformat.read(path, 4).cells
            declared = "\n" + "\n".join(
                cell.source for cell in cells if "parameters" in cell.metadata.get("tags", [])
            )
            parameters = {name: value for name, value in given.items() if f"\n{name} =" in declared}
            options: dict[str, Any] = {"progress_bar": False, "log_output": True, "stdout_file": sys.stdout}
            try:
                papermill.execute_notebook(path, outputs / path.name, parameters, **kernel, **options)
            except (papermill.PapermillExecutionError, RuntimeError) as error:
                failures.append(f"{path.stem}: {getattr(error, 'evalue', error)}")
                say(f"{path.stem} failed.")
            else:
                say(f"{path.stem} done in {time.monotonic() - started:.0f} s.")
    say(f"Figures: {study.folder / 'figures'}\nTables: {study.folder / 'tables'}")
    say(f"Executed notebooks: {outputs}")
    if failures:
        raise InputError("\n".join([f"{len(failures)} of {len(notebooks)} notebooks failed.", *failures]))


def open_lab(arguments: Sequence[str]) -> int:
    """Start JupyterLab in the working folder, after copying the notebooks there if it lacks them."""
    if not Path("notebooks").exists() and Path.cwd().name != "notebooks":
        with staged(Path("notebooks"), overwrite=False) as draft:
            shutil.copytree(NOTEBOOKS, draft)
        say("Copied the kit's notebooks to ./notebooks. Start with 00_tour.")
    env = os.environ | {"JUPYTER_PREFER_ENV_PATH": "1"}  # this environment's "python3" kernel, not the user's
    return subprocess.run([sys.executable, "-m", "jupyterlab", *arguments], env=env).returncode


@contextmanager
def _own_kernel() -> Iterator[dict[str, Any]]:
    """Register this interpreter as a kernel for a while: one named "python3" may be another environment's."""
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    command += ["--IPKernelApp.log_level=CRITICAL"]  # it reports its own shutdown as an error
    spec = {"argv": command, "display_name": "Python 3", "language": "python", "env": ALLOCATOR}
    before = os.environ.get("JUPYTER_PATH", "")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernels", "dmon-kit").mkdir(parents=True)
        Path(folder, "kernels", "dmon-kit", "kernel.json").write_text(json.dumps(spec))
        # Sockets in a private folder, where the system has them, race for no port.
        sockets = {} if os.name == "nt" else {"transport": "ipc", "ip": f"{folder}/socket"}
        os.environ["JUPYTER_PATH"] = os.pathsep.join(filter(None, [folder, before]))
        try:
            yield {"kernel_name": "dmon-kit", "config": Config({"KernelManager": sockets})}
        finally:
            os.environ["JUPYTER_PATH"] = before
