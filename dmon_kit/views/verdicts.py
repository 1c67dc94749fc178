"""REPORT.md: which of the papers' claims hold."""

from pathlib import Path

import pandas as pd

from dmon_kit.experiments import claims, published
from dmon_kit.experiments.studies import Study
from dmon_kit.files import write_text
from dmon_kit.views.captions import labelled, precision_notes, provenance
from dmon_kit.views.segmenters import low_cells_table
from dmon_kit.views.table import Score, Table, markdown_text

RULE = """\
An effect is a difference in macro-F1, and its interval the central 95% of a paired bootstrap over documents
and seeds. "X helps" is **supported** when the interval lies above 0, and **contradicted** when it lies below.
"X does not help" is supported when the interval lies below +1, and contradicted when it lies above. Anything
else, and anything with one seed, is **not decided**. A language model is not trained, so its one run stands
against each of DMON's seeds. A claim about a model without a record is **not tested**. A bootstrap over three
seeds understates their spread, and no interval is widened for the number of comparisons: take a lone verdict
near the line as a hint."""


def write_report(study: Study) -> str:
    """Write the report from the records at hand, and return it. Nothing is trained."""
    path = Path(f"{study.output('REPORT')}.md")
    findings, scores = claims.dmon_findings(study)
    rows = labelled(scores)
    verdicts = findings.pivot_table("verdict", "claim", "test_set", aggfunc="first", sort=False)
    parts = [
        f"# Do the papers' claims hold? The `{study.profile}` profile",
        study.recipe.summary,
        RULE,
        "## DMON",
        Table(
            f"Verdicts. {provenance(rows)}", verdicts.reset_index(names="Claim"), precision_notes(rows)
        ).markdown(),
    ]
    for claim, group in findings.groupby("claim", sort=False):
        parts += [f"### {markdown_text(claim)}", _effects(group.drop(columns="claim"))]
    if passed := _below_the_floor(study):
        caution = (
            "The notes of Tables 1 to 3 say where a published score rests on other data or another protocol."
        )
        parts += ["### Published systems that a bag of words passes", passed, caution]
    if study.corpus in ("all", "essays"):
        findings, taggers = claims.segmentation_findings(study)
        low = low_cells_table(pd.concat([study.sweep("all-inside", train=False), taggers]))
        parts += [
            "## Is It Worth the Attention?",
            _effects(findings),
            "### The cells that read 0.67",
            low.markdown(),
        ]
    text = "\n\n".join(part.strip() for part in parts) + "\n"
    write_text(path, text)
    return text


def _below_the_floor(study: Study) -> str:
    """List the published systems whose macro-F1 lies below that of the bag of words, if there are any."""
    lines = []
    for row in study.sweep("bag-of-words", train=False).dropna(subset="macro_f1").itertuples():
        names = [name for (corpus, _), name in published.TEST_SETS.items() if corpus == row.corpus]
        if row.test_set in names:
            metrics = published.METRICS[row.corpus]
            column = names.index(row.test_set) * len(metrics) + metrics.index("macro_f1")
            theirs = {name: values[column] for name, values in published.MAIN[row.corpus].items()}
            if below := [f"{name} ({v:.2f})" for name, v in theirs.items() if v and v < row.macro_f1]:
                lines.append(
                    f"- {row.test_set}: it scores {row.macro_f1:.1f}, above the published {', '.join(below)}."
                )
    return "\n".join(lines)


def _effects(found: pd.DataFrame) -> str:
    found = found.reset_index(drop=True)
    columns = {"Claim": found.claim} if "claim" in found else {}
    columns["Test set"] = found.test_set
    if "published" in found and found.published.notna().any():
        columns["Published effect"] = found.published.map(
            lambda gap: Score(gap, digits=2), na_action="ignore"
        )
    columns["Our effect"] = found.difference.map(Score, na_action="ignore")
    columns["95% interval"] = [
        None if pd.isna(r.low) else f"{r.low:+.1f} to {r.high:+.1f}" for r in found.itertuples()
    ]
    return Table("", pd.DataFrame(columns | {"Seeds": found.seeds, "Verdict": found.verdict})).markdown()
