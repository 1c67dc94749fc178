"""BERT-Trans (Bao et al. 2021). The defaults are its published settings."""

from typing import Annotated

from pydantic import Field

from dmon_kit.baselines.baseline import Baseline
from dmon_kit.common.settings import BERT, BackboneSettings, Count, NonNegative, Rate, Share
from dmon_kit.training.trials import TrialSettings


class BertTransSettings(BackboneSettings, TrialSettings):
    backbone: str = BERT
    max_tokens: Annotated[int, Field(ge=8)] = 512
    width: Count = 256  # of the parser's LSTMs and embeddings
    epochs: Count = 50
    patience: Count | None = 10
    batch_size: Count = 16
    learning_rate: Rate = 1e-3
    backbone_learning_rate: Rate | None = 1e-5
    warmup: Share = 0.05
    weight_decay: NonNegative = 1e-5


class BertTransSystem(Baseline):
    name = "bert-trans"
    title = "BERT-Trans"
    settings_class = BertTransSettings
    network_class = "bert_trans:BertTrans"
    decides_link_first = True
