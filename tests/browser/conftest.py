"""A real JupyterLab that serves a folder, and Chromium. The tests of one file share both."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
import pytest

import dmon_kit as dk
from dmon_kit.cli.notebook_files import NOTEBOOKS

ROOT = Path(dk.__file__).parents[1]
PATIENCE = 120  # seconds; a busy machine takes long to start a kernel
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


def find_browser():
    names = [os.environ.get("DMON_BROWSER", ""), "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def jupyterlab(folder):
    """Serve `folder` on this machine only, with nothing that asks the internet; yield a URL pattern."""
    token = secrets.token_hex(16)
    config = {
        "ServerApp": {"ip": "127.0.0.1", "port": 0, "open_browser": False, "allow_root": True},
        "IdentityProvider": {"token": token},
        "LabApp": {
            "news_url": None,
            "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
            "extension_manager": "readonly",
            "expose_app_in_browser": True,
        },
    }
    config["ServerApp"]["jpserver_extensions"] = {"jupyter_lsp": False}
    home = folder / ".jupyter"
    preferences = {
        "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
        "extensionmanager-extension/plugin": {"enabled": False},
        "notebook-extension/tracker": {"windowingMode": "none"},
    }
    for name, values in preferences.items():
        path = home / f"lab/user-settings/@jupyterlab/{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    (home / "lab.json").write_text(json.dumps(config))
    places = dict.fromkeys(
        ["JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR"], str(home)
    )
    places["DMON_RESULTS"] = str(folder / "results")
    with (home / "log").open("w") as log:
        server = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", f"--config={home / 'lab.json'}"],
            cwd=folder,
            env=os.environ | places | {"PYTHONPATH": str(ROOT), "HF_HUB_OFFLINE": "1"},
            stdout=log,
            stderr=log,
        )
    try:
        deadline = time.monotonic() + PATIENCE
        while "is running at" not in (said := (home / "log").read_text()):
            assert server.poll() is None and time.monotonic() < deadline, said
            time.sleep(0.2)
        port = json.loads(next(home.glob("jpserver-*.json")).read_text())["port"]
        yield f"http://127.0.0.1:{port}/lab/workspaces/{{0}}/tree/{{0}}.ipynb?token={token}"
    finally:
        server.terminate()
        server.wait(PATIENCE)


class Lab:
    """Opens the kit's notebooks, each in a page of its own."""

    def __init__(self, chromium, folder, url):
        self.chromium, self.folder, self.url = chromium, folder, url
        self.sent, self.requested = [], []  # the pages' messages to the kernel, and their requests

    def notebook(self, name, parameters):
        """Return one of the kit's notebooks, with these lines after its parameters."""
        notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", 4)
        cell = next(cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
        cell.source += f"\n{parameters}"
        return notebook

    def open(self, name, notebook):
        nbformat.write(notebook, self.folder / f"{name}.ipynb")
        page = self.chromium.new_page(viewport={"width": 1000, "height": 1000})
        page.set_default_timeout(PATIENCE * 1000)
        page.on("websocket", lambda socket: socket.on("framesent", lambda sent: self.sent.append(repr(sent))))
        page.on("request", lambda request: self.requested.append(request.url))
        page.goto(self.url.format(name))
        self.wait(page)
        page.evaluate("jupyterapp.shell.collapseLeft()")
        return page

    def wait(self, page):
        context = "window.jupyterapp?.shell.currentWidget?.sessionContext"
        page.wait_for_function(f"{context}?.session?.kernel?.status === 'idle'")

    def run_all(self, page):
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        assert (
            page.locator("[data-mime-type='application/vnd.jupyter.stderr']", has_text="Traceback").count()
            == 0
        )


@pytest.fixture(scope="module")
def expect():
    playwright = pytest.importorskip("playwright.sync_api", reason="Run: pip install playwright")
    playwright.expect.set_options(timeout=PATIENCE * 1000)
    return playwright.expect


@pytest.fixture(scope="module")
def lab(expect, tmp_path_factory):
    from playwright.sync_api import sync_playwright

    if not (browser := find_browser()):
        pytest.skip("No browser found. Run `apt-get install chromium`, or set DMON_BROWSER to Chrome's path.")
    folder = tmp_path_factory.mktemp("lab")
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=browser, args=OFFLINE) as chromium,
        jupyterlab(folder) as url,
    ):
        yield Lab(chromium, folder, url)
