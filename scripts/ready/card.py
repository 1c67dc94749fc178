"""Measure the shipped model on held-out documents, and write the tables of docs/model-card.md."""

import re
from dataclasses import replace
from itertools import chain
from pathlib import Path

import pandas as pd
from build import OVERLAP, RESULTS, outcomes
from data import part

import dmon_kit as dk
from dmon_kit.data.document import Corpus, Document, Link
from dmon_kit.data.sentences import SentenceSplitter
from dmon_kit.dmon.layout import passages
from dmon_kit.segmentation.scores import score_graphs

CARD = Path(__file__).parents[2] / "docs/model-card.md"
TESTS = {
    "Microtexts": ("microtexts", "test"),
    "AbstRCT, neoplasm": ("abstrct", "neoplasm"),
    "AbstRCT, glaucoma": ("abstrct", "glaucoma"),
    "CDCP": ("cdcp", "test"),
    "Essays": ("essays", "test"),
}


def floor(doc: Document) -> Document:
    """Every sentence is a premise that supports the first of its paragraph, which is a claim."""
    doc = SentenceSplitter().predict(doc)
    paragraphs = passages(doc)[:, 1].tolist()
    firsts = list(map(paragraphs.index, paragraphs))
    units = [
        replace(unit, label="claim" if firsts[i] == i else "premise") for i, unit in enumerate(doc.units)
    ]
    return replace(doc, units=units, links=[Link(i, j, "support") for i, j in enumerate(firsts) if i != j])


def scores(gold: dict[str, list[Document]], mined: dict[str, list[Document]]) -> pd.DataFrame:
    rows = []
    for name, docs in gold.items():
        ours, plain = (score_graphs(docs, found, OVERLAP) for found in (mined[name], map(floor, docs)))
        cells = {key.removesuffix("_f1").title(): f"{ours[key]:.1f} ({plain[key]:.1f})" for key in ours}
        rows.append({"Test set": name, "Documents": len(docs)} | cells)
    return pd.DataFrame(rows)


def calibration(gold: dict[str, list[Document]], mined: dict[str, list[Document]]) -> pd.DataFrame:
    groups = {"the three corpora": [name for name in gold if name != "Essays"], "Essays": ["Essays"]}
    columns = {}
    for group, names in groups.items():
        found = outcomes(*([*chain(*map(side.__getitem__, names))] for side in (gold, mined)))
        for kind, rows in found.items():
            bands = pd.DataFrame(rows).groupby(
                pd.cut(rows[:, 0], [0, 0.2, 0.4, 0.6, 0.8, 1]), observed=False
            )[1]
            cells = [f"{band.mean():.0%} of {len(band):,}" if len(band) else "" for _, band in bands]
            columns[f"{kind.title()}, {group}"] = cells
    return pd.DataFrame({"Confidence": [f"{k / 5:g} to {(k + 1) / 5:g}" for k in range(5)]} | columns)


def without_argument() -> pd.DataFrame:
    rows = []
    for name, title in {"plain": "Argue nothing", "argument": "Argue something"}.items():
        docs = dk.mine(part(name, "test"))
        found = {
            "Get a unit": sum(bool(d.units) for d in docs),
            "Get a link": sum(bool(d.links) for d in docs),
        }
        rows.append({"Held-out texts that": title, "Number": len(docs)} | found)
    return pd.DataFrame(rows)


def training_on() -> pd.DataFrame:
    """Link gold units after training on a few essays, with eight more for dev."""
    essays, rows = dk.load_corpus("essays").splits, []
    for size in (20, 50):
        few = Corpus(f"essays-{size}", essays | {"train": essays["train"][:size], "dev": essays["dev"][:8]})
        study = dk.Study(profile="cpu", corpus=few, results=RESULTS)
        for title, start in {"The plain backbone": None, "The shipped model": "ready"}.items():
            found = study.sweep("dmon-plus", start=start, threshold=None, precision="fp32")
            test = found[found.split == "test"]
            names = {"link_f1": "Link F1", "macro_f1": "Macro-F1", "type_f1": "Type F1"}
            cells = {name: f"{test[key].mean():.1f} ± {test[key].std():.1f}" for key, name in names.items()}
            rows.append({"Essays": size, "Starting from": title} | cells)
    return pd.DataFrame(rows)


if __name__ == "__main__":
    gold = {name: part(*where) for name, where in TESTS.items()}
    mined = {name: dk.mine(docs) for name, docs in gold.items()}
    whole = "AbstRCT, glaucoma, across paragraphs"
    glaucoma = gold["AbstRCT, glaucoma"]
    across = scores({whole: glaucoma}, {whole: dk.mine(glaucoma, across_paragraphs=True)})
    both = pd.concat([scores(gold, mined), across]).sort_values("Test set")
    tables = {"scores": both, "calibration": calibration(gold, mined)}
    tables |= {"without argument": without_argument(), "training on": training_on()}
    text = CARD.read_text("utf-8")
    for name, table in tables.items():
        text = re.sub(rf"(<!-- {name} -->\n\n)(\|.*\n)*", rf"\g<1>{table.to_markdown(index=False)}\n", text)
    CARD.write_text(text, "utf-8")
