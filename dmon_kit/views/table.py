"""A table that shows itself in a notebook, and is written as CSV, Markdown and LaTeX."""

import csv
import html
import io
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from dmon_kit.files import write_text

NOT_RUN = "not run"


@dataclass(frozen=True)
class Score:
    """A mean, with its standard deviation over seeds where there were several."""

    mean: float
    spread: float | None = None
    digits: int = 1

    @classmethod
    def of(cls, values: Sequence[float]) -> "Self | str":
        if not values:
            return NOT_RUN
        return cls(statistics.fmean(values), statistics.stdev(values) if len(values) > 1 else None)

    def __str__(self) -> str:
        return f"{self.mean:.{self.digits}f}" + (
            "" if self.spread is None else f" ± {self.spread:.{self.digits}f}"
        )


Cell = Score | str | int | None


@dataclass
class Table:
    """Rows map column names to cells. Whatever text they hold stays text in every format."""

    caption: str
    rows: list[dict[str, Cell]]
    notes: list[str] = field(default_factory=list)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row))

    def save(self, stem: Path) -> Self:
        """Write `stem`.csv, `stem`.md and `stem`.tex."""
        for suffix, text in {"csv": self.csv(), "md": self.markdown(), "tex": self.latex()}.items():
            write_text(stem.with_name(f"{stem.name}.{suffix}"), text)
        return self

    def csv(self) -> str:
        """Numbers stay numbers: a spread gets a column of its own. The caption is the last column."""
        flat: list[dict[str, object]] = []
        for row in self.rows:
            flat.append({})
            for name, cell in row.items():
                flat[-1][name] = round(cell.mean, 2) if isinstance(cell, Score) else cell
                if isinstance(cell, Score) and cell.spread is not None:
                    flat[-1][f"{name} sd"] = round(cell.spread, 2)
        names = [
            n for column in self.columns for n in (column, f"{column} sd") if any(n in row for row in flat)
        ]
        lines: list[Sequence[object]] = [
            [*names, "Caption"],
            *([*map(row.get, names), None if k else self.caption] for k, row in enumerate(flat)),
        ]
        stream = io.StringIO()
        csv.writer(stream, lineterminator="\n").writerows([map(_no_formula, line) for line in lines])
        return stream.getvalue()

    def markdown(self) -> str:
        head, *body = (f"| {' | '.join(map(markdown_text, line))} |" for line in self._lines())
        rule = "|" + "".join("--:|" if numeric else "---|" for numeric in self._numeric())
        notes = "".join(f"\n- {markdown_text(note)}" for note in self.notes)
        return "\n".join([markdown_text(self.caption), "", head, rule, *body, notes]).strip() + "\n"

    def latex(self) -> str:
        head, *body = (" & ".join(map(_latex_text, line)) + r" \\{}" for line in self._lines())
        columns = "".join("r" if numeric else "l" for numeric in self._numeric())
        lines = [
            r"% Needs \usepackage{booktabs,adjustbox}.",
            r"\begin{table*}\centering\small",
            rf"\begin{{adjustbox}}{{max width=\textwidth}}\begin{{tabular}}{{{columns}}}",
            *(r"\toprule", head.removesuffix("{}"), r"\midrule{}", *body),
            r"\end{tabular}\end{adjustbox}",
            rf"\caption{{{_latex_text(' '.join([self.caption, *self.notes]))}}}",
            r"\end{table*}",
        ]
        lines[-4] = lines[-4].removesuffix("{}") + r" \bottomrule"
        return "\n".join(lines) + "\n"

    def _repr_html_(self) -> str:
        def line(cells: list[str], tag: str) -> str:
            sides = ("right" if numeric else "left" for numeric in self._numeric())
            parts = (
                f'<{tag} style="text-align:{s}">{html.escape(c)}</{tag}>'
                for c, s in zip(cells, sides, strict=True)
            )
            return f"<tr>{''.join(parts)}</tr>"

        head, *body = self._lines()
        notes = "".join(f"<li>{html.escape(note)}</li>" for note in self.notes)
        page = (
            f"<p>{html.escape(self.caption)}</p><table><thead>{line(head, 'th')}</thead>"
            f"<tbody>{''.join(line(cells, 'td') for cells in body)}</tbody></table><ul>{notes}</ul>"
        )
        return re.sub(r"[$\\]", r"<span>\g<0></span>", page)  # or MathJax would typeset what lies between two

    def __repr__(self) -> str:
        return self.markdown()

    def _lines(self) -> list[list[str]]:
        columns = self.columns
        return [columns, *(["" if row.get(c) is None else str(row[c]) for c in columns] for row in self.rows)]

    def _numeric(self) -> list[bool]:
        return [any(isinstance(row.get(name), Score | int) for row in self.rows) for name in self.columns]


def markdown_text(text: str) -> str:
    """Escape `text` so that Markdown shows it as it is, on one line."""
    return re.sub(r"[\\`*_\[\]<>|$&#~]", r"\\\g<0>", " ".join(text.split()))


def _latex_text(text: str) -> str:
    commands = {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "|": "textbar"}
    commands |= {"<": "textless", ">": "textgreater", "±": "textpm"}
    escapes = {sign: f"\\{name}{{}}" for sign, name in commands.items()} | {
        sign: f"\\{sign}" for sign in "&%$#_{}"
    }
    return " ".join(text.split()).translate(str.maketrans(escapes))


def _no_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
