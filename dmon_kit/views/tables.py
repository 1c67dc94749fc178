"""Tables 1 to 6 of the DMON paper, ours beside the published, and the corpora behind them."""

from itertools import product

import pandas as pd

from dmon_kit.experiments import published
from dmon_kit.experiments.studies import Study
from dmon_kit.views.captions import labelled, precision_notes, profile_of, provenance, seeds_done, spread
from dmon_kit.views.table import NOT_RUN, Score, Table, summarised

HEADINGS = {
    "macro_f1": "F1",
    "full_f1": "full F1",
    "uas": "UAS",
    "las": "LAS",
    "central_claim": "central claim",
}
HEADINGS |= dict.fromkeys(["type_f1", "type_f1_merged"], "type F1")
COMPARABILITY = (
    "Published DMON scores are means of five seeds with (Bio)LinkBERT and the pair encoder. The paper's "
    "code picks the epoch on the files that it reports, and lacks some AbstRCT links; ours picks it on dev "
    "and reads every link."
)


def corpora_table(study: Study) -> Table:
    """Count each split of a study's corpora."""
    lines = []
    for data in study.describe():
        for split, sizes in data.sizes.items():
            links, cells = sum(data.links[split].values()), sum(n * n for n in sizes)
            lines.append(
                {"Corpus": data.name, "Split": split, "Documents": len(sizes), "Units": sum(sizes)}
                | {"Links": links, "Labels": len(data.labels), "Cells": cells}
                | {"Linked cells (%)": Score(100 * links / max(cells, 1))}
                | {"Over 13 units": sum(n > 13 for n in sizes)}
            )
    note = 'Labels include "none". Cells are all n x n pairs. The paper crops documents over 13 units.'
    return Table(f"The corpora. Profile: {study.profile}.", pd.DataFrame(lines), [note])


def main_tables(scores: pd.DataFrame, *, all_published: bool = False) -> dict[str, Table]:
    """Return a table for each corpus, by file name: Tables 1 to 3, and `main_<corpus>` for any other.

    With `all_published`, a corpus of the paper's that has no row still gets its published ones.
    """
    rows, tables = labelled(scores), {}
    rows = rows.sort_values("system", key=lambda names: pd.Series(pd.factorize(names)[0]), kind="stable")
    for corpus in published.MAIN_TABLES if all_published else ():
        caption = f"Published F1 on {corpus}, which this study does not run. {profile_of(rows)}"
        tables[f"table{published.MAIN_TABLES[corpus][-1]}"] = Table(
            caption, _published(corpus), _cautions(corpus)
        )
    for corpus, ours in rows.groupby("corpus", sort=False):
        the_papers = ours.test_set.isin(published.TEST_SETS.values()).all()
        name = f"table{published.MAIN_TABLES[corpus][-1]}" if the_papers else f"main_{corpus}"
        tables[name] = _main(ours, corpus, the_papers=the_papers)
    return tables


def _main(rows: pd.DataFrame, corpus: str, *, the_papers: bool) -> Table:
    scored = [name for name in rows if rows[name].notna().any()]
    classes = sorted((name for name in scored if name.startswith("f1_")), key=lambda name: name == "f1_none")
    metrics = [*(_figures(corpus).filter(regex="f1$|^f1") if the_papers else ["macro_f1", *classes])]
    metrics += ["central_claim"] * (not the_papers and "central_claim" in scored)
    types = "type_f1_merged" if the_papers and corpus == "abstrct" else "type_f1"
    metrics += [name for name in ("uas", "las", types) if name in scored]
    values, several = rows.reindex(columns=metrics), rows.test_set.nunique() > 1
    columns = {
        _heading(name if several else "", metric): values[metric].where(rows.test_set == name)
        for name, metric in product(rows.test_set.unique(), metrics)
    }
    frame = summarised(rows, ["label"], columns).rename(columns={"label": "System"})
    typed = [name for name in columns if name.endswith(HEADINGS[types])]
    frame[typed] = frame[typed].mask(frame[typed] == NOT_RUN)  # most systems predict none
    frame.insert(1, "Source", "ours")
    frame = pd.concat([frame, _published(corpus)]) if the_papers else frame
    notes = [spread(rows), *precision_notes(rows), *(_cautions(corpus) if the_papers else [])]
    if types in scored:
        merged = ", with major claims counted as claims" * (types != "type_f1")
        notes.append(f"Type F1 is the mean over the units' types{merged}, where a system predicts them.")
    return Table(f"Macro-F1 (F1) and each class's F1 on {corpus}. {provenance(rows)}", frame, notes)


def _heading(test_set: str, metric: str) -> str:
    return f"{test_set} {HEADINGS.get(metric, metric.removeprefix('f1_') + ' F1')}".strip()


def _figures(corpus: str) -> pd.DataFrame:
    rows = published.figures()[published.figures().source == published.MAIN_TABLES[corpus]]
    return rows.dropna(axis="columns", how="all")


def _published(corpus: str) -> pd.DataFrame:
    rows = _figures(corpus).set_index("name")
    columns = {
        _heading(name if rows.test_set.nunique() > 1 else "", metric): own[metric]
        for name, own in rows.groupby("test_set", sort=False)
        for metric in rows.filter(regex="f1$|^f1")
    }
    frame = pd.DataFrame(columns, rows.index.unique()).map(Score, na_action="ignore", digits=2)
    frame.insert(0, "Source", "published")
    return frame.reset_index(names="System")


def _cautions(corpus: str) -> list[str]:
    return [COMPARABILITY, *(_figures(corpus).name + ": " + _figures(corpus).note).unique()]


def ablation_table(scores: pd.DataFrame, title: str = "Variants") -> Table:
    """Return macro-F1 on each test set, as in Tables 4 to 6, with any published row below ours."""
    rows, lines = labelled(scores), []
    for label, own in rows.groupby("label", sort=False):
        ours = own.groupby("test_set", sort=False).macro_f1.agg(Score.of)
        lines.append({"Model": label, "Source": "ours", "Seeds": seeds_done(own) or NOT_RUN, **ours})
        theirs = {
            name: Score(v, digits=2) for name, v in published.ablation(own.iloc[0]).items() if name in ours
        }
        if theirs:
            lines.append(
                {
                    "Model": label.replace(f" ({own.encoder.iloc[0]} encoder)", ""),
                    "Source": "published",
                    **theirs,
                }
            )
    frame = pd.DataFrame(lines, columns=["Model", "Source", "Seeds", *rows.test_set.unique()])
    notes = [
        spread(rows),
        *precision_notes(rows),
        *([COMPARABILITY] if "published" in set(frame.Source) else []),
    ]
    return Table(f"{title}: macro-F1. {provenance(rows)}", frame, notes)
