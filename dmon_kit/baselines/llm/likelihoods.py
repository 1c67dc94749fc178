"""A local language model whose labels' likelihoods are weighed against a threshold chosen on dev.

A small model seldom makes a link its likeliest answer, but may still rank the linked pairs higher.
"""

import json
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from dmon_kit.baselines.llm.prompts import Question
from dmon_kit.baselines.llm.replies import Reply
from dmon_kit.baselines.llm.system import LanguageModel
from dmon_kit.common.errors import InputError
from dmon_kit.data.document import Document
from dmon_kit.data.metrics import score
from dmon_kit.training.system import Prediction

SHARES = (0, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5)  # of dev's pairs that a threshold links


class WeighingModel(LanguageModel):
    def fit(self, train: list[Document], dev: list[Document], seed: int) -> None:
        super().fit(train, dev, seed)
        dev = self.select({"dev": dev})["dev"]
        exchanges = self._replies(dev)
        odds = [_odds(reply)[0] for each in exchanges for reply in each.values() if not reply.failure]
        if not odds:
            raise InputError("The model scored no pair of dev, so no threshold can be chosen. Add documents.")

        def merit(threshold: float) -> float:
            self.threshold = threshold
            return score(dev, (found[0] for found in map(self._read, dev, exchanges)))["macro_f1"]

        self.threshold = max(np.quantile(odds, 1 - np.array(SHARES)).tolist(), key=merit)
        self.notes["found"]["log_odds_threshold"] = round(self.threshold, 4)

    def _read(self, doc: Document, exchanges: dict[Question, Reply]) -> tuple[Prediction, list[Reply], int]:
        return super()._read(doc, {q: r if r.failure else self._decided(q, r) for q, r in exchanges.items()})

    def _decided(self, question: Question, reply: Reply) -> Reply:
        odds, best = _odds(reply)
        return replace(reply, text=question.choices[best if odds > self.threshold else 0])


def _odds(reply: Reply) -> tuple[float, int]:
    """Return the log-odds of any link against "none", and the likeliest link's place among the choices."""
    none, *links = json.loads(reply.text)
    return float(logsumexp(links) - none), 1 + int(np.argmax(links))
