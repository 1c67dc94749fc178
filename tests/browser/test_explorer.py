"""The explorer's notebook in a real JupyterLab, driven through Chromium."""

from pathlib import Path

import nbformat
import pytest

from dmon_kit.reproduce import NOTEBOOKS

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


def point(square, n, i, j):
    side = square.bounding_box()["width"] / n
    return {"x": (j + 0.5) * side, "y": (i + 0.5) * side}


@pytest.mark.slow
def test_the_notebook_in_jupyterlab(tmp_path, sample, tiny_run, page, expect, open_notebook, run_all):
    tiny_run.model.save(tmp_path / "model")
    notebook = nbformat.read(NOTEBOOKS / "09_explore.ipynb", 4)
    parameters = next(cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    parameters.source += "\nrecord = 'model'"
    notebook.cells.append(nbformat.v4.new_code_cell(ODD_CELL))
    nbformat.write(notebook, tmp_path / "explore.ipynb")

    sent, requested = [], []
    page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(repr(frame))))
    page.on("request", lambda request: requested.append(request.url))
    open_notebook("explore.ipynb")
    run_all()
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
