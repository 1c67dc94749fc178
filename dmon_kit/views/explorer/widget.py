"""The widget. The browser says what the user chose, and the kernel answers with what to show."""

import base64
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import anywidget
import traitlets
from IPython.display import display

from dmon_kit.common.errors import InputError, unknown
from dmon_kit.common.files import as_path, staged
from dmon_kit.data.formats import FormatWarning
from dmon_kit.views.explorer.collection import Collection
from dmon_kit.views.explorer.figure import draw_view
from dmon_kit.views.explorer.heatmaps import TOWERS, Crop, draw_crop, heatmaps_of
from dmon_kit.views.explorer.page import pack, page_of
from dmon_kit.views.style import Plot

STATIC = Path(__file__).with_name("static")
SCRIPTS = ("dom", "heatmap", "panel", "inspector", "arcs", "text", "controls", "main")
FORMATS = ("png", "svg", "pdf")
# JupyterLab says "model not found" for a widget whose kernel is gone, and passes over any picture in the same
# output. So the picture is an output of its own: it hides a dead widget, and a live widget hides it.
STILL = """<div class="dk-still dk-still-{id}"><style>
.jp-OutputArea-child:has(+ * .dk-still):not(:has(.dk-explorer)) {{ display: none; }}
</style><img alt="The explorer's first view" style="max-width: 100%" src="data:image/png;base64,{png}">
<p><i>This is a picture of the explorer. Run the cell to use it.</i></p></div>"""


class Explorer(anywidget.AnyWidget):
    """What `explore` returns. Besides displaying it, use `show`, `figure` and `save`."""

    # anywidget loads one module, so the scripts are joined and share a scope.
    _esm = "\n".join((STATIC / f"{name}.js").read_text("utf-8") for name in SCRIPTS)
    _css = (STATIC / "explorer.css").read_text("utf-8")

    _choice: Any = traitlets.Dict().tag(sync=True)  # the only one that the browser writes
    _about: Any = traitlets.Dict().tag(sync=True)
    _listing: Any = traitlets.Dict().tag(sync=True)
    _page: Any = traitlets.Dict().tag(sync=True)
    _crop: Any = traitlets.Dict().tag(sync=True)
    _status: Any = traitlets.Dict().tag(sync=True)

    def __init__(self, collection: Collection) -> None:
        super().__init__()
        self._collection = collection
        self._about = {
            "id": self.model_id,
            "splits": [(s, len(docs), collection.can_rank[s]) for s, docs in collection.splits.items()],
            "titles": [predictor.title for predictor in collection.predictors],
            "labels": collection.predictors[0].labels if collection.predictors else [],
            "towers": TOWERS,
        }
        listing = {"split": collection.first_split, "query": "", "worst": False, "document": None}
        view = {"left": None, "right": None, "cell": None, "zoom": None}
        crop = {"cropping": False, "window": None, "shuffle": collection.settings.get("shuffle"), "draw": 0}
        self._choice = {"request": 0, **listing, **view, **crop}
        self.on_msg(self._download)

    def show(
        self,
        document: str | None = None,
        *,
        split: str | None = None,
        left: str | None = None,
        right: str | None = None,
        cell: tuple[int, int] | None = None,
    ) -> Self:
        """Turn to a document by its id, choose the two heatmaps, or select the cell (source, target)."""
        splits, choice = self._collection.splits, dict(self._choice)
        if split is not None and split not in splits:
            raise unknown("split", split, splits)
        place = (split, 0) if split else self._place or (choice["split"], 0)
        if document is not None:
            names = [split] if split else [choice["split"], *splits]
            places = [(name, k) for name in names for k, doc in enumerate(splits[name]) if doc.id == document]
            if not places:
                raise InputError(f"There is no document {document!r} here. Check its id and its split.")
            place = places[0]
        if place != self._place:
            choice |= {"split": place[0], "document": place[1], "query": "", "cell": None, "zoom": None}
        entry = self._collection.entry(*place)
        for side, name in {"left": left, "right": right}.items():
            if name is not None:
                if name not in (maps := heatmaps_of(entry, self._collection.labels)):
                    raise InputError(entry.error) if entry.error else unknown("heatmap", name, maps)
                choice |= {side: name, "cropping": False}
        if cell is not None:
            n = len(entry.doc.units)
            if not isinstance(cell, tuple | list) or len(cell) != 2 or not all(k in range(n) for k in cell):
                raise InputError(f"There is no cell {cell!r}. Give (source, target), both from 0 to {n - 1}.")
            choice |= {"cell": [int(k) for k in cell], "zoom": None}
        self._choice = choice
        return self

    def figure(self, *, graph: bool = True) -> Plot:
        """Return the current view as a matplotlib figure, with or without the graph below the heatmaps."""
        if not self._place:
            raise InputError("No document is shown. Clear the search first.")
        entry, choice, crop = self._collection.entry(*self._place), self._choice, self._current_crop()
        maps = heatmaps_of(entry, self._collection.labels)
        sides = zip((choice["left"], choice["right"]), self._page["pair"], strict=False)
        shown = [maps[chosen if chosen in maps and not crop else default] for chosen, default in sides]
        plot = draw_view(entry, shown, crop, choice, self._page["reach"], graph=graph)
        runs = "A: {}. B: {}.".format(*self._about["titles"]) if entry.versus else ""
        if notes := " ".join(filter(None, [runs, entry.note, entry.error, crop and crop.caption])):
            plot.stamp(notes)
        return plot

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the current view to a file whose name ends in .png, .svg or .pdf."""
        if (kind := Path(path).suffix[1:].lower()) not in FORMATS:
            raise unknown("picture format", kind, FORMATS)
        with staged(as_path(path), overwrite=overwrite) as draft:
            draft.write_bytes(self.figure().render(kind))

    @property
    def _place(self) -> tuple[str, int] | None:
        """The split and the index of the document that is shown."""
        return (self._page["split"], self._page["index"]) if self._page else None

    @traitlets.observe("_choice")
    def _update(self, change: Any) -> None:
        if any(self._choice[name] != (change.old or {}).get(name) for name in ("split", "query", "worst")):
            self._list_documents()
        with self.hold_sync(), self._showing_errors():  # the page, the crop and the status go in one message
            self._open_document()
            crop = self._current_crop()
            self._crop = crop._asdict() | {"rows": pack(crop.rows), "cols": pack(crop.cols)} if crop else {}

    def _list_documents(self) -> None:
        split, collection, errors = self._choice["split"], self._collection, {}
        found, docs = collection.search(split, self._choice["query"]), collection.splits[split]
        if self._choice["worst"] and collection.can_rank[split]:
            for done, k in enumerate(found):
                if done % 10 == 0:
                    self._status = self._status | {"progress": f"Counting errors: {done} of {len(found)}"}
                errors[k] = collection.count_errors(split, k)
            found.sort(key=lambda k: (errors[k] is not None, errors[k]), reverse=True)
        self._listing = {"documents": [(k, docs[k].id, errors.get(k)) for k in found]}

    def _open_document(self) -> None:
        split, index = self._choice["split"], self._choice["document"]
        if not (found := [k for k, _, _ in self._listing["documents"]]):
            self._page = {}
        elif (place := (split, index if index in found else found[0])) != self._place:
            entry = self._collection.entry(*place)
            page = page_of(entry, heatmaps_of(entry, self._collection.labels), self._collection.settings)
            self._page = page | {"split": split, "index": place[1], "error": entry.error}

    def _current_crop(self) -> Crop | None:
        choice, n = self._choice, len(self._page.get("units", []))
        trained = self._collection.settings.get("window") or 13
        window = choice["window"] or min(trained, max(1, 2 * n // 3))  # at first, one that leaves cells out
        crop = draw_crop(n, window, choice["shuffle"], choice["draw"]) if choice["cropping"] and n else None
        if crop and (own := self._collection.settings.get("crop")):
            return crop._replace(caption=f"{crop.caption} This is the paper's crop; training used {own}.")
        return crop

    def _download(self, widget: Any, message: dict[str, Any], buffers: Any) -> None:
        if (kind := message.get("save")) in FORMATS:
            self._choice = message["choice"]  # the message may overtake the latest click
            pictures = []
            with self._showing_errors():
                pictures.append(self.figure().render(kind))
            self.send({"file": f"{self._page.get('id')}.{kind}", "view": message["view"]}, pictures)

    @contextmanager
    def _showing_errors(self) -> Iterator[None]:
        """Show an exception or a warning in the widget, since Jupyter swallows those of a callback."""
        try:
            with warnings.catch_warnings(record=True, action="always", category=FormatWarning) as caught:
                yield
            error = next((str(one.message) for one in caught or () if one.category is FormatWarning), "")
        except Exception as problem:
            error = f"{type(problem).__name__}: {problem}"
        self._status = {"answered": self._choice["request"], "error": error or self._page.get("error", "")}

    def _ipython_display_(self) -> None:
        """Show the widget, and after it a picture for GitHub and wherever else widgets do not run."""
        data, metadata = self._repr_mimebundle_() or ({}, {})
        display(data, metadata=metadata, raw=True)
        if self._page:
            picture = self.figure(graph=len(self._page["units"]) <= 30).render("png", dpi=130)
            png = base64.b64encode(picture).decode()
            display({"text/html": STILL.format(id=self.model_id, png=png), "image/png": png}, raw=True)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}: {len(docs)}" for name, docs in self._collection.splits.items())
        return f"<Explorer ({sizes}); run this cell in JupyterLab to use it>"
