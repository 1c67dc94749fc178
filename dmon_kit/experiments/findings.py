"""Both papers' claims, each set against the records on each test set."""

from collections.abc import Mapping
from dataclasses import dataclass

from dmon_kit.experiments import dmon, llm, published, segmentation
from dmon_kit.experiments.records import Scored
from dmon_kit.experiments.statistics import Effect, effect, stacked
from dmon_kit.experiments.study import Study


@dataclass(frozen=True)
class Finding:
    claim: str
    test_set: str
    published: float | None  # the paper's difference in macro-F1, where it gives one
    ours: Effect | None  # None until both systems have run
    helps: bool = True  # False for a claim that something does not help

    @property
    def verdict(self) -> str:
        return self.ours.verdict(helps=self.helps) if self.ours else "not tested"


def compare(with_x: Mapping[int, Scored], without_x: Mapping[int, Scored], split: str) -> Effect | None:
    """Compare two systems' runs, given by seed, on the seeds and documents that both have."""
    seeds = sorted(with_x.keys() & without_x.keys())
    sides = [[runs[seed] for seed in seeds] for runs in (with_x, without_x)]
    answered = [set(run.counts.get(split, {})) for side in sides for run in side]
    docs = sorted(set.intersection(*answered)) if seeds else []
    return effect(stacked(sides[0], split, docs), stacked(sides[1], split, docs)) if docs else None


def dmon_findings(study: Study) -> list[Finding]:
    rows, findings = dmon.variants(study), []
    for claim in dmon.CLAIMS:
        for (corpus, split), name in study.test_sets.items():
            better, worse = (
                published.ABLATIONS.get(k, {}).get((corpus, split)) for k in (claim.better, claim.worse)
            )
            ours = compare(rows[claim.better].runs(corpus), rows[claim.worse].runs(corpus), split)
            findings.append(Finding(claim.text, name, better - worse if better and worse else None, ours))
    return findings


def gpt35_findings(study: Study) -> list[Finding]:
    """Only records of GPT-3.5 itself bear on this claim; each prompt is judged apart."""
    claim, ours = "GPT-3.5 is behind DMON", dmon.variants(study)["dmon"]
    records, findings = llm.gpt35_records(study), []
    for (corpus, split), name in study.test_sets.items():
        theirs = published.GPT35.get((corpus, split))
        gap = published.ABLATIONS["dmon"][corpus, split] - theirs if theirs else None
        setups: dict[str, dict[int, Scored]] = {}
        for record in records:
            if record.data == ours.jobs[corpus][0].data.fingerprint:
                setups.setdefault(llm.name_of(record.config | {"seed": 0}), {})[record.config["seed"]] = (
                    record
                )
        findings += [
            Finding(f"{claim}: {setup}", name, gap, compare(ours.runs(corpus), runs, split))
            for setup, runs in setups.items()
        ] or [Finding(claim, name, gap, None)]
    return findings


def segmentation_findings(study: Study) -> list[Finding]:
    study = segmentation.as_segmentation(study)
    return [
        Finding(claim, name, None, compare(with_x.runs(corpus), without_x.runs(corpus), split), helps=False)
        for claim, with_x, without_x in segmentation.comparisons(study)
        for (corpus, split), name in study.test_sets.items()
    ]
