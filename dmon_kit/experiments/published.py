"""The figures that the two papers print, in percent. None of them was measured by this kit."""

from typing import Any

TEST_SETS = {
    ("abstrct", "neoplasm"): "Neoplasm",
    ("abstrct", "glaucoma"): "Glaucoma",
    ("abstrct", "mixed"): "Mixed",
    ("cdcp", "test"): "CDCP",
    ("scidtb", "test"): "SciDTB",
}


def _by_test_set(*scores: float) -> dict[str, float]:
    return dict(zip(TEST_SETS.values(), scores, strict=True))


# Macro-F1 in DMON's Tables 4, 5 and 6: its own settings, and the scores after each change to them.
DMON = _by_test_set(76.30, 74.16, 74.07, 68.14, 87.36)
_DMON = {"answers": "vote", "towers": "both", "window": 13, "kernels": "7-5-5-3-1", "decoding": "vote"}
_DMON |= dict.fromkeys(("shuffle", "position", "tower"), "none")
_ABLATIONS: list[tuple[dict[str, Any], dict[str, float]]] = [
    ({}, DMON),
    ({"answers": "head"}, _by_test_set(74.31, 72.04, 73.42, 67.50, 87.08)),
    ({"answers": "tail"}, _by_test_set(75.74, 73.83, 74.84, 67.50, 86.58)),
    ({"towers": "head"}, _by_test_set(73.74, 70.10, 71.40, 65.39, 85.75)),
    ({"towers": "tail"}, _by_test_set(75.62, 71.48, 74.88, 66.55, 87.08)),
    ({"towers": "none"}, _by_test_set(69.10, 71.28, 70.35, 56.24, 74.27)),
    ({"window": "none"}, _by_test_set(76.10, 73.21, 69.82, 66.76, 87.18)),
    ({"shuffle": "ord"}, _by_test_set(75.20, 68.68, 72.44, 61.07, 75.88)),
    ({"shuffle": "rad"}, _by_test_set(71.43, 74.31, 72.85, 65.86, 86.69)),
    ({"shuffle": "ord+rad"}, _by_test_set(59.98, 55.08, 60.02, 50.78, 66.27)),
]


def ablation(row: Any) -> dict[str, float]:
    """Return the published macro-F1, by test set, of a row's variant of DMON, if the paper has it."""
    changes = {name: row.get(name) for name, value in _DMON.items() if row.get(name) != value}
    return next((scores for known, scores in _ABLATIONS if known == changes), {})


# Two-shot gpt-3.5-turbo-0613. The paper's next sentence swaps CDCP and SciDTB, so these two may be swapped.
GPT35 = _by_test_set(13.84, 12.03, 11.19, 11.89, 17.24)

# Tables 1 to 3: the metrics of each test set, then each system's scores, test set after test set.
METRICS = {
    "abstrct": ("macro_f1", "f1_support", "f1_attack", "f1_none"),
    "scidtb": ("full_f1", "macro_f1", "f1_related", "f1_none"),
    "cdcp": ("macro_f1", "f1_related", "f1_none"),
}
_: None = None
MAIN: dict[str, dict[str, tuple[float | None, ...]]] = {
    "abstrct": {
        "AMPERE++": (63.73, _, _, _, _, _, _, _, _, _, _, _),
        "RoBERTa": (67.00, _, _, _, 66.00, _, _, _, 69.00, _, _, _),
        "AMCT-Sci": (68.16, 59.99, 49.12, 95.45, 62.28, 64.71, 24.78, 95.24, 69.43, 55.31, 58.00, 94.76),
        "TransforMED": (69.96, 58.72, 55.65, 95.51, 69.72, 65.32, 47.00, 96.88, 71.82, 57.14, 63.41, 94.90),
        "RESATTARG": (70.92, 52.77, 65.38, 94.54, 68.40, 54.73, 56.00, 94.36, 67.66, 49.62, 59.09, 94.21),
        "DMON": (76.30, 68.25, 64.13, 97.33, 74.16, 73.16, 53.41, 97.27, 74.07, 68.35, 54.05, 97.08),
    },
    "scidtb": {
        "RESARG": (_, 67.60, 38.99, 96.20),
        "RESATTARG": (_, 73.64, 50.00, 97.28),
        "BERT": (32.83, 73.89, 50.47, 97.30),
        "AMCT-Sci": (34.58, 75.89, 54.61, 97.17),
        "RoBERTa": (35.96, 75.88, 54.25, 97.51),
        "DMON": (48.37, 87.36, 77.03, 98.70),
    },
    "cdcp": {
        "TSP-PLBA": (_, 34.00, _),
        "AMPERE++": (63.10, _, _),
        "RESATTARG": (64.40, 30.60, 98.30),
        "BERT-Trans": (67.80, 37.30, 98.30),
        "DMON": (68.14, 38.26, 98.37),
    },
}
TABLE_NUMBERS = {"abstrct": 1, "scidtb": 2, "cdcp": 3}

# The kit's system behind each of those rows. The other rows are DMON without towers, on other backbones.
_SYSTEMS = {"AMPERE++": "ampere", "TransforMED": "transformed", "RESARG": "resarg"}
_SYSTEMS |= {"RESATTARG": "resattarg-ensemble", "TSP-PLBA": "tsp-plba", "BERT-Trans": "bert-trans"}
EARLIER = {
    name: (system, [corpus for corpus in MAIN if name in MAIN[corpus]]) for name, system in _SYSTEMS.items()
}


def macro_f1(system: str) -> dict[str, float]:
    """Return a system's macro-F1 on each test set where Tables 1 to 3 give it."""
    found: dict[str, float | None] = {}
    for corpus, rows in MAIN.items():
        names, metrics = [name for (of, _), name in TEST_SETS.items() if of == corpus], METRICS[corpus]
        found |= dict(
            zip(names, rows.get(system, ())[metrics.index("macro_f1") :: len(metrics)], strict=False)
        )
    return {name: value for name, value in found.items() if value is not None}


def lead_over(system: str) -> dict[str, float]:
    """Return by how much DMON's macro-F1 exceeds a system's."""
    return {name: DMON[name] - value for name, value in macro_f1(system).items()}


COMPARABILITY = (
    "Published DMON scores are means of five seeds with (Bio)LinkBERT and the pair encoder. The paper's "
    "code picks the epoch on the files that it reports, and lacks some AbstRCT links; ours picks it on dev "
    "and reads every link."
)
_ENSEMBLE = "The published RESATTARG is an ensemble of ten"
_PAIRS = "are a pair classifier on other backbones: ours is the one with the pair encoder."
NOTES = {
    "abstrct": [
        "The published F1 is not always the mean of the published class scores (Mixed: 74.07, 73.16).",
        f"{_ENSEMBLE}. Its single models average 66.49, 62.68 and 63.47.",
        f"The published RoBERTa and AMCT-Sci {_PAIRS}",
    ],
    "scidtb": [
        "The published RESARG and RESATTARG equal scores from another, 60-abstract SciDTB.",
        f"{_ENSEMBLE}, and RESARG the mean of ten single models.",
        f"The published BERT, RoBERTa and AMCT-Sci {_PAIRS}",
    ],
    "cdcp": [
        "DMON, AMPERE++ and our rows are scored without transitive closure; the other baselines use it.",
        f'{_ENSEMBLE}, and its 30.60 is the F1 of the class "reason". On all links it has 29.73, and its '
        "single models average 27.40.",
        'The test split has one unit of the type "reference", which is worth 20 points of a run\'s type F1.',
    ],
}

# Spliethöver, Klaff and Heuer 2019, Table 1: the weighted F1 of one run on the Essays test split.
TAGGERS = {
    "baseline": {"glove": 86, "bert": 83, "flair": 87},
    "baseline+input": {"glove": 85, "bert": 68, "flair": 67},
    "baseline+error": {"glove": 67, "bert": 68, "flair": 67},
    "bilstm": {"glove": 86, "bert": 86, "flair": 86},
    "bilstm+input": {"glove": 84, "bert": 83, "flair": 81},
}

# From raw text, by test set: component F1 and relation F1, with exact boundaries.
WHOLE_GRAPHS: dict[str, dict[str, tuple[float, float]]] = {
    "essays test": {"Kawarada et al. 2024, FLAN-T5 11B": (80.15, 61.19)},
    "Neoplasm": {"Kawarada et al. 2024, flan-t5-base": (68.76, 38.31)},
    "CDCP": {"Kawarada et al. 2024, flan-t5-base": (66.80, 23.19)},
}
WHOLE_GRAPHS_NOTE = (
    "The published figures follow other protocols. On Essays they count a claim's stance as a relation to "
    "the major claim, and each major claim as an item, where the kit's links hold neither. Such work usually "
    "takes CDCP with transitive closure and two link labels, and AbstRCT with partial attacks as a label of "
    "their own. The kit has no closure, one label on CDCP, and one label for all attacks."
)

SEGMENTERS_MACRO_F1 = {
    "CRF (Stab and Gurevych 2017)": 86.7,
    "Bi-LSTMs with features (Ajjour et al. 2017)": 88.54,
    "People (Stab and Gurevych 2017)": 88.6,
}
