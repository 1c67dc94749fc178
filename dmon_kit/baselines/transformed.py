"""TransforMED (Stylianou and Vlahavas 2021). The defaults are its published settings."""

from dmon_kit.baselines.baseline import Baseline
from dmon_kit.common.settings import BackboneSettings, Count, NonNegative, Rate, Values
from dmon_kit.training.trials import TrialSettings


class TransforMedSettings(BackboneSettings, TrialSettings):
    backbone: str = "allenai/scibert_scivocab_uncased"
    pico: str | None = None  # annotated copies of the texts, whose units are the PICO spans
    tag_std: Rate | None = None  # of the tags' embedding at the start; None: 1, which drowns out the words
    layers: Count = 4  # of the added encoder, and again of the decoder
    epochs: Count = 3
    batch_size: Count = 32  # pairs
    weight_decay: NonNegative = 0.0
    clip: Rate | None = 1.0


class TransforMedSystem(Baseline):
    name = "transformed"
    title = "TransforMED"
    settings_class = TransforMedSettings
    network_class = "transformed:TransforMed"
    files = ("backbone", "pico")

    @classmethod
    def title_of(cls, config: Values) -> str:
        return (cls.title if config["pico"] else f"{cls.title} without PICO") + cls.stand_ins(config)
