"""The parameters of the explorer's notebook."""

from dmon_kit.experiments.study import Study


class Visit(Study):
    corpus: str = "sample"
    record: str | None = None  # the path of a run record or a saved model, in place of training
