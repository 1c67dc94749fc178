"""Tables and figures. Each is a function of a DataFrame of scores, and draws whatever rows it is given.

Each loads on first use, so that showing a document does not import the experiments.
"""

import importlib
from typing import Any

_HOMES = {
    "blind_answers": ["blind_answers_table"],
    "figures": ["size_figure", "window_figure"],
    "gap": ["gap_figure", "gap_steps"],
    "llm_comparison": ["example_prompt", "llm_figure", "llm_table"],
    "one_run": ["confusion_matrices", "learning_curves", "score_table"],
    "outcomes": ["error_figure"],
    "segmenters": ["chain_table", "loss_curves", "low_cells_table", "segmentation_table"],
    "tables": ["ablation_table", "corpora_table", "main_tables"],
    "tour": ["shuffle_figure"],
    "trials": ["folds_table", "search_table"],
    "verdicts": ["claims_figure", "claims_table", "comparison_table", "judge_claims", "write_report"],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [name for names in _HOMES.values() for name in names]
