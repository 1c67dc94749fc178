"""TSP-PLBA (Morio et al. 2020)."""

from typing import Annotated

from pydantic import Field

from dmon_kit.baselines.baseline import OnWordVectors, WordVectorSettings
from dmon_kit.common.settings import BERT, Count, Rate, Values


class TspPlbaSettings(WordVectorSettings):
    """These are a third party's reading of the paper, whose own code is not public."""

    backbone: str = BERT  # its frozen layers stand in for ELMo's
    width: Annotated[int, Field(ge=4)] = 400  # of the Bi-LSTM over the words; the other widths follow it
    epochs: Count = 50
    batch_size: Count = 16
    learning_rate: Rate = 1.2e-3
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = None  # of a link's chance; None: one half


class TspPlbaSystem(OnWordVectors):
    name = "tsp-plba"
    title = "TSP-PLBA"
    settings_class = TspPlbaSettings
    network_class = "tsp_plba:TspPlba"

    @classmethod
    def replaced(cls, config: Values) -> list[str]:
        return [*super().replaced(config), "ELMo"]
