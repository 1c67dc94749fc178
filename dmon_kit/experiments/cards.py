"""The model card that goes into a trained model's folder."""

from dmon_kit.data.corpora import NAMES, describe
from dmon_kit.experiments.labels import label
from dmon_kit.experiments.records import Summary

LICENCES = {
    "sample": "MIT",
    "abstrct": "CC BY-NC-SA 4.0",
    "microtexts": "CC BY-NC-SA 4.0",
    "cdcp": "the Open Database License",
    "scidtb": "none stated, so ask its authors",
    "essays": "for research alone, without redistribution",
}


def model_card(record: Summary) -> str:
    """Say what was trained on what, how it scored, and whose terms its weights inherit."""
    config, corpus = record.config, record.config["corpus"]
    named = corpus in NAMES and describe(corpus, config["protocol"]).fingerprint == record.data
    terms = [f"the corpus `{corpus}` ({LICENCES[corpus] if named else 'see its own licence'})"]
    terms += [f"`{config[name]}`" for name in ("backbone", "glove") if config.get(name)]
    if config.get("start"):
        terms.append(
            f"the model that it started from, `{config['start']}` (the kit's own is under CC BY-NC-SA 4.0)"
        )
    scores = "".join(f"| `{split}` | {each['macro_f1']:.1f} |\n" for split, each in record.metrics.items())
    return (
        f"# `{label(record)}`\n\nThis is run `{record.id}` of dmon_kit, trained on `{corpus}` with the "
        f"`{record.profile}` profile and seed {config['seed']}. `dmon_kit.load(folder)` opens it.\n\n"
        f"| Split | Macro-F1 |\n|---|--:|\n{scores}\n"
        f"The weights inherit the terms of {', and of '.join(terms)}.\n"
    )
