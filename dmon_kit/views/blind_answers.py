"""What a published macro-F1 far below the floor can mean: the scores of answers given without reading."""

import numpy as np
import pandas as pd

from dmon_kit.data.corpora import Description, describe
from dmon_kit.data.metrics import macro_f1
from dmon_kit.experiments import published
from dmon_kit.views.table import Score, Table


def blind_answers_table() -> Table:
    """Return the macro-F1 of the expected counts of each way of answering, on the paper's test sets."""
    columns = {
        name: {way: Score(value) for way, value in _scores(describe(corpus), split).items()}
        | {"GPT-3.5 (published)": Score(published.macro_f1("GPT-3.5")[name], digits=2)}
        for (corpus, split), name in published.TEST_SETS.items()
    }
    note = (
        "These follow from each test set's numbers of units and links, and no model is run. As everywhere in "
        'the kit, the diagonal is answered "none", and counts.'
    )
    caption = "Macro-F1 of answering without reading the text, beside the published score of GPT-3.5."
    return Table(caption, pd.DataFrame(columns).reset_index(names="Way of answering"), [note])


def _scores(data: Description, split: str) -> dict[str, float]:
    links, sizes = list(data.links[split].values()), np.array(data.sizes[split])
    links = [sum(links)] if data.rooted else links
    gold = np.array([(sizes * (sizes - 1)).sum() - sum(links), *links])  # off the diagonal, by label
    commonest, chance = np.eye(len(links))[np.argmax(links)], 1 / len(data.labels)
    answers = {
        'Always "none"': [1, *0 * commonest],
        "Any label at random": [chance, *np.full(len(links), (1 - chance) / len(links))],
        "Half of the pairs linked at random, with the commonest label": [0.5, *0.5 * commonest],
        "Nine pairs in ten linked likewise": [0.1, *0.9 * commonest],
        "Every pair linked, with the commonest label": [0, *commonest],
    }
    diagonal = np.zeros((len(gold), len(gold)))
    diagonal[0, 0] = sizes.sum()
    return {way: float(macro_f1(np.outer(gold, shares) + diagonal)) for way, shares in answers.items()}
