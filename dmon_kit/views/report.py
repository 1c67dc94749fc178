"""REPORT.md: which of the papers' claims hold."""

from collections.abc import Sequence

from dmon_kit.experiments import dmon, findings
from dmon_kit.experiments.findings import Finding
from dmon_kit.experiments.study import Study
from dmon_kit.files import write_text
from dmon_kit.views.dmon_tables import provenance
from dmon_kit.views.segmentation import low_cells_table
from dmon_kit.views.table import Cell, Score, Table, markdown_text

RULE = """\
An effect is a difference in macro-F1, and its interval the central 95% of a paired bootstrap over documents
and seeds. "X helps" is **supported** when the interval lies above 0, and **contradicted** when it lies below.
"X does not help" is supported when the interval lies below +1, and contradicted when it lies above. Anything
else, and anything with one seed, is **not decided**. A claim about a model without a record is
**not tested**. A bootstrap over three seeds understates their spread, and no interval is widened for the
number of comparisons: take a lone verdict near the line as a hint."""


def write_report(study: Study) -> str:
    """Write the report from the records at hand, and return it. Nothing is trained."""
    relations = [*findings.dmon_findings(study), *findings.gpt35_findings(study)]
    parts = [
        f"# Do the papers' claims hold? The `{study.profile}` profile",
        study.recipe.summary,
        RULE,
        "## DMON",
        verdict_table(relations, f"Verdicts. {provenance(study, dmon.variants(study).values())}").markdown(),
        *(
            f"### {markdown_text(claim)}\n\n{_effects(group).markdown()}"
            for claim, group in _by_claim(relations)
        ),
    ]
    if study.corpus in ("all", "essays"):
        parts += [
            "## Is It Worth the Attention?",
            _effects(findings.segmentation_findings(study), claims=True).markdown(),
            "### The cells that read 0.67",
            low_cells_table(study).markdown(),
        ]
    text = "\n\n".join(part.strip() for part in parts) + "\n"
    stem = study.output("REPORT")
    write_text(stem.with_name(f"{stem.name}.md"), text)
    return text


def verdict_table(found: Sequence[Finding], caption: str) -> Table:
    """Return one line a claim, and one column a test set."""
    lines: dict[str, dict[str, Cell]] = {}
    for finding in found:
        lines.setdefault(finding.claim, {"Claim": finding.claim})[finding.test_set] = finding.verdict
    return Table(caption, list(lines.values()))


def _by_claim(found: Sequence[Finding]) -> list[tuple[str, list[Finding]]]:
    claims = dict.fromkeys(finding.claim for finding in found)
    return [(claim, [finding for finding in found if finding.claim == claim]) for claim in claims]


def _effects(found: Sequence[Finding], *, claims: bool = False) -> Table:
    lines: list[dict[str, Cell]] = []
    for finding in found:
        line: dict[str, Cell] = {"Claim": finding.claim} if claims else {}
        line["Test set"] = finding.test_set
        if any(other.published is not None for other in found):
            line["Published effect"] = (
                None if finding.published is None else Score(finding.published, digits=2)
            )
        ours = finding.ours
        line["Our effect"] = Score(ours.mean) if ours else None
        line["95% interval"] = f"{ours.low:+.1f} to {ours.high:+.1f}" if ours else None
        lines.append({**line, "Seeds": ours.seeds if ours else None, "Verdict": finding.verdict})
    return Table("", lines)
