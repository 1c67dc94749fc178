"""Tables 1 to 6 of the DMON paper, ours beside the published, and the corpora behind them."""

import pandas as pd

from dmon_kit.experiments import published
from dmon_kit.experiments.studies import Study
from dmon_kit.views.captions import labelled, provenance, published_notes, score_notes, seeds_done
from dmon_kit.views.table import NOT_RUN, Score, Table

OTHER_SCORES = {"Full F1": "full_f1", "UAS": "uas", "LAS": "las", "Central claim": "central_claim"}
TYPE_NOTES = {
    "abstrct": "Type F1 is the mean over the units' types, with major claims counted as claims.",
    "cdcp": 'Type F1 is the mean over five types. The one unit of the type "reference" is worth 20 points.',
}
COMPARABILITY = (
    "The published DMON has the pair encoder and (Bio)LinkBERT. Its code picks the epoch on the files that "
    "it reports, and lacks some AbstRCT links. We pick the epoch on dev, and read every link."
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
    frame = pd.DataFrame(lines)
    return Table(f"The corpora {', '.join(frame.Corpus.unique())}. Profile: {study.profile}.", frame, [note])


def main_tables(scores: pd.DataFrame, *, all_published: bool = False) -> dict[str, Table]:
    """Return two tables for each corpus, by file name: its macro-F1, and with "_classes" its other scores.

    The paper's are "table1" to "table3", and any other is `main_<corpus>`. With `all_published`, a corpus of
    the paper's that has no row still gets its published scores.
    """
    rows, tables = together(labelled(scores), "system"), {}
    for corpus in dict.fromkeys([*(published.MAIN_TABLES if all_published else ()), *rows.corpus]):
        ours = rows[rows.corpus == corpus]
        the_papers = ours.test_set.isin(published.TEST_SETS.values()).all()  # not folds, or another protocol
        source = published.MAIN_TABLES.get(corpus) if the_papers else None
        theirs = published.figures()[published.figures().source == source]
        lines = published.beside(ours, theirs)
        lacking = theirs[~theirs.name.isin(lines["published name"])]
        lacking = lacking.add_prefix("published ").assign(label=lacking.name, test_set=lacking.test_set)
        lines = pd.concat([lines, lacking], ignore_index=True)
        place = lines["published name"].map({name: k for k, name in enumerate(theirs.name.unique())})
        lines = lines.loc[place.groupby(lines.label).transform("min").sort_values(kind="stable").index]

        name = f"table{source[-1]}" if source else f"main_{corpus}"
        notes = [*score_notes(ours), *([COMPARABILITY] if source else []), *published_notes(lines)]
        tables[name] = Table(f"Macro-F1 on {corpus}. {provenance(ours)}", _macro_f1(lines), notes, ours)
        caption, frame = f"Each class's F1 on {corpus}. {provenance(ours)}", _classes(lines, corpus)
        notes = [notes[0], TYPE_NOTES[corpus]] if "Type F1" in frame and corpus in TYPE_NOTES else notes[:1]
        tables[f"{name}_classes"] = Table(caption, frame, notes, ours)
    return tables


def _macro_f1(lines: pd.DataFrame) -> pd.DataFrame:
    for name, own in lines.groupby("test_set"):
        lines = lines.assign(**{name: own.macro_f1, f"published {name}": own["published macro_f1"]})
    return summarised(lines, {name: name for name in lines.test_set.unique()}, by_test_set=False)


def _classes(lines: pd.DataFrame, corpus: str) -> pd.DataFrame:
    scored = {name.removeprefix("published ") for name in lines.dropna(axis="columns", how="all")}
    classes = sorted((name for name in scored if name.startswith("f1_")), key=lambda c: (c == "f1_none", c))
    columns = {f"{name.removeprefix('f1_')} F1": name for name in classes} | OTHER_SCORES
    columns["Type F1"] = "type_f1_merged" if corpus == "abstrct" else "type_f1"
    frame = summarised(lines, {heading: name for heading, name in columns.items() if name in scored})
    return frame.loc[:, ~frame.columns.str.endswith("(difference)")].drop(columns="Seeds")


def ablation_table(scores: pd.DataFrame, title: str = "Variants") -> Table:
    """Return macro-F1 on each test set, as in Tables 4 to 6, with any published score below ours."""
    rows, lines = labelled(scores), []
    for label, own in rows.groupby("label", sort=False):
        ours = own.groupby("test_set", sort=False).macro_f1
        lines.append({"Model": label, "Source": "ours", "Seeds": seeds_done(own), **ours.agg(Score.of)})
        if len(theirs := published.ablation(own.iloc[0]).filter(own.test_set.unique())):
            lines.append({"Source": "published", **theirs.map(Score, digits=2)})
        if len(differences := (ours.mean() - theirs).dropna()):
            lines.append({"Source": "difference", **differences.map(Score, signed=True)})
    frame = pd.DataFrame(lines, columns=["Model", "Source", "Seeds", *rows.test_set.unique()])
    notes = [*score_notes(rows), COMPARABILITY] if "published" in set(frame.Source) else score_notes(rows)
    return Table(f"{title}: macro-F1. {provenance(rows)}", frame, notes, rows)


def summarised(rows: pd.DataFrame, scores: dict[str, str], *, by_test_set: bool = True) -> pd.DataFrame:
    """Return a line for each label, and for each of several test sets. `scores` maps headings to columns.

    Where a score X has a column "published X" beside it, that is shown too, with ours less the published.
    """
    by = {"label": "System"}
    if by_test_set and rows.test_set.nunique() > 1:
        rows, by = together(rows, "test_set"), {"test_set": "Test set"} | by
    rows = rows.reindex(columns=[*dict.fromkeys([*rows, *scores.values()])])
    groups = rows.assign(seed=rows.seed.where(rows.macro_f1.notna())).groupby(list(by), sort=False)
    seeds = groups.seed.nunique()
    columns = {"Seeds": seeds.astype(object).where(seeds > 0)}
    for heading, name in scores.items():
        ours = groups[name].agg(Score.of)
        columns[heading] = ours.mask((ours == NOT_RUN) & (seeds > 0))  # a finished run may lack a score
        if f"published {name}" in rows and len(theirs := groups[f"published {name}"].first().dropna()):
            differences = (groups[name].mean() - theirs).dropna()
            columns[f"{heading} (published)"] = theirs.map(Score, digits=2 if any(theirs % 1) else 0)
            columns[f"{heading} (difference)"] = differences.map(Score, signed=True)
    return pd.DataFrame(columns, seeds.index).reset_index(names=list(by.values()))


def together(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """Put the rows that share a value of `column` behind the first of them."""
    return rows.iloc[pd.factorize(rows[column])[0].argsort(kind="stable")]
