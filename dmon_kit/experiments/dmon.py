"""The DMON paper's experiments, as the rows of its tables, and the claims that it draws from them."""

from dataclasses import dataclass, replace
from typing import Any

from dmon_kit.experiments.study import Row, Study

WINDOWS = (3, 5, 9, 13, None)  # None is the full tensor
POINTWISE = (1, 1, 1, 1, 1)

# What each ablation changes, and its name in a table.
_CHANGES: dict[str, tuple[str, dict[str, Any]]] = {
    "dmon": ("DMON ({encoder} encoder)", {}),
    "no tail": ("w/o T (head tower trained alone)", {"towers": "head"}),
    "no head": ("w/o H (tail tower trained alone)", {"towers": "tail"}),
    "pointwise": ("Kernels of size 1", {"kernels": POINTWISE}),
    "pointwise, position": (
        "Kernels of size 1, told i, j and n",
        {"kernels": POINTWISE, "position": "absolute"},
    ),
    "ord": ("ord", {"shuffle": "ord"}),
    "rad": ("rad", {"shuffle": "rad"}),
    "ord+rad": ("ord + rad", {"shuffle": "ord+rad"}),
    "rad, window 5": ("rad, window 5", {"shuffle": "rad", "window": 5}),
}
TOWERS = (
    "dmon",
    "head answers",
    "tail answers",
    "no tail",
    "no head",
    "no towers",
    "pointwise",
    "pointwise, position",
)
SHUFFLES = ("dmon", "ord", "rad", "ord+rad", "window 5", "rad, window 5")

# With these, the pair classifier is the paper's BERT, RoBERTa and AMCT-Sci.
PAPER_BACKBONES = {
    "BERT": "google-bert/bert-base-uncased",
    "RoBERTa": "FacebookAI/roberta-base",
    "SciBERT": "allenai/scibert_scivocab_uncased",
}


@dataclass(frozen=True)
class Claim:
    """The claim that `better` beats `worse`; both are names of `variants`."""

    text: str
    better: str
    worse: str


CLAIMS = (
    Claim("The towers help", "dmon", "no towers"),
    Claim("Control: the towers help by their context, not their depth", "dmon", "pointwise"),
    Claim("Control: their context gives more than position", "dmon", "pointwise, position"),
    Claim("Adding the tail tower helps", "dmon", "no tail"),
    Claim("Adding the head tower helps", "dmon", "no head"),
    Claim("The voter helps, against the head tower's answers", "dmon", "head answers"),
    Claim("The voter helps, against the tail tower's answers", "dmon", "tail answers"),
    Claim("Cropping helps", "window 13", "window None"),
    Claim("Order matters", "dmon", "ord"),
    Claim("Alignment matters", "dmon", "rad"),
    Claim("Alignment matters at window 5, which crops far more documents", "window 5", "rad, window 5"),
    Claim("Order and alignment together matter", "dmon", "ord+rad"),
)


def variants(study: Study) -> dict[str, Row]:
    """Return every row of Tables 4 to 6 and Figure 5, by a short name."""
    rows = {key: study.row(name, "dmon", **changes) for key, (name, changes) in _CHANGES.items()}
    rows["no towers"] = study.row("w/o H+T (no towers)", "pair-classifier")
    for tower in ("head", "tail"):
        rows[f"{tower} answers"] = replace(
            rows["dmon"], name=f"w/o voter ({tower} tower answers)", tower=tower
        )
    for window in WINDOWS:
        rows[f"window {window}"] = study.row(
            f"Window {window}" if window else "Full tensor", "dmon", window=window
        )
    return rows


def tower_rows(study: Study) -> dict[str, Row]:
    """Table 4, and the two controls that it lacks."""
    rows = variants(study)
    return {key: rows[key] for key in TOWERS}


def window_rows(study: Study) -> dict[str, Row]:
    """Figure 5 and Table 5."""
    return {key: row for key, row in variants(study).items() if key.startswith("window")}


def shuffle_rows(study: Study) -> dict[str, Row]:
    """Table 6, and `rad` at a window where it has something to shuffle."""
    rows = variants(study)
    return {key: rows[key] for key in SHUFFLES}


def main_rows(study: Study) -> dict[str, Row]:
    """The rows of Tables 1 to 3 that the kit trains itself."""
    rows = study.floors()
    if study.profile == "paper" and "backbone" not in (study.settings or {}):
        rows += [
            study.row(f"Pair classifier ({n})", "pair-classifier", backbone=b)
            for n, b in PAPER_BACKBONES.items()
        ]
    rows += [
        study.row("Pair classifier ({encoder} encoder)", "pair-classifier"),
        study.row("Context-window classifier", "context-classifier"),
        study.row("Biaffine scorer", "biaffine"),
        study.row("DMON ({encoder} encoder)", "dmon"),
        *faithful_rows(study),
        study.row("dmon-plus", "dmon-plus"),
        *_larger_rows(study),
    ]
    return {row.name: row for row in rows}


def _larger_rows(study: Study) -> list[Row]:
    """dmon-plus with the larger recipe, on the corpora that have one, unless the study names a backbone."""
    jobs = {
        corpus: study.row("", "dmon-plus", **changes | (study.settings or {})).jobs[corpus]
        for corpus, changes in study.recipe.larger.items()
        if corpus in study.corpora and "backbone" not in (study.settings or {})
    }
    return [Row("dmon-plus, larger recipe", jobs)] if jobs else []


def faithful_rows(study: Study) -> list[Row]:
    """The paper's own model, unless the study's DMON is that already.

    It is too slow for a sweep on a CPU, so it is shown only where 02_train has run it.
    """
    faithful = study.row("DMON ({encoder} encoder)", "dmon", encoder="pair")
    same = faithful.name == study.row("DMON ({encoder} encoder)", "dmon").name
    return [] if same else [replace(faithful, optional=True)]
