"""Changing an experiment in a real JupyterLab."""

import nbformat
import pytest

POINTS = """
windows = [tick.get_text().split()[0] for tick in plot.axes[0].get_xticklabels()]
print("Drawn:", *windows, "with", len(plot.axes[0].lines[0].get_xydata()), "points")
"""


@pytest.mark.slow
def test_a_window_typed_into_the_cell_joins_the_figure(lab, tiny, expect):
    notebook = lab.notebook("05_window_size", f"settings = {tiny!r}\nwindows = [3, None]")
    figure = next(cell for cell in notebook.cells if "window_figure" in cell.source)
    figure.source = f"plot = {figure.source}\nplot"
    notebook.cells.append(nbformat.v4.new_code_cell(POINTS))

    page = lab.open("windows", notebook)
    lab.run_all(page)
    drawn = page.locator(".jp-OutputArea-output", has_text="Drawn:")
    expect(drawn).to_have_text("Drawn: 3 full with 2 points")
    page.locator(".cm-line", has_text="windows = [3, None]").click()
    page.keyboard.press("End")
    page.keyboard.press("ArrowLeft")
    page.keyboard.type(", 7")
    lab.run_all(page)
    expect(drawn).to_have_text("Drawn: 3 7 full with 3 points")
    expect(page.locator(".jp-OutputArea-output img")).to_have_count(1)
