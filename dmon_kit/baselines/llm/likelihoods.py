"""A local language model whose labels' likelihoods are weighed against a threshold chosen on dev.

A small model seldom makes a link its likeliest answer, but may still rank the linked pairs higher.
"""

import json
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from dmon_kit.baselines.llm.prompts import Question
from dmon_kit.baselines.llm.replies import Reply
from dmon_kit.common.errors import InputError

SHARES = (0, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5)  # of dev's pairs that a threshold links


def thresholds(dev: Iterable[Reply]) -> list[float]:
    """Return the thresholds on the log-odds that are worth trying."""
    odds = [_odds(reply)[0] for reply in dev if not reply.failure]
    if not odds:
        raise InputError("The model scored no pair of dev, so no threshold can be chosen. Add documents.")
    return np.quantile(odds, 1 - np.array(SHARES)).tolist()


def decided(question: Question, reply: Reply, threshold: float) -> Reply:
    """Return `reply` with a label in place of the likelihoods."""
    odds, best = _odds(reply)
    return replace(reply, text=question.choices[best if odds > threshold else 0])


def _odds(reply: Reply) -> tuple[float, int]:
    """Return the log-odds of any link against "none", and the likeliest link's place among the choices."""
    none, *links = json.loads(reply.text)
    return float(np.logaddexp.reduce(links) - none), 1 + int(np.argmax(links))
