"""RESARG and RESATTARG (Galassi, Lippi and Torroni 2018 and 2021), with their published settings."""

from dmon_kit.baselines.baseline import OnWordVectors, WordVectorSettings
from dmon_kit.common.settings import Count, Rate


class ResArgSettings(WordVectorSettings):
    epochs: Count = 1000
    patience: Count | None = 100
    batch_size: Count = 8  # documents, which hold about the published 500 pairs
    learning_rate: Rate = 5e-3


class ResArgSystem(OnWordVectors):
    name = "resarg"
    title = "RESARG"
    settings_class = ResArgSettings
    network_class = "resarg:ResArg"


class ResAttArgSystem(ResArgSystem):
    name = "resattarg"
    title = "RESATTARG"
    network_class = "resarg:ResAttArg"
