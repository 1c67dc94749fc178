"""The explorer in a real JupyterLab, driven through Chromium. Most tests share one kernel and one page."""

import re
import shutil
from pathlib import Path

import nbformat
import pytest
import torch

import dmon_kit as dk
from dmon_kit.dmon.predictor import RelationModel

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("explorer")]

ODD_TEXTS = [
    "<script>window.injected = 1</script> <img src=x onerror='window.injected = 1'>",
    "😀 It costs $5 or $6, \"they\" say & 'we' \\(agree\\)",
    "זהו משפט בעברית",
]
SETUP = f"""
def document(name, texts, links):
    text = " ".join(texts)
    units = [dk.Unit(text.index(t), text.index(t) + len(t), t) for t in texts]
    return dk.Document(name, text, units, [dk.Link(*link) for link in links])

model = dk.load("model")
odd = document("<b>odd</b>", {ODD_TEXTS!r}, [(0, 1, "<i>$a$</i>"), (2, 1, "support")])
huge = dk.Document("huge", "a" * 501, [dk.Unit(k, k + 1, "a") for k in range(501)])
chinese = document("树", ["我们应该多种树。", "树木让街道凉爽。"], [(1, 0, "支持")])
cuneiform = document("cuneiform", ["𒐫", "b"], [])
words = [f"unit {{k}}." for k in range(40)]
long, guess = (document("long", words, [(k + 1, k, "support"), (2, 9, "attack")]) for k in (4, 6))
word = "Unbroken" * 40
units = [dk.Unit(k, k + 320, word, word) for k in (0, 320)]
wordy = dk.Document(word, word * 2, units, [dk.Link(1, 0, word)])
first, second = (document(name, ["a", "b"], [(1, 0, name)]) for name in ("analogy", "warrant"))
"""
# After the notebook's own explorer, which compares two runs, each of these is a cell.
EXPLORERS = {
    "model": "dk.explore(docs, model)",
    "keys": "dk.explore(docs)",
    "odd": "dk.explore([odd, huge], model)",
    "mined": "dk.explore(model.predict(docs.splits['test'][2].without_answers()), model)",
    "scripts": "dk.explore([chinese, cuneiform])",
    "long": "dk.explore(long, guess)",
    "ready": "import dataclasses; apart = dk.load('ready'); "  # it is to read each paragraph alone
    "apart.structure = dataclasses.replace(apart.structure, inside_paragraphs=True); "
    "dk.explore(docs.splits['test'][2], apart)",
    "wordy": "dk.explore(wordy, wordy, versus=wordy)",
    "sizes": "dk.explore([long, first])",
    "colours": "display(dk.explore([second, first]), second.to_graphviz())",
}


@pytest.fixture(scope="module")
def runs(lab, tiny):
    """A floor and a run that predicts types, with their records where the notebook looks, and no weights."""
    results = lab.folder / "results"
    floor = dk.train("sample", "demo", system="position-only", results=results)
    run = dk.train("sample", "demo", system="dmon", results=results, window=3, types=True, **tiny)
    trained = run.model
    torch.manual_seed(0)  # untrained towers find many links, and disagree
    untrained = RelationModel(trained.network.backbone, trained.labels, trained.settings, types=trained.types)
    untrained.save(lab.folder / "model")
    shutil.rmtree(run.model_folder)
    return floor, run


@pytest.fixture(scope="module")
def page(lab, runs, expect):
    notebook = lab.notebook("09_explore", f"record, versus = {runs[0].id!r}, {runs[1].id!r}")
    notebook.cells += map(nbformat.v4.new_code_cell, [SETUP, *EXPLORERS.values()])
    page = lab.open("explore", notebook)
    lab.run_all(page)
    expect(page.locator(".dk-explorer")).to_have_count(1 + len(EXPLORERS))
    return page


@pytest.fixture
def explorer(page):
    return lambda name: page.locator(".dk-explorer").nth(["runs", *EXPLORERS].index(name))


@pytest.fixture
def docs(sample):
    return sample.splits["test"]


def point(square, n, i, j):
    side = square.bounding_box()["width"] / n
    return {"x": (j + 0.5) * side, "y": (i + 0.5) * side}


def saved(widget, kind):
    with widget.page.expect_download() as download:
        widget.get_by_label(f"Save as {kind}").click()
    assert download.value.suggested_filename == f"{widget.get_attribute('data-document')}.{kind.lower()}"
    return Path(download.value.path()).read_bytes()


def saved_words(widget):
    """matplotlib draws an SVG's letters as paths, and puts the text in a comment before them."""
    return re.findall(r"<!-- (.*?) -->", saved(widget, "SVG").decode())


def test_a_model_on_a_corpus(lab, explorer, expect, docs):
    widget = explorer("model")
    check_moving_about(widget, expect, docs)
    check_a_cell(widget, expect, docs[1], dk.load(lab.folder / "model"), lab.sent)
    check_cropping(widget, expect, len(docs[1].units))
    assert saved(widget, "PDF").startswith(b"%PDF")
    assert all(address.startswith(("http://127.0.0.1:", "blob:", "data:")) for address in lab.requested)


def check_moving_about(widget, expect, docs):
    expect(widget).to_have_attribute("data-document", docs[0].id)
    assert widget.evaluate("node => node.scrollWidth <= node.clientWidth")
    search = widget.get_by_label("Search")
    search.fill("no such words")
    expect(widget.get_by_text("No document matches")).to_be_visible()
    search.fill(docs[5].units[0].text.upper())
    expect(widget).to_have_attribute("data-document", docs[5].id)
    search.fill("")
    expect(widget.locator(".dk-place")).to_have_text(f"6 of {len(docs)}")  # it stays on what was found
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

    typed = model.predict(doc, types=True).units
    names = [f"{unit.label} {unit.confidence:.2f}" for unit in typed]
    expect(widget.locator(".dk-text .dk-predicted b")).to_have_text(names)
    expect(widget.locator(".dk-role").first.locator(".dk-type b")).to_have_text(
        [doc.units[i].label, names[i]]
    )
    wrong = sum(gold.label != unit.label for gold, unit in zip(doc.units, typed, strict=True))
    expect(widget.locator(".dk-text .dk-wrong")).to_have_count(wrong)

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
    expect(widget.locator(".dk-title")).to_have_text(["Gold: the whole document", "Gold: the cells kept"])
    rows, _ = dk.crop(n, 3, torch.Generator().manual_seed(0))
    kept = [str(unit) for unit in rows[:, 0].tolist()]
    expect(widget.locator(".dk-note")).to_contain_text(f"3 of {n} units: {', '.join(kept)}.")
    expect(widget.locator(".dk-note")).to_contain_text("for the whole document")
    expect(widget.locator(".dk-right .dk-rows span")).to_have_text(kept)
    for key in ["Escape", "Tab", "ArrowDown", "ArrowDown"]:
        widget.page.keyboard.press(key)
    expect(widget.locator(".dk-tag")).to_have_text([f"source {kept[1]}", f"target {kept[0]}"])
    widget.get_by_label("rad", exact=True).check()
    expect(widget.locator(".dk-right .dk-axis-y")).to_have_text("mixed sources")
    cells = widget.locator(".dk-right .dk-square")
    before = cells.text_content()
    widget.get_by_label("New draw").click()
    expect(cells).not_to_have_text(before)
    origins = cells.locator("text").all_text_contents()
    assert len(origins) == 9
    assert [word for word in saved_words(widget) if re.fullmatch(r"\d+,\d+", word)] == origins


def test_odd_documents(explorer, expect):
    widget = explorer("odd")
    expect(widget.locator(".dk-unit bdi")).to_have_text(ODD_TEXTS)
    widget.locator(".dk-unit").first.click()
    expect(widget.locator(".dk-quote")).to_have_text(ODD_TEXTS[:2])
    expect(widget.locator(".dk-left .dk-legend")).to_contain_text("<i>$a$</i>")
    assert widget.locator("script, img, mjx-container").count() == 0
    assert widget.page.evaluate("window.injected") is None
    widget.page.keyboard.press("n")
    expect(widget.get_by_role("alert")).to_contain_text("has 501 units, and the limit is 500")


def test_the_notebook_lists_the_runs_and_compares_two(page, explorer, expect, runs, docs):
    widget, doc = explorer("runs"), docs[0]
    expect(page.locator("table.dataframe tr", has_text=runs[1].id)).to_contain_text("window 3")
    first, second = widget.locator(".dk-runs > span").all_text_contents()
    assert runs[0].id in first and runs[1].id in second and "window 3" in second
    expect(widget.locator(".dk-panel option:checked")).to_have_text(["Run A", "Run B"])
    a, b = ({(i, j): label for i, j, label in run.record.predictions["test"][doc.id]} for run in runs)
    differences = sorted({cell for cell, _ in a.items() ^ b.items()})
    expect(widget.locator(".dk-summary")).to_contain_text(f" {len(differences)} difference")
    widget.locator(".dk-left .dk-square").press("d")
    i, j = differences[0]
    expect(widget.locator(".dk-tag")).to_have_text([f"source {i}", f"target {j}"])
    expect(widget.locator("dt")).to_have_text(["Gold", "Run A", "Run B"])
    assert widget.locator("dd bdi").all_text_contents()[1:] == [one.get((i, j), "none") for one in (a, b)]
    expect(widget.locator(".dk-text .dk-B b")).to_have_text(runs[1].record.types["test"][doc.id])
    assert not re.search(
        r"\d\.\d", widget.locator(".dk-inspector").inner_text()
    )  # a record has no probability


def test_a_cell_that_the_model_did_not_read_shows_no_probability(explorer, expect, docs):
    widget, doc, n = explorer("ready"), docs[2], len(docs[2].units)
    square = widget.locator(".dk-left .dk-square")
    square.click(position=point(square, n, 0, n - 1))
    expect(widget.locator(".dk-why")).to_contain_text("computed nothing")
    expect(widget.locator(".dk-inspector table, .dk-sees")).to_have_count(0)
    square.click(position=point(square, n, 1, 0))
    expect(widget.locator(".dk-inspector table")).to_be_visible()
    paragraph = sum("\n\n" not in doc.text[doc.units[0].start : unit.start] for unit in doc.units)
    expect(square.locator(".dk-sees.dk-head")).to_have_attribute("width", str(20 * paragraph))


def test_no_key_reaches_the_notebook_but_the_one_that_saves(page, explorer, expect):
    widget = explorer("sizes")
    page.evaluate("window.ran = []; jupyterapp.commands.commandExecuted.connect((_, c) => ran.push(c.id))")
    keys = ["ArrowDown", *"jaxmdd", "Shift+M", "Control+Shift+ArrowUp", "Shift+Enter", "Escape"]
    for part in [".dk-unit", ".dk-square", ".dk-node", ".dk-legend", ".dk-joined button", "[type=search]"]:
        widget.locator(part).first.click()
        for key in [*keys, "Control+s"]:
            page.keyboard.press(key)
        page.wait_for_function("ran.includes('docmanager:save')")
        assert page.evaluate("ran.splice(0)") == ["docmanager:save"], part
        assert widget.evaluate("node => node.contains(document.activeElement)"), part


def test_enter_and_zoom_do_what_the_manual_says(page, explorer, expect):
    widget = explorer("sizes")
    widget.get_by_label("Search").fill("unit")
    page.keyboard.press("Enter")
    expect(widget.locator(".dk-place")).to_have_text("1 of 1")
    for key in ["ArrowDown", *["Shift+ArrowDown"] * 2, *["Shift+ArrowRight"] * 3, "z"]:
        page.keyboard.press(key)
    expect(widget.locator(".dk-tag")).to_have_text(["source 20", "target 30"])
    expect(widget.locator(".dk-left canvas")).to_have_attribute("width", "20")
    corner = [widget.locator(f".dk-left .dk-{axis} span").first for axis in ("rows", "columns")]
    assert [tick.inner_text() for tick in corner] == ["10", "20"]

    widget.get_by_label("Search").fill("")
    expect(widget.locator(".dk-place")).to_have_text("1 of 2")
    widget.get_by_label("Zoom in").press("Enter")
    expect(widget.locator(".dk-left canvas")).to_have_attribute("width", "20")
    for key, document in [("n", "analogy"), ("p", "long")]:  # the first hides the button that has the focus
        page.keyboard.press(key)
        expect(widget).to_have_attribute("data-document", document)


def test_long_words_stay_in_their_boxes(explorer, expect):
    widget = explorer("wordy")
    widget.locator(".dk-unit").first.click()
    expect(widget.locator(".dk-quote")).to_have_count(2)
    boxes = widget.locator(".dk-inspector > div, .dk-panel, .dk-legend, .dk-text, .dk-bar-row, .dk-runs")
    too_wide = "nodes => nodes.filter(n => n.scrollWidth > n.clientWidth + 4).map(n => n.className)"
    assert boxes.evaluate_all(too_wide) == []


def test_a_mined_text_opens_on_two_different_heatmaps(explorer, expect):
    widget = explorer("mined")
    expect(widget.locator(".dk-left option").first).to_have_text("Given links")
    expect(widget.locator(".dk-panel option:checked")).to_have_text(["Vote", "Confidence of links"])
    expect(widget.locator(".dk-sides span")).to_have_text(["Vote"])


def test_chinese_is_saved_in_a_font_that_has_it_or_the_cure_is_named(explorer, expect):
    widget = explorer("scripts")
    svg = saved(widget, "SVG").decode()
    assert "支持" in svg and "LastResort" not in svg  # matplotlib's font of boxes
    expect(widget.locator(".dk-error")).to_be_empty()
    widget.get_by_label("Next document").click()
    expect(widget).to_have_attribute("data-document", "cuneiform")
    saved(widget, "PNG")
    expect(widget.locator(".dk-error")).to_contain_text("No installed font can draw 𒐫")


def test_a_saved_zoom_keeps_its_signs(explorer, expect):
    widget = explorer("long")
    widget.get_by_label("right heatmap").select_option("errors")
    widget.get_by_label("Zoom in").click()
    signs = widget.locator(".dk-right .dk-square text")
    expect(signs).to_have_text(["✓", "−", "+"])
    assert [word for word in saved_words(widget) if word in "✓−+"] == signs.all_text_contents()


def test_a_label_has_one_colour_in_the_explorer_and_in_the_picture(page, explorer):
    style = explorer("colours").locator(".dk-left .dk-chip", has_text="warrant").locator("i")
    (colour,) = re.findall(r"--colour: (#\w+)", style.get_attribute("style"))
    picture = page.locator(".jp-RenderedSVG img").evaluate("img => decodeURIComponent(img.src)")
    assert f'stroke="{colour.lower()}"' in picture


def test_yellow_and_blue_mean_one_cell_at_a_time(explorer, expect):
    widget = explorer("long")
    square = widget.locator(".dk-left .dk-square")
    square.click(position={"x": 1, "y": 1})
    square.hover(position=point(square, 4, 1, 2))
    expect(widget.locator(".dk-tag").first).not_to_have_text("source 0")
    ends = [tag.split()[1] for tag in widget.locator(".dk-tag").all_text_contents()]
    assert widget.locator(".dk-text :is(.dk-source, .dk-target) sup").all_text_contents() == ends
    assert widget.locator(".dk-ends text").all_text_contents() == ends


def test_keys_work_after_a_dropdown(explorer, expect, sample):
    widget, docs = explorer("keys"), sample.splits["dev"]
    widget.get_by_label("Split").click()
    for key in ["ArrowUp", "Enter"]:
        widget.page.keyboard.press(key)
    expect(widget).to_have_attribute("data-document", docs[0].id)
    widget.page.keyboard.press("n")
    expect(widget).to_have_attribute("data-document", docs[1].id)
    widget.page.keyboard.press("l")
    source, target = min((link.source, link.target) for link in docs[1].links)
    expect(widget.locator(".dk-tag")).to_have_text([f"source {source}", f"target {target}"])


def test_nothing_is_cut_off_on_a_phone(page, explorer, expect):
    widget = explorer("mined")
    page.set_viewport_size({"width": 420, "height": 900})
    try:
        page.wait_for_function("document.querySelector('.dk-explorer').offsetWidth < 420")
        widget.locator(".dk-unit").first.click()
        expect(widget.locator(".dk-why")).to_be_visible()
        fits = "node => node.scrollWidth <= node.clientWidth && node.scrollHeight <= node.clientHeight"
        assert widget.evaluate(fits) and widget.locator(".dk-inspector > div").evaluate(fits)
    finally:
        page.set_viewport_size({"width": 1000, "height": 1000})


def test_own_data_runs_twice_and_is_then_read_without_its_kernel(lab, tiny, expect):
    notebook = lab.notebook("10_your_own_data", "export = 'out'")
    training = next(cell for cell in notebook.cells if "run = dk.train" in cell.source)
    training.source = training.source.replace("study.device", f"study.device, **{tiny!r}")
    page = lab.open("own", notebook)
    lab.run_all(page)
    (corrected,) = lab.folder.glob("out/*.ann")
    corrected.write_text("my corrections")
    lab.run_all(page)
    assert corrected.read_text() == "my corrections" and (lab.folder / "out-2" / corrected.name).exists()

    widget, picture = page.locator(".dk-explorer"), page.locator(".dk-still img")
    expect(widget).to_be_visible()
    expect(picture).to_be_hidden()
    page.evaluate("jupyterapp.shell.currentWidget.context.save()")
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    widget.get_by_label("Save as PNG").click()
    expect(widget.get_by_role("status")).to_contain_text("run this cell again")

    page.reload()
    expect(page.get_by_text("model not found")).to_be_attached()
    expect(page.get_by_text("model not found")).to_be_hidden()
    expect(picture).to_be_visible()
    assert picture.evaluate("img => img.naturalWidth") > 500
