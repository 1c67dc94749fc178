"""Both papers' claims, each set against the records on each test set. Nothing is trained."""

import pandas as pd

from dmon_kit.experiments import published
from dmon_kit.experiments.profiles import Values
from dmon_kit.experiments.results import record_of, reported
from dmon_kit.experiments.statistics import compare
from dmon_kit.experiments.studies import Study
from dmon_kit.experiments.systems import ARCHITECTURES
from dmon_kit.experiments.variants import embedding_name, variant
from dmon_kit.llm.settings import OPENAI
from dmon_kit.segmentation.settings import SOURCES

POINTWISE = {"kernels": (1, 1, 1, 1, 1)}

# Each says that DMON with the first changes beats DMON with the second.
CLAIMS: dict[str, tuple[Values, Values]] = {
    "The towers help": ({}, {"system": "pair-classifier"}),
    "Control: the towers help by their context, not their depth": ({}, POINTWISE),
    "Control: their context gives more than position": ({}, POINTWISE | {"position": "absolute"}),
    "Adding the tail tower helps": ({}, {"towers": "head"}),
    "Adding the head tower helps": ({}, {"towers": "tail"}),
    "The voter helps, against the head tower's answers": ({}, {"towers": "both", "answers": "head"}),
    "The voter helps, against the tail tower's answers": ({}, {"towers": "both", "answers": "tail"}),
    "Cropping helps": ({"window": 13}, {"window": None}),
    "Order matters": ({}, {"shuffle": "ord"}),
    "Alignment matters": ({}, {"shuffle": "rad"}),
    "Alignment matters at window 5, which crops far more documents": (
        {"window": 5},
        {"window": 5, "shuffle": "rad"},
    ),
    "Order and alignment together matter": ({}, {"shuffle": "ord+rad"}),
}


def dmon_findings(study: Study) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `compare` for each claim, with the paper's own difference; and the scores behind them."""
    findings, scores = [], []
    for claim, sides in CLAIMS.items():
        better, worse = (reported(study.sweep("dmon", variants={"": one}, train=False)) for one in sides)
        theirs = [pd.Series(published.ablation(side.iloc[0]), dtype=float) for side in (better, worse)]
        found = compare(better, worse).assign(claim=claim)
        findings.append(found.assign(published=found.test_set.map(theirs[0] - theirs[1])))
        scores += [better, worse]
    return pd.concat([*findings, *_gpt35_findings(study, scores[0])]), pd.concat(scores)


def _gpt35_findings(study: Study, dmon: pd.DataFrame) -> list[pd.DataFrame]:
    """Each prompt is judged on its own, by the run that was asked about the most documents."""
    claim, findings = "GPT-3.5 is behind DMON", []
    gaps = pd.Series(published.DMON) - pd.Series(published.GPT35)
    runs = gpt35_rows(study.recorded("llm"))
    for name, ours in dmon.groupby("test_set", sort=False):
        setups: dict[str, list[tuple[bool, int, str]]] = {}
        for row in runs[runs.test_set == name].itertuples():
            record = record_of(row)
            setup = variant("llm", study.profile, record.config, leave_out=["documents"])
            setups.setdefault(setup, []).append((record.final, len(record.counts[row.split]), row.run))
        found = [
            compare(ours, runs[runs.run == max(tried)[2]]).assign(claim=f"{claim}: {setup}")
            for setup, tried in setups.items()
        ]
        untested = pd.DataFrame([{"claim": claim, "test_set": name, "verdict": "not tested"}])
        findings += [one.assign(published=gaps.get(name)) for one in found or [untested]]
    return findings


def gpt35_rows(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of the runs that OpenAI itself says a GPT-3.5 model answered."""

    def is_gpt35(row: pd.Series) -> bool:
        names = record_of(row).found.get("served_as") if row.get("server") == OPENAI else None
        return bool(names) and all(name.startswith("gpt-3.5") for name in names or [])

    done = scores.dropna(subset="macro_f1")
    return done.loc[[is_gpt35(row) for _, row in done.iterrows()]]


def segmentation_findings(study: Study) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `compare` for each claim of the form "X does not help"; and the scores of all taggers."""
    scores = reported(study.sweep(list(ARCHITECTURES), embedding=list(SOURCES), train=False))
    cells: dict[tuple[str, str], pd.DataFrame] = {
        (architecture, embedding): rows
        for embedding in SOURCES
        for architecture, rows in scores[scores.embedding == embedding].groupby("system", sort=False)
        if embedding in study.embeddings or rows.macro_f1.notna().any()
    }
    static = "glove" if any(embedding == "glove" for _, embedding in cells) else "bert-input"
    attention, contextual = {}, {}
    for (architecture, embedding), rows in cells.items():
        name, plain = rows.name.iloc[0], architecture.partition("+")[0]
        if plain != architecture and (plain, embedding) in cells:
            attention[f"Attention does not help ({name})"] = rows, cells[plain, embedding]
        if embedding in ("bert", "flair") and (other := cells.get((architecture, static))) is not None:
            against = embedding_name(static, other.backbone.iloc[0])
            contextual[f"Contextual embeddings do not help ({name} against {against})"] = rows, other
    found = [
        compare(*sides, helps=False).assign(claim=claim) for claim, sides in (attention | contextual).items()
    ]
    return pd.concat(found), scores
