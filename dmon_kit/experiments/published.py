"""The figures that papers print, from `published.csv`. None of them was measured by this kit.

A row of that file is one system on one test set. `source` says where it is printed ("Attention" is "Is It
Worth the Attention?"), `name` what it is called there, and `note` what a reader has to know before comparing
with it. `system` and `setting` say which of the kit's runs stand for it. Scores have the kit's own column
names and are in percent, but for `loss_gap`.
"""

from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

TEST_SETS = {
    ("abstrct", "neoplasm"): "Neoplasm",
    ("abstrct", "glaucoma"): "Glaucoma",
    ("abstrct", "mixed"): "Mixed",
    ("cdcp", "test"): "CDCP",
    ("scidtb", "test"): "SciDTB",
}
MAIN_TABLES = {"abstrct": "DMON, Table 1", "scidtb": "DMON, Table 2", "cdcp": "DMON, Table 3"}
ABLATION_TABLES = ("DMON, Table 4", "DMON, Table 5", "DMON, Table 6")

# What makes a run the paper's DMON. Each row of Tables 4 to 6 changes one of these.
DMON = {"answers": "vote", "towers": "both", "window": "13", "kernels": "7-5-5-3-1", "decoding": "vote"}
DMON |= dict.fromkeys(("shuffle", "position", "tower", "loss", "voter", "crop"), "none")


@cache
def figures() -> pd.DataFrame:
    """Return every published row."""
    return pd.read_csv(Path(__file__).with_suffix(".csv")).fillna({"system": "", "setting": ""})


def macro_f1(name: str) -> pd.Series:
    """Return the macro-F1 of a published system, such as "RESATTARG" or "GPT-3.5", by test set."""
    return figures()[figures().name == name].set_index("test_set").macro_f1.dropna()


def counterparts(row: pd.Series) -> pd.DataFrame:
    """Return the published rows, on any test set, that a row of the kit's scores stands for."""
    wanted = _settings_by_system().get(row.system, {})
    actual = {name: _as_text(row.get(name)) for name in set().union(*wanted.values())}
    return figures().iloc[[k for k, settings in wanted.items() if settings.items() <= actual.items()]]


def ablation(row: pd.Series) -> pd.Series:
    """Return the published macro-F1, by test set, of a row's variant of DMON, if the paper has it."""
    found = counterparts(row)
    return found[(found.name == "DMON") | found.source.isin(ABLATION_TABLES)].set_index("test_set").macro_f1


def beside(rows: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    """Add to each row of scores, as columns "published X", the row of `theirs` that it stands for."""
    firsts = rows.drop_duplicates("variant").iterrows()
    pairs = [(row.variant, k) for _, row in firsts for k in counterparts(row).index if k in theirs.index]
    found = theirs.loc[[k for _, k in pairs]]
    found = found.add_prefix("published ").set_index([pd.Index([name for name, _ in pairs]), found.test_set])
    return rows.join(found.reindex([*zip(rows.variant, rows.test_set, strict=True)]).set_axis(rows.index))


@cache
def _settings_by_system() -> dict[str, dict[int, dict[str, str]]]:
    """Return the settings that a run needs to stand for each row, by the system and the row's number."""
    found: dict[str, dict[int, dict[str, str]]] = {}
    for k, figure in enumerate(figures().itertuples()):
        usual = DMON if figure.name == "DMON" or figure.source in ABLATION_TABLES else {}
        found.setdefault(figure.system, {})[k] = usual | dict(s.split("=") for s in figure.setting.split())
    return found


def _as_text(setting: Any) -> str:
    """Spell a setting as the file does: 13.0 is "13", and a backbone goes without its owner."""
    return "none" if pd.isna(setting) else str(setting).removesuffix(".0").rpartition("/")[2]
