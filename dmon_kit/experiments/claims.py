"""Both papers' claims, each set against the records on each test set. Nothing is trained."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from dmon_kit.baselines.llm.settings import OPENAI
from dmon_kit.common.errors import InputError
from dmon_kit.experiments import published
from dmon_kit.experiments.catalogue import ARCHITECTURES
from dmon_kit.experiments.labels import embedding_name, label, short
from dmon_kit.experiments.profiles import Values
from dmon_kit.experiments.results import record_of, reported
from dmon_kit.experiments.statistics import compare
from dmon_kit.experiments.studies import Study
from dmon_kit.segmentation.settings import SOURCES

POINTWISE = {"kernels": (1, 1, 1, 1, 1)}
PAIR: Values = {"encoder": "pair"}
LONGER: Values = {"corpus": "scidtb", "epochs": 15}  # in five, SciDTB's best epoch is often the last

# Each part of a claim says that DMON with the first changes beats DMON with the second.
CLAIMS: dict[str, dict[str, tuple[Values, Values]]] = {
    "The towers help": {"": ({}, {"system": "pair-classifier"})},
    "Control: the towers help by their context, not their depth": {"": ({}, POINTWISE)},
    "Control: their context gives more than position": {"": ({}, POINTWISE | {"position": "absolute"})},
    "A second tower helps": {
        "adding the tail tower": ({}, {"towers": "head"}),
        "adding the head tower": ({}, {"towers": "tail"}),
    },
    "The voter helps": {
        "against the head tower's answers": ({}, {"towers": "both", "answers": "head"}),
        "against the tail tower's answers": ({}, {"towers": "both", "answers": "tail"}),
    },
    "Cropping helps": {"": ({"window": 13}, {"window": None})},
    "Order matters": {"": ({}, {"shuffle": "ord"})},
    "Alignment matters": {
        "": ({}, {"shuffle": "rad"}),
        "at window 5, which crops far more documents": ({"window": 5}, {"window": 5, "shuffle": "rad"}),
    },
    "Order and alignment together matter": {"": ({}, {"shuffle": "ord+rad"})},
}
BASELINES = {
    "the biaffine scorer": "biaffine",
    "the context-window classifier": "context-classifier",
    "the bag of words": "bag-of-words",
}

Sides = tuple[pd.DataFrame, pd.DataFrame]


def judge(claim: str, model: str, parts: Mapping[str, Sides], *, helps: bool = True) -> pd.DataFrame:
    """Return `compare` for each part of a claim, and a `joint` verdict that allows for their number."""

    def lines(comparisons: int) -> pd.DataFrame:
        found = []
        for part, sides in parts.items():
            own = compare(*sides, helps=helps, comparisons=comparisons)
            better, worse = (pd.Series(published.ablation(side.iloc[0]), dtype=float) for side in sides)
            name = f"{claim} ({part})" if part else claim
            found.append(own.assign(claim=name, published=own.test_set.map(better - worse)))
        return pd.concat(found, ignore_index=True)

    found = lines(1)
    tested = int((found.verdict != "not tested").sum())
    return found.assign(whole=claim, model=model, joint=(lines(tested) if tested > 1 else found).verdict)


def overall(lines: pd.DataFrame) -> str:
    """Put the comparisons of one claim into a verdict.

    Where all agree, each had to pass alone. Where only some pass, their number is allowed for.
    """
    tested = lines[lines.verdict != "not tested"]
    if tested.empty:
        return "not tested"
    rest = f"; {len(lines) - len(tested)} more not tested" * (len(tested) < len(lines))
    if tested.verdict.nunique() == 1:
        return f"{tested.verdict.iloc[0]} in {len(tested)} of {len(tested)}{rest}"
    counts = [
        f"{name} in {n}" for name in ("supported", "contradicted") if (n := (tested.joint == name).sum())
    ]
    return f"{' and '.join(counts) or f'not decided in {len(tested)}'} of {len(tested)}{rest}"


def headline_findings(study: Study) -> pd.DataFrame:
    """Set DMON against each other system that the kit trains, and dmon-plus against DMON."""
    usual, found = _scores(study), []
    pair, plus = _other(study, PAIR), _other(study, {"system": "dmon-plus"})
    corpus_of = {name: corpus for (corpus, _), name in published.TEST_SETS.items()}
    main = published.figures()[published.figures().source.isin(published.MAIN_TABLES.values())]
    earlier = main[~main.system.isin(["dmon", "pair-classifier"])].groupby(["name", "system"], sort=False)
    for (name, system), printed in earlier:
        corpora = printed.test_set.map(corpus_of).unique()
        lead = published.macro_f1("DMON") - published.macro_f1(name)
        each = (_other(study, {"system": system, "corpus": one}) for one in corpora if one in study.corpora)
        if pair is not None and (theirs := [rows for rows in each if rows is not None]):
            lines = judge(f"DMON beats {name}", _model(pair), {"": (pair, pd.concat(theirs))})
            found.append(lines.assign(published=lines.test_set.map(lead), rival=name))
    for name, system in BASELINES.items():
        if (rows := _other(study, {"system": system})) is not None:
            found.append(judge(f"DMON beats {name}", _model(usual), {"": (usual, rows)}).assign(rival=name))
    for model, dmon in {_model(rows): rows for rows in (usual, pair) if rows is not None}.items():
        if plus is not None:
            found.append(judge("dmon-plus beats DMON", model, {"": (plus, dmon)}))
    return pd.concat(found)


def dmon_findings(study: Study) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `judge` for each claim about DMON's parts; and the scores of the profile's own model.

    Where that is not the paper's, the claims that have records with the pair encoder are judged again.
    """

    def sides(claim: str, more: Values) -> dict[str, Sides]:
        return {
            part: (_scores(study, a | more), _scores(study, b | more))
            for part, (a, b) in CLAIMS[claim].items()
        }

    usual, pair, findings, scores = _scores(study), _other(study, PAIR), [], []
    for claim in CLAIMS:
        findings.append(judge(claim, _model(usual), own := sides(claim, {})))
        scores += [rows for both in own.values() for rows in both]
        if pair is not None and _model(pair) != _model(usual):
            lines = judge(claim, _model(pair), sides(claim, PAIR))
            findings += [lines] * bool(claim == "The towers help" or lines.difference.notna().any())
        if claim == "Cropping helps" and study.profile == "cpu" and LONGER["corpus"] in study.corpora:
            longer = f"{claim} with {LONGER['epochs']} epochs"
            findings.append(judge(longer, _model(usual), sides(claim, LONGER)))
    return pd.concat([*findings, *_gpt35_findings(study, usual)]), pd.concat(scores)


def _scores(study: Study, changes: Values | None = None) -> pd.DataFrame:
    return reported(study.sweep("dmon", variants={"": changes or {}}, train=False))


def _other(study: Study, changes: Values) -> pd.DataFrame | None:
    """Return None for a model that cannot take the study's settings, such as another encoder's `pooling`."""
    try:
        return _scores(study, changes)
    except InputError:
        if not study.settings:
            raise
        return None


def _model(rows: pd.DataFrame) -> str:
    return f"{rows.encoder.iloc[0]} encoder on {', '.join(map(short, rows.backbone.unique()))}"


def _gpt35_findings(study: Study, dmon: pd.DataFrame) -> list[pd.DataFrame]:
    """Each prompt is judged on its own, by the run that was asked about the most documents."""
    claim, runs = "GPT-3.5 is behind DMON", gpt35_rows(study.recorded("llm"))
    setups: dict[str, dict[str, tuple[bool, int, Any]]] = {}
    for row in runs[runs.test_set.isin(dmon.test_set)].itertuples():
        record = record_of(row)
        best = setups.setdefault(label(record, leave_out=["documents"]), {})
        tried = record.final, len(record.counts[row.split]), row.Index
        best[row.test_set] = max(best.get(row.test_set, tried), tried)
    found = [
        judge(f"{claim}: {setup}", _model(dmon), {"": (dmon, runs.loc[[k for *_, k in best.values()]])})
        for setup, best in setups.items()
    ]
    untested = {"claim": claim, "whole": claim, "model": _model(dmon), "verdict": "not tested"}
    gaps = published.macro_f1("DMON") - published.macro_f1("GPT-3.5")
    found = found or [pd.DataFrame({"test_set": dmon.test_set.unique(), **untested})]
    return [one.assign(published=one.test_set.map(gaps)) for one in found]


def gpt35_rows(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of the runs that OpenAI itself says a GPT-3.5 model answered."""

    def is_gpt35(row: pd.Series) -> bool:
        names = record_of(row).found.get("served_as") if row.get("server") == OPENAI else None
        return bool(names) and all(name.startswith("gpt-3.5") for name in names or [])

    done = scores.dropna(subset="macro_f1")
    return done.loc[[is_gpt35(row) for _, row in done.iterrows()]]


def segmentation_findings(study: Study) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `judge` for each claim of the form "X does not help"; and the scores of all taggers."""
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
            attention[name] = rows, cells[plain, embedding]
        if (
            embedding not in ("glove", "bert-input")
            and (other := cells.get((architecture, static))) is not None
        ):
            against = embedding_name(static, other.backbone.iloc[0])
            contextual[f"{name} against {against}"] = rows, other
    used = {embedding_name(embedding, rows.backbone.iloc[0]): None for (_, embedding), rows in cells.items()}
    model = f"Bi-LSTMs on {', '.join(used)}"
    claims = {"Attention does not help": attention, "Contextual embeddings do not help": contextual}
    return pd.concat(
        judge(claim, model, parts, helps=False) for claim, parts in claims.items() if parts
    ), scores
