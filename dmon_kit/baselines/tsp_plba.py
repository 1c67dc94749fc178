"""TSP-PLBA (Morio et al. 2020)."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from dmon_kit.baselines.baseline import OnWordVectors, WordVectorSettings
from dmon_kit.common.settings import BERT, THRESHOLDS, Count, Flag, Rate, Values


class TspPlbaSettings(WordVectorSettings):
    """These are a third party's reading of the paper, whose own code is not public."""

    backbone: str = BERT  # its frozen layers stand in for ELMo's
    width: Annotated[int, Field(ge=4)] = 400  # of the Bi-LSTM over the words; the other widths follow it
    epochs: Count = 50
    batch_size: Count = 16
    learning_rate: Rate = 1.2e-3
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = None  # of a link's probability; None: one half
    threshold_on_dev: Flag = None  # choose it on dev, unless `threshold` is set


class TspPlbaSystem(OnWordVectors):
    name = "tsp-plba"
    title = "TSP-PLBA"
    settings_class = TspPlbaSettings
    network_class = "tsp_plba:TspPlba"
    decides_link_first = True

    @classmethod
    def replaced(cls, config: Values) -> list[str]:
        return [*super().replaced(config), "ELMo"]

    def thresholds(self) -> Sequence[float]:
        fixed = self.settings.threshold
        return THRESHOLDS if self.settings.threshold_on_dev and not fixed else [fixed or 0.5]
