"""The widget. The browser says what the user chose, and the kernel answers with what to show."""

import base64
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

import anywidget
import traitlets
from IPython.display import display

from dmon_kit.common.errors import InputError, unknown
from dmon_kit.common.files import staged
from dmon_kit.data.formats import FormatWarning
from dmon_kit.views.diagrams import label_colours, preview
from dmon_kit.views.explorer import page
from dmon_kit.views.explorer.collection import Collection, Entry
from dmon_kit.views.explorer.figure import draw_view
from dmon_kit.views.explorer.maps import TOWERS, Cropping, Map, default_pair, maps_of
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
        self._collection, source = collection, collection.source
        self._listed: tuple[Any, ...] = ()  # what the listing, the page and the crop were last made for
        self._opened: tuple[Any, ...] = ()
        self._cropped: tuple[Any, ...] = ()
        self._entry: Entry | None = None
        self._maps: dict[str, Map] = {}
        self._cropping: Cropping | None = None
        self._about = {
            "splits": [
                (name, len(docs), collection.can_rank(name)) for name, docs in collection.splits.items()
            ],
            "id": self.model_id,
            "source": source.title,
            "versus": collection.versus.title,
            "labels": source.labels,
            "towers": TOWERS,
        }
        self._choice = {
            **{
                "request": 0,
                "split": collection.opening_split,
                "document": None,
                "query": "",
                "worst": False,
            },
            **{"left": None, "right": None, "cell": None, "zoom": None},
            **{"cropping": False, "window": None, "shuffle": source.settings.get("shuffle"), "draw": 0},
        }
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
        if document is not None:
            names = [split] if split else [choice["split"], *splits]
            places = [(s, k) for s in names for k, doc in enumerate(splits[s]) if doc.id == document]
            if not places:
                raise InputError(f"There is no document {document!r} here. Check its id and its split.")
            place = places[0]
        else:
            place = (split, 0) if split else self._opened or (choice["split"], 0)
        if place != self._opened:
            choice |= {"split": place[0], "document": place[1], "query": "", "cell": None, "zoom": None}
        entry = self._collection.entry(*place)
        maps = maps_of(entry, self._collection.labels)
        for side, name in {"left": left, "right": right}.items():
            if name is not None:
                if name not in maps:
                    raise unknown("heatmap", name, maps)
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
        if self._entry is None:
            raise InputError("No document is shown. Clear the search first.")
        choice, pair = self._choice, default_pair(self._maps)
        if not self._cropping:
            sides = zip((choice["left"], choice["right"]), pair, strict=False)
            pair = [name if name in self._maps else default for name, default in sides]
        plot = draw_view(
            self._entry,
            [self._maps[name] for name in pair],
            label_colours(self._collection.labels),
            cell=choice["cell"],
            reach=self._page["reach"],
            crop=self._cropping,
            zoom=choice["zoom"],
            graph=graph,
        )
        if self._entry.versus:
            plot.stamp(f"A: {self._about['source']}. B: {self._about['versus']}.")
        return plot

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the current view to a file whose name ends in .png, .svg or .pdf."""
        path = Path(path).expanduser()
        if (kind := path.suffix[1:].lower()) not in FORMATS:
            raise unknown("picture format", kind, FORMATS)
        with staged(path, overwrite=overwrite) as draft:
            draft.write_bytes(self.figure().render(kind))

    @traitlets.observe("_choice")
    def _follow(self, change: Any) -> None:
        with ExitStack() as later, self._reporting():
            try:
                self._list()
            finally:
                later.enter_context(self.hold_sync())  # the page, crop and status go in one message
                self._open()
            self._draw_crop()

    def _list(self) -> None:
        split, query, worst = wanted = tuple(self._choice[name] for name in ("split", "query", "worst"))
        if wanted == self._listed:
            return
        found, errors = self._collection.find(split, query), {}
        try:
            if worst and self._collection.can_rank(split):
                errors = self._collection.errors(split, found, self._report)
            self._listed = wanted
        finally:  # should one document fail, the others stay within reach
            found.sort(key=lambda k: -errors.get(k, -1))
            docs = self._collection.splits[split]
            self._listing = {"split": split, "documents": [(k, docs[k].id, errors.get(k)) for k in found]}

    def _open(self) -> None:
        split, index = self._choice["split"], self._choice["document"]
        found = [k for k, *_ in self._listing["documents"]]
        if not found:
            self._entry, self._opened, self._page = None, (), {}
            return
        place = split, index if index in found else found[0]
        if place == self._opened:
            return
        entry = self._collection.bare(*place)
        try:
            entry = self._collection.entry(*place)
        finally:  # should the model fail, the document is still shown
            self._entry, self._opened, self._maps = entry, place, maps_of(entry, self._collection.labels)
            shown = page.page(entry, self._maps, self._collection.source, self._collection.versus)
            self._page = shown | {"split": split, "index": place[1]}

    def _draw_crop(self) -> None:
        choice = self._choice
        if not choice["cropping"] or self._entry is None:
            self._cropping, self._cropped, self._crop = None, (), {}
            return
        n = len(self._entry.doc.units)
        trained = self._collection.source.settings.get("window") or 13
        window = choice["window"] or min(trained, max(1, 2 * n // 3))  # at first, one that leaves cells out
        wanted = n, window, choice["shuffle"], choice["draw"]
        if wanted != self._cropped:
            self._cropping, self._cropped = Cropping.draw(*wanted), wanted
            self._crop = page.cropping(self._cropping) | {"units": n}

    def _download(self, widget: Any, message: dict[str, Any], buffers: Any) -> None:
        if (kind := message.get("save")) in FORMATS:
            self._choice = message["choice"]  # the message may overtake the latest click
            pictures = []
            with self._reporting():
                pictures.append(self.figure().render(kind))
            self.send({"file": f"{self._page.get('id')}.{kind}", "view": message["view"]}, pictures)

    def _report(self, progress: str) -> None:
        self._status = self._status | {"progress": progress}

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """Show an exception or a warning in the widget, since Jupyter swallows those of a callback."""
        try:
            with warnings.catch_warnings(record=True, action="always", category=FormatWarning) as caught:
                yield
            error = next((str(one.message) for one in caught or () if one.category is FormatWarning), "")
        except Exception as problem:
            error = (
                str(problem) if isinstance(problem, InputError) else f"{type(problem).__name__}: {problem}"
            )
        self._status = {"answered": self._choice["request"], "error": error}

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """Add a picture, for GitHub and wherever else widgets do not render."""
        if hasattr(super(), "_repr_mimebundle_"):
            data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        else:  # ipywidgets 7, as on Colab
            view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
            data, metadata = {"text/plain": repr(self), "application/vnd.jupyter.widget-view+json": view}, {}
        if self._entry:
            data["image/png"] = preview(self.figure(graph=len(self._entry.doc.units) <= 30))
        return data, metadata

    def _ipython_display_(self) -> None:
        data, metadata = self._repr_mimebundle_()
        png = base64.b64encode(data.pop("image/png", b"")).decode()
        display(data, metadata=metadata, raw=True)
        if png:
            display({"text/html": STILL.format(id=self.model_id, png=png), "image/png": png}, raw=True)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}: {len(docs)}" for name, docs in self._collection.splits.items())
        return f"<Explorer ({sizes}); run this cell in JupyterLab to use it>"
