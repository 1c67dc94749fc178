"""REPORT.md: which of the papers' claims hold."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from dmon_kit.common.files import write_text
from dmon_kit.experiments import claims, published
from dmon_kit.experiments.statistics import NEGLIGIBLE
from dmon_kit.experiments.studies import Study
from dmon_kit.views.captions import labelled, last_epoch_notes, precision_notes, provenance
from dmon_kit.views.segmenters import low_cells_table
from dmon_kit.views.table import Score, Table, markdown_text

RULE = """\
An effect is a difference in macro-F1. Its 95% interval joins two errors: that of the test documents, from a
paired bootstrap, and that of the seeds, from Student's t. "X helps" is **supported** when the interval lies
above 0, and **contradicted** when it lies below. "X does not help" is supported when the interval lies below
+1, and contradicted when it lies above. Anything else, and anything with one seed, is **not decided**: with
three seeds that is a weak statement, and no proof of no effect. A floor, a language model or an ensemble has
one run, which stands against each of the other side's seeds. A claim without records is **not tested**.

A claim rests on several comparisons, one for each test set or pair of models. Where they do not all agree,
its overall verdict counts only those that hold with their intervals widened for their number (Bonferroni).
The tables below give each comparison's own, unwidened verdict."""


def write_report(study: Study) -> str:
    """Write the report from the records at hand, and return it. Nothing is trained."""
    headline, (ablations, scores) = claims.headline_findings(study), claims.dmon_findings(study)
    rows, findings = labelled(scores), [headline, ablations]
    parts = ["## How verdicts are given", RULE, "## DMON against other systems", *_sections(headline)]
    if passed := _below_the_floor(study):
        caution = (
            "The notes of Tables 1 to 3 say where a published score rests on other data or another protocol."
        )
        parts += ["### Published systems that a bag of words passes", passed, caution]
    parts += ["## The parts of DMON", *map(markdown_text, [provenance(rows), *precision_notes(rows)])]
    parts += _sections(ablations)
    if study.corpus in ("all", "essays"):
        found, taggers = claims.segmentation_findings(study)
        low = low_cells_table(pd.concat([study.sweep("all-inside", train=False), taggers]))
        parts += [
            "## Is It Worth the Attention?",
            *map(markdown_text, last_epoch_notes(taggers)),
            *_sections(found),
            "### The cells that read 0.67",
            low.markdown(),
        ]
        findings.append(found)
    title = f"# Do the papers' claims hold? The `{study.profile}` profile"
    opening = [title, study.recipe.summary, *_summary(pd.concat(findings))]
    text = "\n\n".join(part.strip() for part in [*opening, *parts]) + "\n"
    write_text(Path(f"{study.output('REPORT')}.md"), text)
    return text


def _summary(findings: pd.DataFrame) -> Iterator[str]:
    """Yield each tested claim with its verdict, then the baselines that win, then what is not tested."""
    each = findings.groupby(["whole", "model"], sort=False)
    lines = pd.DataFrame(
        [(claim, claims.overall(own), model) for (claim, model), own in each],
        columns=["Claim", "Verdict", "Rests on"],
    )
    tested = lines.Verdict != "not tested"
    if tested.any():
        yield Table(
            "Each verdict counts a claim's comparisons. Those that it does not name are not decided.",
            lines[tested],
        ).markdown()
    behind = findings[findings.rival.notna() & (findings.difference < 0)]
    for (rival, model), own in behind.groupby(["rival", "model"], sort=False):
        gaps = ", ".join(
            f"{line.test_set} by {-line.difference:.1f}"
            + " (within the noise)" * (line.verdict != "contradicted")
            for line in own.itertuples()
        )
        yield markdown_text(f"A baseline wins: {rival} is ahead of DMON ({model}) on {gaps}.")
    for model, own in lines[~tested].groupby("Rests on", sort=False):
        yield markdown_text(f"Not tested with the {model}, for lack of records: {'; '.join(own.Claim)}.")


def _sections(findings: pd.DataFrame) -> Iterator[str]:
    """Yield a heading for each tested claim, and under it a table for each model that tests it."""
    tested = findings.groupby(["whole", "model"]).filter(lambda own: (own.verdict != "not tested").any())
    for claim, lines in tested.groupby("whole", sort=False):
        yield f"### {markdown_text(claim)}"
        for model, own in lines.groupby("model", sort=False):
            yield _effects(f"With the {model}: {claims.overall(own)}.", own.reset_index(drop=True))


def _below_the_floor(study: Study) -> str:
    """List the published systems whose macro-F1 lies below that of the bag of words, if there are any."""
    lines = []
    for row in study.sweep("bag-of-words", train=False).dropna(subset="macro_f1").itertuples():
        main = published.figures()[published.figures().source.isin(published.MAIN_TABLES.values())]
        theirs = main[main.test_set == row.test_set].set_index("name").macro_f1
        if below := [f"{name} ({v:.2f})" for name, v in theirs.items() if v and v < row.macro_f1]:
            lines.append(
                f"- {row.test_set}: it scores {row.macro_f1:.1f}, above the published {', '.join(below)}."
            )
    return "\n".join(lines)


def _effects(caption: str, found: pd.DataFrame) -> str:
    parts = [claim.removeprefix(whole)[2:-1] for claim, whole in zip(found.claim, found.whole, strict=True)]
    columns = {"Comparison": [part or "in the usual set-up" for part in parts]} if any(parts) else {}
    columns["Test set"] = found.test_set
    if found.published.notna().any():
        columns["Published effect"] = found.published.map(partial(Score, digits=2), na_action="ignore")
    columns["Our effect"] = found.difference.map(Score, na_action="ignore")
    columns["95% interval"] = [
        None if pd.isna(r.low) else f"{r.low:+.1f} to {r.high:+.1f}" for r in found.itertuples()
    ]
    slight = (
        (found.seeds.fillna(0) > 1) & (found.low > 0) & (found.low < NEGLIGIBLE) & (found.high > NEGLIGIBLE)
    )
    verdicts = found.verdict.mask(slight, found.verdict + ": a gain, but perhaps of less than a point")
    return Table(caption, pd.DataFrame(columns | {"Seeds": found.seeds, "Verdict": verdicts})).markdown()
