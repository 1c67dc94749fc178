"""A DataFrame with a caption, which shows itself in a notebook and saves as CSV, Markdown and LaTeX."""

import html
import re
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import pandas as pd

from dmon_kit.common.files import write_text
from dmon_kit.views.file_names import destination, fingerprint

NOT_RUN = "not run"
BRIEF = {"(published)": "Published", "(difference)": "Diff."}  # how "X (published)" is headed beside X


@dataclass(frozen=True)
class Score:
    """A mean, with its standard deviation over seeds where there were several."""

    mean: float
    spread: float | None = None
    digits: int = 1
    signed: bool = False  # a difference, which shows its "+" too

    @classmethod
    def of(cls, values: Iterable[float]) -> "Self | str":
        found = [value for value in values if pd.notna(value)]
        if not found:
            return NOT_RUN
        return cls(statistics.fmean(found), statistics.stdev(found) if len(found) > 1 else None)

    def __str__(self) -> str:
        spread = "" if self.spread is None else f" ± {self.spread:.{self.digits}f}"
        return f"{self.mean:{'+' if self.signed else ''}z.{self.digits}f}{spread}"


@dataclass
class Table:
    """Whatever text its cells hold stays text in every format."""

    caption: str
    frame: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    rows: pd.DataFrame | None = None  # the scores that it shows

    def __post_init__(self) -> None:
        self.frame = self.frame.reset_index(drop=True).astype(object)
        self.fingerprint = fingerprint(self.caption, self.rows)

    def save(self, stem: str | Path) -> Self:
        """Write `stem`.csv, `stem`.md and `stem`.tex, or choose another name if other rows have that one."""
        stem = destination(stem, self.fingerprint, "tex")
        for suffix, text in {"csv": self.csv(), "md": self.markdown(), "tex": self.latex()}.items():
            write_text(Path(f"{stem}.{suffix}"), text)
        return self

    def csv(self) -> str:
        """Numbers stay numbers: a spread gets a column of its own. The caption is the last column."""
        columns = {}
        for name, cells in self.frame.items():
            columns[name] = [round(cell.mean, 2) if isinstance(cell, Score) else cell for cell in cells]
            spreads = [getattr(cell, "spread", None) for cell in cells]
            if any(spread is not None for spread in spreads):
                columns[f"{name} sd"] = [spread and round(spread, 2) for spread in spreads]
        safe = {_no_formula(name): list(map(_no_formula, cells)) for name, cells in columns.items()}
        flat = pd.DataFrame(safe, dtype=object).assign(Caption=pd.Series([_no_formula(self.caption)]))
        return flat.to_csv(index=False, lineterminator="\n")

    def markdown(self) -> str:
        sides = ["right" if numeric else "left" for numeric in self._numeric()]
        text = self._text(markdown_text)
        body = text.to_markdown(index=False, disable_numparse=True, colalign=sides if len(text) else None)
        notes = "".join(f"\n- {markdown_text(note)}" for note in self.notes)
        return "\n".join([markdown_text(self.caption), "", re.sub(" {2,}", " ", body), notes]).strip() + "\n"

    def latex(self) -> str:
        sides = "".join("r" if numeric else "l" for numeric in self._numeric())
        text = self._text(_latex_text)
        head, *body = (" & ".join(cells) + r" \\" for cells in [text.columns, *text.to_numpy()])
        lines = [
            rf"% Needs \usepackage{{booktabs,adjustbox}}. Fingerprint of the rows: {self.fingerprint}.",
            r"\begin{table*}\centering\small\begin{adjustbox}{max width=\textwidth}",
            rf"\begin{{tabular}}{{{sides}}}\toprule {head}\midrule",
            *body,
            r"\bottomrule\end{tabular}\end{adjustbox}",
            rf"\caption{{{_latex_text(' '.join([self.caption, *self.notes]))}}}",
            r"\end{table*}",
        ]
        return "\n".join(lines) + "\n"

    def _repr_html_(self) -> str:
        notes = "".join(f"<li>{html.escape(note)}</li>" for note in self.notes)
        text = self._text(html.escape).replace({" ± ": "&nbsp;±&nbsp;", "([_/])": r"\1<wbr>"}, regex=True)
        sides = ["" if numeric else ' style="text-align:left"' for numeric in self._numeric()]

        def line(tag: str, cells: Iterable[str]) -> str:
            parts = (f"<{tag}{side}>{cell}</{tag}>" for side, cell in zip(sides, cells, strict=True))
            return f"<tr>{''.join(parts)}</tr>"

        body = "".join(line("td", cells) for cells in text.to_numpy())
        table = f"<table><thead>{line('th', text.columns)}</thead><tbody>{body}</tbody></table>"
        page = f"<p>{html.escape(self.caption)}</p>{table}<ul>{notes}</ul>"
        return re.sub(r"[$\\]", r"<span>\g<0></span>", page)  # or MathJax would typeset what lies between two

    def __repr__(self) -> str:
        return self.markdown()

    def _text(self, escape: Callable[[str], str]) -> pd.DataFrame:
        text = self.frame.map(lambda cell: "" if pd.isna(cell) else escape(str(cell)))
        headings = [escape(BRIEF.get(name.split(" ")[-1]) or name) for name in text]
        return text.astype(object).set_axis(headings, axis="columns")

    def _numeric(self) -> list[bool]:
        return [any(isinstance(cell, Score | int) for cell in cells) for _, cells in self.frame.items()]


def markdown_text(text: str) -> str:
    """Escape `text` so that Markdown shows it as it is, on one line."""
    return re.sub(r"[\\`*_\[\]<>|$&#~]", r"\\\g<0>", " ".join(text.split()))


def _latex_text(text: str) -> str:
    """Escape `text` for LaTeX, which would also take a [ or * at the start of a line for an option."""
    commands = {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "|": "textbar"}
    commands |= {"<": "textless", ">": "textgreater", "±": "textpm"}
    escapes = {sign: f"\\{name}{{}}" for sign, name in commands.items()}
    escapes |= {sign: f"\\{sign}" for sign in "&%$#_{}"} | {"[": "{[}", "*": "{*}"}
    return " ".join(text.split()).translate(str.maketrans(escapes))


def _no_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
