"""DMON without its towers: three systems that classify each cell alone, and differ in their encoder."""

from typing import ClassVar

from dmon_kit.common.settings import Values
from dmon_kit.dmon.system import Dmon


class PairClassifier(Dmon):
    name = "pair-classifier"
    title = "Pair classifier ({encoder} encoder)"
    defining: ClassVar[Values] = {"towers": "none"}


class ContextClassifier(Dmon):
    name = "context-classifier"
    title = "Context-window classifier"
    in_title = ()
    defining: ClassVar[Values] = {"encoder": "context", "towers": "none", "window": None}


class BiaffineScorer(Dmon):
    name = "biaffine"
    title = "Biaffine scorer"
    in_title = ()
    defining: ClassVar[Values] = {"encoder": "biaffine", "towers": "none", "window": None}
