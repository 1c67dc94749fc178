"""Running the notebooks with Papermill, or opening them in JupyterLab."""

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

from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager
from jupyter_core.utils import run_sync

from dmon_kit.cli.notebook_files import NOTEBOOKS, parameters_for
from dmon_kit.cli.plan import sweeps_of
from dmon_kit.common.errors import InputError
from dmon_kit.common.files import LAB_FOLDER, staged
from dmon_kit.common.progress import say
from dmon_kit.experiments.studies import Study
from dmon_kit.experiments.workers import ALLOCATOR, check_all

KERNEL = "python3"


def reproduce(notebooks: Sequence[Path], study: Study) -> None:
    """Run each notebook with the study's parameters. One failure stops no other."""
    import papermill

    outputs = study.folder / "notebooks"
    outputs.mkdir(parents=True, exist_ok=True)
    failures = []
    with _own_kernel() as manager:
        options = {"km": manager, "kernel_name": KERNEL, "progress_bar": False, "log_output": True}
        for path in notebooks:
            say(f"{path.stem} ..." if path.parent == NOTEBOOKS else f"{path} ...")
            started, parameters = time.monotonic(), parameters_for(path, study)
            try:
                # A missing corpus, model or package is better known before the notebook's first run.
                for own, runs in sweeps_of(path, study)[0] if study.train else ():
                    check_all(runs if own.train else [], accept_terms=own.accept_terms)
                papermill.execute_notebook(
                    path, outputs / path.name, parameters, stdout_file=sys.stdout, **options
                )
            except (papermill.PapermillExecutionError, RuntimeError, InputError) as error:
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
