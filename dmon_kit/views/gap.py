"""From our score to DMON's published one, step by step."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dmon_kit.data.corpora.published import ON_TEST
from dmon_kit.experiments import published
from dmon_kit.experiments.results import record_of
from dmon_kit.experiments.statistics import contrasts, effect
from dmon_kit.views.captions import profile_of
from dmon_kit.views.style import BLUE, GREY, ORANGE, PAGE, VERMILION, Plot, styled

COLUMNS = ["corpus", "step", "kind", "gain", "margin", "score"]
KINDS = {  # each kind of bar, with its colour and its line in the legend
    "model": (BLUE, "a change of model"),
    "protocol": (ORANGE, "a change of protocol, not a result"),
    "rest": (GREY, "unexplained"),
}
METHOD = (
    "Whiskers are 95% intervals over documents and seeds. Each model has its own recipe, and is set against "
    "the one above it. Each protocol is tried on the first model. The epoch is chosen on one test set, and "
    "a longer training would leave more to choose from. "
    "The paper's backbones, LinkBERT and BioLinkBERT, were not run, so their share is unexplained."
)


def gap_steps(scores: pd.DataFrame) -> pd.DataFrame:
    """Return what each variant of `study.further("gap")` gains, and the score reached with it."""
    finished = scores.dropna(subset="macro_f1").groupby("corpus", sort=False)
    return pd.DataFrame([(name, *step) for name, rows in finished for step in _steps(rows)], columns=COLUMNS)


@styled
def gap_figure(scores: pd.DataFrame) -> Plot:
    """Draw the `gap_steps` of each corpus as a staircase."""
    steps = gap_steps(scores)
    plot = Plot(PAGE, 0.22 * len(steps) + 1)
    if steps.empty:
        plot.text(0.5, 0.5, "The gap is measured on the cpu profile, with its own settings.", ha="center")
        return plot
    corpora = steps.groupby("corpus", sort=False)
    panels = plot.subplots(len(corpora), squeeze=False, height_ratios=corpora.size())[:, 0]
    for ax, (corpus, rows) in zip(panels, corpora, strict=True):
        rows = rows.reset_index()
        for kind, (colour, label) in KINDS.items():
            if len(own := rows[rows.kind == kind]):
                ax.barh(own.index, own.gain, 0.6, own.score - own.gain, color=colour, label=label)
        ax.errorbar(rows.score, rows.index, xerr=rows.margin, fmt="none", color="black", lw=0.7)
        ax.vlines(rows.score[:-1], rows.index[:-1], rows.index[1:], color=GREY, lw=0.5, zorder=0)
        ax.plot(rows.score.iloc[0], 0, "o", color=BLUE)
        ax.plot(rows.score.iloc[-1], len(rows) - 1, "v", color=VERMILION)
        for y, row in rows.iterrows():
            words = f"{row.score:.1f}" if np.isnan(row.gain) else f"{row.gain:+z.1f}"
            words += "" if np.isnan(row.margin) else f" ± {row.margin:.1f}"
            ax.text(1.02, y, words, transform=ax.get_yaxis_transform(), va="center")
        tests = [name for (of, _), name in published.TEST_SETS.items() if of == corpus]
        ax.set_title(tests[0] if len(tests) == 1 else f"The mean of {', '.join(tests)}", loc="left")
        ax.set(yticks=rows.index, yticklabels=rows.step, ylim=(len(rows) - 0.5, -0.6))
    panels[-1].set_xlabel("Macro-F1")
    plot.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    plot.stamp(f"{profile_of(scores)} {METHOD}", scores)
    return plot


def _steps(scores: pd.DataFrame) -> Iterator[tuple[str, str, float, float, float]]:
    """Yield each step's name, kind, gain and margin, and the score after it."""
    reported = scores[(scores.split != "dev") | (scores.protocol == ON_TEST)]
    variants = list(reported.assign(test_set=reported.split).groupby("name", sort=False))
    name, first = variants[0]
    theirs = published.macro_f1("DMON").reindex(scores.test_set[first.index].unique()).mean()
    if np.isnan(theirs):  # these are not the paper's test sets
        return
    before, score = first, first.macro_f1.mean()
    yield name, "ours", np.nan, np.nan, score
    for name, rows in variants[1:]:
        protocol = rows.protocol.iloc[0]
        is_model = protocol == "paper"
        if protocol == ON_TEST:
            gain, margin = _gain_of_choosing_on_test(rows, first), np.nan
        else:
            parts = contrasts(rows, before if is_model else first, same_gold=is_model)
            found = effect(list(parts.values()))
            gain, margin = found.difference, found.high - found.difference
            before = rows if is_model else before
        score += gain
        yield name, "model" if is_model else "protocol", gain, margin, score
    yield "Unexplained", "rest", theirs - score, np.nan, theirs
    yield "Published", "published", np.nan, np.nan, theirs


def _gain_of_choosing_on_test(watched: pd.DataFrame, honest: pd.DataFrame) -> float:
    """Set the best of a run's test scores against that of the epoch which its seed chose on dev."""
    chosen = {row.seed: record_of(row).found["best_epoch"] for row in honest.itertuples()}
    gains = []
    for row in watched[watched.seed.isin(chosen)].itertuples():
        curve = [point["dev_macro_f1"] for point in record_of(row).curve]
        gains.append(max(curve) - curve[chosen[row.seed] - 1])
    return float(np.mean(gains))
