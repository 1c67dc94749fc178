"""AMPERE++ (Hua and Wang 2022). The defaults are its published settings."""

from typing import Annotated, Literal

from pydantic import Field

from dmon_kit.baselines.baseline import Baseline
from dmon_kit.common.settings import BackboneSettings, Count, NonNegative, Rate, Share
from dmon_kit.training.trials import TrialSettings


class AmpereSettings(BackboneSettings, TrialSettings):
    backbone: str = "FacebookAI/roberta-base"
    max_tokens: Annotated[int, Field(ge=8)] = 502  # 480 of text, 21 markers and the closing one
    reach: Count = 20  # segments read on each side of a target
    segment_vector: Literal["marker", "mean"] = "marker"  # MiniLM gives all markers of a text the same state
    epochs: Count = 5
    batch_size: Count = 16  # sequences
    learning_rate: Rate = 1e-5
    warmup: Share = 0.3  # about the published 500 steps
    weight_decay: NonNegative = 0.0


class AmpereSystem(Baseline):
    name = "ampere"
    title = "AMPERE++"
    settings_class = AmpereSettings
    network_class = "ampere:Ampere"
