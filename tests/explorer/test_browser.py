"""The explorer's notebook in a real JupyterLab, driven through Chromium."""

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

ROOT = Path(dk.__file__).parents[1]
PATIENCE = 120  # seconds; a busy machine takes long to start a kernel
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
ODD_TEXTS = [
    "<script>window.injected = 1</script> <img src=x onerror='window.injected = 1'>",
    "😀 It costs $5 or $6, \"they\" say & 'we' \\(agree\\)",
    "זהו משפט בעברית",
]
ODD_CELL = f"""
texts = {ODD_TEXTS!r}
text = " ".join(texts)
units = [dk.Unit(text.index(t), text.index(t) + len(t), t) for t in texts]
odd = dk.Document("<b>odd</b>", text, units, [dk.Link(0, 1, "<i>$a$</i>"), dk.Link(2, 1, "support")])
huge = dk.Document("huge", "a" * 501, [dk.Unit(k, k + 1, "a") for k in range(501)])
dk.explore([odd, huge], model)
"""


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
        yield f"http://127.0.0.1:{port}/lab/tree/{{}}?token={token}"
    finally:
        server.terminate()
        server.wait(PATIENCE)


def run_notebook(page, url):
    page.set_default_timeout(PATIENCE * 1000)
    page.goto(url)
    context = "window.jupyterapp?.shell.currentWidget?.sessionContext"
    page.wait_for_function(f"{context}?.session?.kernel?.status === 'idle'")
    page.evaluate(
        "jupyterapp.shell.collapseLeft(); void jupyterapp.commands.execute('notebook:run-all-cells')"
    )


def point(square, n, i, j):
    side = square.bounding_box()["width"] / n
    return {"x": (j + 0.5) * side, "y": (i + 0.5) * side}


@pytest.mark.slow
def test_the_notebook_in_jupyterlab(tmp_path, sample, tiny_run):
    playwright = pytest.importorskip("playwright.sync_api", reason="Run: pip install playwright")
    if not (browser := find_browser()):
        pytest.skip("No browser found. Run `apt-get install chromium`, or set DMON_BROWSER to Chrome's path.")
    expect = playwright.expect
    expect.set_options(timeout=PATIENCE * 1000)

    tiny_run.model.save(tmp_path / "model")
    notebook = nbformat.read(ROOT / "notebooks/09_explore.ipynb", 4)
    parameters = next(cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    parameters.source += "\nrecord = 'model'"
    notebook.cells.append(nbformat.v4.new_code_cell(ODD_CELL))
    nbformat.write(notebook, tmp_path / "explore.ipynb")

    with jupyterlab(tmp_path) as url, playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=browser, args=OFFLINE)
        page = chromium.new_page(viewport={"width": 1000, "height": 1000})
        sent, requested = [], []
        page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(repr(frame))))
        page.on("request", lambda request: requested.append(request.url))
        run_notebook(page, url.format("explore.ipynb"))
        widgets = page.locator(".dk-explorer")
        expect(widgets).to_have_count(2)

        docs = sample.splits["test"]
        check_moving_about(widgets.first, expect, docs)
        check_a_cell(widgets.first, expect, docs[1], tiny_run.model, sent)
        check_cropping(widgets.first, expect, len(docs[1].units))
        with page.expect_download() as download:
            widgets.first.get_by_label("Save as PDF").click()
        assert download.value.suggested_filename == f"{docs[1].id}.pdf"
        assert Path(download.value.path()).read_bytes().startswith(b"%PDF")
        check_odd_documents(widgets.last, expect)
        assert all(address.startswith(("http://127.0.0.1:", "blob:", "data:")) for address in requested)
        chromium.close()


def check_moving_about(widget, expect, docs):
    expect(widget).to_have_attribute("data-document", docs[0].id)
    assert widget.evaluate("node => node.scrollWidth <= node.clientWidth")
    search = widget.get_by_label("Search")
    search.fill("no such words")
    expect(widget.get_by_text("No document matches")).to_be_visible()
    search.fill(docs[5].units[0].text.upper())
    expect(widget).to_have_attribute("data-document", docs[5].id)
    search.fill("")
    expect(widget.locator(".dk-place")).to_contain_text(f"of {len(docs)}")
    widget.get_by_label("Worst first").check()
    expect(widget.locator(".dk-documents option").first).to_contain_text("errors)")
    widget.get_by_label("Worst first").uncheck()
    expect(widget.locator(".dk-documents option").first).to_have_text(docs[0].id)
    widget.get_by_label("Next document").click()
    expect(widget).to_have_attribute("data-document", docs[1].id)
    expect(widget.locator(".dk-unit bdi")).to_have_text([unit.text for unit in docs[1].units])


def check_a_cell(widget, expect, doc, model, sent):
    n, link = len(doc.units), next(link for link in doc.links if link.label == "support")
    i, j = link.source, link.target
    square = widget.locator(".dk-left .dk-square")
    pixel = "(canvas, [i, j]) => [...canvas.getContext('2d').getImageData(j, i, 1, 1).data]"
    assert square.locator("canvas").evaluate(pixel, [i, j]) == [0x00, 0x72, 0xB2, 0xFF]
    assert square.locator("canvas").evaluate(pixel, [j, i])[3] == 0

    assert any("comm_msg" in frame for frame in sent)
    sent.clear()
    square.hover(position=point(square, n, i, j))
    expect(widget.locator(".dk-quote")).to_have_text([doc.units[i].text, doc.units[j].text])
    shown = widget.locator("tr", has_text="support").locator("td").all_inner_texts()
    true = [y[i, j].softmax(-1)[model.labels.index("support")].item() for y in model.logits(doc).values()]
    assert list(map(float, shown)) == pytest.approx(true, abs=1e-3)
    assert not any("comm_msg" in frame for frame in sent)

    square.click(position=point(square, n, i, j))
    widget.locator("footer").hover()
    expect(widget.locator(".dk-text .dk-source bdi")).to_have_text(doc.units[i].text)
    expect(widget.locator(".dk-text .dk-target bdi")).to_have_text(doc.units[j].text)
    expect(widget.locator(".dk-marked").first).to_have_attribute("data-cell", f"{i},{j}")
    for tower, centre, length in [("head", j, "width"), ("tail", i, "height")]:
        cells = sum(abs(k - centre) <= 5 for k in range(n))
        expect(square.locator(f".dk-sees.dk-{tower}")).to_have_attribute(length, str(20 * cells))

    for key in ["Escape", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight"]:
        widget.page.keyboard.press(key)
    expect(widget.locator(".dk-tag")).to_have_text(["source 2", "target 1"])
    widget.get_by_label("right heatmap").select_option("head margin")
    expect(widget.locator(".dk-right .dk-legend")).to_contain_text("margin 0")


def check_cropping(widget, expect, n):
    widget.get_by_role("button", name="Crop the matrix").click()
    widget.get_by_role("slider").fill("3")
    expect(widget.locator(".dk-title")).to_have_text([f"Cells taken: 9 of {n * n}", "The crop, 3 × 3"])
    widget.get_by_label("rad", exact=True).check()
    expect(widget.locator(".dk-right .dk-axis-y")).to_have_text("mixed sources")
    cells = widget.locator(".dk-right .dk-square")
    before = cells.text_content()
    widget.get_by_label("New draw").click()
    expect(cells).not_to_have_text(before)


def check_odd_documents(widget, expect):
    expect(widget.locator(".dk-unit bdi")).to_have_text(ODD_TEXTS)
    widget.locator(".dk-unit").first.click()
    expect(widget.locator(".dk-quote")).to_have_text(ODD_TEXTS[:2])
    expect(widget.locator(".dk-left .dk-legend")).to_contain_text("<i>$a$</i>")
    assert widget.locator("script, img, mjx-container").count() == 0
    assert widget.page.evaluate("window.injected") is None
    widget.page.keyboard.press("n")
    expect(widget.get_by_role("alert")).to_contain_text("has 501 units, and the limit is 500")
