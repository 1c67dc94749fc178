"""Where a system goes wrong: what became of each link, and a figure of that."""

import pandas as pd

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import NONE, Corpus
from dmon_kit.experiments.results import LISTED, record_of, reported
from dmon_kit.experiments.runs import Run
from dmon_kit.views.explorer.runs import FinishedRun
from dmon_kit.views.style import PAGE, Plot, styled

OF_THE_RUN = ["run", "variant", "profile", "seed", "test_set", "split"]
OF_THE_LINK = ["document", "source", "target", "gold", "predicted", "units"]


def outcomes(rows: pd.DataFrame, corpus: Corpus | None = None) -> pd.DataFrame:
    """Return a row for each gold or predicted link of the runs in `rows`, on the test splits, or else dev.

    Its `outcome` is "correct", "wrong label", "missed" or "spurious". The gold links come from the corpus:
    give one of your own as `corpus` if the runs were made in another process.
    """
    lines, corpora = [], {corpus.fingerprint: corpus} if corpus else {}
    for row in reported(rows).itertuples():
        record, run = record_of(row), LISTED.get(row.run)
        if record.task != "relations":
            raise InputError(f"{row.variant} finds units, and outcomes are of links. Leave out its rows.")
        finished = FinishedRun(record, run if isinstance(run, Run) else None)
        if record.data not in corpora:
            corpora[record.data] = finished.load_corpus()
        predictions = record.towers.get(row.answers, record).predictions[row.split]
        about = [getattr(row, name) for name in OF_THE_RUN]
        for doc in finished.splits(corpora[record.data])[row.split]:
            gold = {(link.source, link.target): link.label for link in doc.links}
            found = {(source, target): label for source, target, label in predictions[doc.id]}
            for cell in sorted(gold | found):
                lines.append(
                    [*about, doc.id, *cell, gold.get(cell, NONE), found.get(cell, NONE), len(doc.units)]
                )
    links = pd.DataFrame(lines, columns=OF_THE_RUN + OF_THE_LINK)
    kinds = {
        "correct": links.gold == links.predicted,
        "missed": links.predicted == NONE,
        "spurious": links.gold == NONE,
    }
    return links.assign(
        distance=(links.source - links.target).abs(),
        direction=(links.source < links.target).map({True: "forward", False: "backward"}),
        outcome=pd.Series("wrong label", links.index).case_when(
            [(is_so, name) for name, is_so in kinds.items()]
        ),
    )


@styled
def error_figure(links: pd.DataFrame) -> Plot:
    """Draw the recall and precision of `outcomes` by distance, direction, label and document length."""
    plot, runs = Plot(PAGE, 5.5), links.groupby(["variant", "seed"]).ngroups
    length = pd.cut(links.units, [0, 5, 10, 20, float("inf")], labels=["1-5", "6-10", "11-20", "21+"])
    distance = links.distance.clip(upper=5).astype(str).replace("5", "5+")
    commonest = links.gold[links.gold != NONE].value_counts().index[:5]
    panels = plot.subplots(4, 2, sharex=True, height_ratios=[5, 2, max(len(commonest), 2), 4])
    for axes, (score, side) in zip(
        panels.T, {"Recall": "gold", "Precision": "predicted"}.items(), strict=True
    ):
        own = links[links[side] != NONE]
        label = own[side].where(own[side].isin(commonest), "others")
        groups = {"Distance": distance, "Direction": own.direction, "Label": label, "Units": length}
        for ax, (name, group) in zip(axes, groups.items(), strict=True) if len(own) else ():
            right = own.outcome.eq("correct").groupby([group, own.variant], observed=True).mean().unstack()
            sizes = own.groupby(group, observed=True).size() / runs
            right.index = [f"{value} ({size:,.0f})" for value, size in sizes.items()]
            (100 * right.reindex(columns=links.variant.unique())).plot.barh(ax=ax, legend=False, width=0.8)
            ax.set(xlabel=f"{score} (%)", ylabel=name, xlim=(0, 100), ylim=(len(right) - 0.5, -0.5))
    plot.align_ylabels()
    plot.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    about = {name: ", ".join(map(str, links[name].unique())) for name in ("profile", "test_set", "seed")}
    plot.stamp(
        "Profile: {profile}. Test sets: {test_set}. Seeds: {seed}. A link is right if its label is too, and "
        "forward if its source comes before its target. In brackets: the mean number of links in a "
        "run.".format_map(about)
    )
    return plot
