"""Which claims hold: REPORT.md, its forest plot and its tables; and what `dk.compare` found, as a table."""

from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from dmon_kit.common.files import write_text
from dmon_kit.experiments import published
from dmon_kit.experiments.claims import judge_claims
from dmon_kit.experiments.studies import Study
from dmon_kit.views.captions import profile_of
from dmon_kit.views.gap import gap_figure, gap_steps
from dmon_kit.views.style import BLUE, GREY, PAGE, VERMILION, Plot, styled
from dmon_kit.views.table import Score, Table, markdown_text

POINTS = "Effects are in points of macro-F1, and ours have a 95% interval over documents and seeds."
REACH = 30  # points: a published effect beyond this, and beyond ours, is drawn at the edge with its number


def write_report(study: Study, findings: pd.DataFrame | None = None) -> str:
    """Write the report with its figures and tables, and return it. `findings` are `judge_claims(study)`."""
    findings = judge_claims(study) if findings is None else findings
    figure, details = study.output("figures/claims"), study.output("tables/claims_details")
    claims_figure(findings).save(figure)
    claims_table(findings).save(study.output("tables/claims"))
    rows = findings.dropna(subset="difference")
    caption = f"Every comparison behind the report. {profile_of(findings)}{findings.changed.iloc[0]} {POINTS}"
    shown = ["claim", "model", "comparison", "first_score", "published", "difference", "low", "high", "seeds"]
    _table(caption, rows[shown].astype({"seeds": int})).save(details)

    dmon = rows[rows.section == "The parts of DMON"].drop_duplicates(["model", "comparison"])
    gaps = dmon.first_score - dmon.comparison.map(published.macro_f1("DMON"))
    climb, staircase = study.further("gap", train=False), study.output("figures/gap")
    if len(steps := gap_steps(climb)):
        gap_figure(climb).save(staircase)
    verdicts = findings.dropna(subset="verdict")
    template = Path(__file__).with_name("report.md.jinja").read_text("utf-8")
    text = jinja2.Template(template, trim_blocks=True, keep_trailing_newline=True).render(
        claims=list(verdicts[verdicts.gain != ""].itertuples()),
        gaps=gaps.groupby(dmon.model).agg(["mean", "count"]).query("count > 0"),
        tables={name: claims_table(part) for name, part in verdicts.groupby("section", sort=False)},
        files={"figure": figure.name, "details": details.name, "gap": len(steps) and staircase.name},
        text=markdown_text,
        ours=_ours,
    )
    write_text(Path(f"{study.output('REPORT')}.md"), text)
    return text


def claims_table(findings: pd.DataFrame) -> Table:
    """Return each claim's effect and verdict, with the numbered reasons of those that are not tested."""
    rows = findings.dropna(subset="verdict")
    number = {reason: str(k) for k, reason in enumerate(rows.reasons.explode().dropna().unique(), 1)}
    marks = [f" ({','.join(number[reason] for reason in own)})" if own else "" for own in rows.reasons]
    frame = pd.DataFrame({"Claim": rows.claim, "Published": rows.published.map("{:+z.1f}".format, "ignore")})
    frame["Ours"] = rows.apply(_ours, axis=1).where(rows.difference.notna())
    frame["Verdict"], frame["Rests on"] = rows.verdict + marks, rows.basis
    notes = [f"({k}) {reason}" for reason, k in number.items()] + _notes(rows)
    return Table(f"{profile_of(rows)}{rows.changed.iloc[0]} {POINTS}", frame.dropna(axis=1, how="all"), notes)


@styled
def claims_figure(findings: pd.DataFrame) -> Plot:
    """Draw a forest plot of both papers' claims: our interval, the published effect, and the verdict."""
    rows = findings[findings.verdict.notna() & (findings.gain != "")]
    rows["y"] = range(1, len(rows) + 1) + rows.section.factorize()[0]  # each section's heading has a line
    plot = Plot(PAGE, 0.245 * rows.y.max() + 0.8)
    ax = plot.subplots()
    for unfair, own in rows.dropna(subset="difference").groupby(rows.verdict == "not tested"):
        colour, label = (GREY, "ours, with an unfair side") if unfair else (BLUE, "ours, 95% interval")
        ax.errorbar(own.difference, own.y, xerr=own.high - own.difference, fmt="o", color=colour, label=label)
    edge = max(REACH, rows.high.max())
    ax.plot(rows.published.clip(upper=edge), rows.y - 0.25, "v", color=VERMILION, label="published")
    beside: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "va": "center"}
    for row in rows.itertuples():
        ax.text(1.02, row.y - 0.18, row.verdict, **beside)
        ax.text(1.02, row.y + 0.27, row.basis, color=GREY, size=5.5, **beside)
        if row.published > edge:
            ax.text(edge - 1, row.y - 0.1, f"off the scale: {row.published:.0f}", size=6, ha="right")
    for section, y in rows.groupby("section").y.min().items():
        ax.text(-0.01, y - 0.9, section, weight="bold", ha="right", **beside)
    ax.axvline(0, color="black", lw=0.6)
    ax.grid(axis="y", color="0.92", lw=0.6)
    ax.set_yticks(rows.y, rows.claim)
    ax.set(xlabel="Effect (points of macro-F1)", ylim=(rows.y.max() + 0.7, -0.3))
    plot.legend(loc="outside upper center", ncols=3)
    plot.stamp(" ".join([profile_of(rows) + rows.changed.iloc[0], *_notes(rows)]))
    return plot


def comparison_table(found: pd.DataFrame) -> Table:
    """Return what `dk.compare` found as a table, which has `latex`, `markdown` and `save`."""
    return _table(found.attrs.get("caption", ""), found.drop(columns=["corpus", "split"]))


def _ours(row: Any) -> str:
    """Return an effect ± the half-width of its interval."""
    return f"{row.difference:+z.1f} ± {row.high - row.difference:.1f}"


def _table(caption: str, frame: pd.DataFrame) -> Table:
    frame = frame.assign(**frame.select_dtypes(float).map(Score, "ignore"))
    return Table(caption, frame.rename(columns=lambda name: name.replace("_", " ").capitalize()))


def _notes(rows: pd.DataFrame) -> list[str]:
    return list(rows.note[rows.published.notna() & (rows.note != "")].unique())
