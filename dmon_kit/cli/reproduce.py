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

import nbformat
from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager
from jupyter_core.utils import run_sync

from dmon_kit.common.errors import InputError, unknown
from dmon_kit.common.files import LAB_FOLDER, staged
from dmon_kit.common.progress import say
from dmon_kit.experiments.studies import Study
from dmon_kit.experiments.workers import ALLOCATOR

_IN_THE_WHEEL = Path(__file__).with_name("notebooks")
NOTEBOOKS = _IN_THE_WHEEL if _IN_THE_WHEEL.is_dir() else Path(__file__).parents[2] / "notebooks"
TUTORIALS = ("00_tour", "09_explore", "10_your_own_data", "12_your_own_model")  # they write no result
KERNEL = "python3"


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


def code_cells(path: Path) -> list[Any]:
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


def parameters_for(path: Path, study: Study) -> dict[str, Any]:
    """Return those of the study's parameters that a notebook declares."""
    given = study.model_dump(exclude_defaults=True) | {"profile": study.profile}
    cells = [cell.source for cell in code_cells(path) if "parameters" in cell.metadata.get("tags", [])]
    declared = "\n".join(["", *cells])
    return {name: value for name, value in given.items() if f"\n{name} =" in declared}


def reproduce(notebooks: Sequence[Path], study: Study) -> None:
    """Run each notebook with the study's parameters. One failure stops no other."""
    import papermill

    outputs = study.folder / "notebooks"
    outputs.mkdir(parents=True, exist_ok=True)
    failures = []
    with _own_kernel() as manager:
        options = {"km": manager, "kernel_name": KERNEL, "progress_bar": False, "log_output": True}
        for path in notebooks:
            say(f"{path.stem} ...")
            started, parameters = time.monotonic(), parameters_for(path, study)
            try:
                papermill.execute_notebook(
                    path, outputs / path.name, parameters, stdout_file=sys.stdout, **options
                )
            except (papermill.PapermillExecutionError, RuntimeError) as error:
                failures.append(f"{path.stem}: {getattr(error, 'evalue', error)}")
                say(f"{path.stem} failed.")
                manager.restart_kernel(now=True)
            else:
                say(f"{path.stem} done in {time.monotonic() - started:.0f} s.")
                manager.clear()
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
    env = os.environ | {LAB_FOLDER: str(Path.cwd())}
    env["JUPYTER_PREFER_ENV_PATH"] = "1"  # this environment's "python3" kernel, not the user's
    return subprocess.run([sys.executable, "-m", "jupyterlab", *arguments], env=env).returncode


class _SharedKernel(KernelManager):
    """One kernel for all notebooks, since importing the libraries takes longer than most of them do."""

    _client: Any = None

    def client(self, **options: Any) -> Any:
        """Papermill asks for one a notebook. It needs its own session, or replies go astray."""
        self.disconnect()
        self._client = AsyncKernelClient(parent=self)
        self._client.load_connection_info(self.get_connection_info())
        return self._client

    def disconnect(self) -> None:
        if self._client:
            self._client.stop_channels()
            self._client = None

    def clear(self) -> None:
        """Leave the next notebook no name, working folder or plotting style of the last one."""
        code = [
            f"import os, sys; os.chdir({str(Path.cwd())!r})",
            "if 'matplotlib' in sys.modules: sys.modules['matplotlib'].rc_file_defaults()",
            "get_ipython().reset(new_session=True)",
        ]
        run_sync(self._client.execute_interactive)("\n".join(code), silent=True)


@contextmanager
def _own_kernel() -> Iterator[_SharedKernel]:
    """Start this interpreter as a kernel: the one that Jupyter knows may be another environment's."""
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    command += ["--IPKernelApp.log_level=CRITICAL"]  # it reports its own shutdown as an error
    command += ["--HistoryManager.hist_file=:memory:"]
    # Records hold millions of small lists, which the garbage collector would go through again and again.
    command += ["--IPKernelApp.code_to_run=__import__('gc').set_threshold(200_000)"]
    spec = {"argv": command, "display_name": "Python 3", "language": "python", "env": ALLOCATOR}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, KERNEL).mkdir()
        Path(folder, KERNEL, "kernel.json").write_text(json.dumps(spec))
        # Sockets in a private folder, where the system has them, race for no port.
        sockets = {} if os.name == "nt" else {"transport": "ipc", "ip": f"{folder}/socket"}
        kernel = _SharedKernel(
            kernel_name=KERNEL, kernel_spec_manager=KernelSpecManager(kernel_dirs=[folder]), **sockets
        )
        kernel.start_kernel()
        try:
            yield kernel
        finally:
            kernel.disconnect()
            kernel.shutdown_kernel(now=True)
