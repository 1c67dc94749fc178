"""Published results for unit segmentation on the test split of the Essays corpus, in percent."""

from dmon_kit.segmentation.settings import Architecture, Embedding

CORPUS = "essays"

# Spliethöver, Klaff and Heuer 2019, Table 1: weighted F1 of one run, printed there as 0.86 and so on.
TABLE_1: dict[Architecture, dict[Embedding, int]] = {
    "baseline": {"glove": 86, "bert": 83, "flair": 87},
    "baseline+input": {"glove": 85, "bert": 68, "flair": 67},
    "baseline+error": {"glove": 67, "bert": 68, "flair": 67},
    "bilstm": {"glove": 86, "bert": 86, "flair": 86},
    "bilstm+input": {"glove": 84, "bert": 83, "flair": 81},
}

MACRO_F1 = {
    "CRF (Stab and Gurevych 2017)": 86.7,
    "Bi-LSTMs with features (Ajjour et al. 2017)": 88.54,
    "People (Stab and Gurevych 2017)": 88.6,
}
