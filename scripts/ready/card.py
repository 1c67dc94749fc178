"""Measure the shipped model on held-out documents, and write the tables of docs/model-card.md."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path

import networkx as nx
import pandas as pd
from build import OVERLAP, outcomes
from data import ARGUING, KEPT_OUT, parts

import dmon_kit as dk
from dmon_kit.data.document import Document, Link
from dmon_kit.data.sentences import SentenceSplitter
from dmon_kit.dmon.layout import passages
from dmon_kit.segmentation.scores import match, score_graphs

CARD = Path(__file__).parents[2] / "docs/model-card.md"
SPEECHES = "Speeches, model-labelled"
TESTS = {
    "AbstRCT, glaucoma": (["abstrct"], "glaucoma"),
    "AbstRCT, neoplasm": (["abstrct"], "neoplasm"),
    "CDCP": (["cdcp"], "test"),
    "Microtexts": (["microtexts"], "test"),
    "Essays": (["essays"], "test"),
    SPEECHES: ([KEPT_OUT], "test"),
}
TARGETS = {"AbstRCT, glaucoma": "45", "AbstRCT, neoplasm": "50", "CDCP": "32", "Essays": "48"}


def floor(doc: Document, whole: bool = False) -> Document:
    """Every sentence is a premise that supports a claim: its paragraph's first, or the `whole` text's."""
    doc = SentenceSplitter().predict(doc)
    paragraphs = [0] * len(doc.units) if whole else passages(doc)[:, 1].tolist()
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
    known = [name for name in gold if name not in ("Essays", SPEECHES)]
    groups = {"the three corpora": known, "Essays": ["Essays"]}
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


def beside_stances(essay: Document, mined: Document) -> tuple[Document, int, int]:
    """Return `mined` without the links that Essays never records: from any claim to a major claim.

    Also return how many of the essay's claims reach a major claim, and how many claims it has.
    """
    kinds = [essay.units[i].label if i >= 0 else None for i in match(essay, mined, OVERLAP)]
    graph = mined.to_networkx()
    reach = sum(
        any(kinds[j] == "MajorClaim" for j in nx.descendants(graph, i))
        for i, kind in enumerate(kinds)
        if kind == "Claim"
    )
    unrecorded = {("Claim", "MajorClaim"), ("MajorClaim", "MajorClaim")}
    links = [link for link in mined.links if (kinds[link.source], kinds[link.target]) not in unrecorded]
    return replace(mined, links=links), reach, sum(unit.label == "Claim" for unit in essay.units)


def targets(gold: dict[str, list[Document]], mined: dict[str, list[Document]]) -> pd.DataFrame:
    def link_f1(name: str, found: Iterable[Document] = ()) -> float:
        return score_graphs(gold[name], found or mined[name], OVERLAP)["link_f1"]

    essays = dk.load_corpus("essays").splits["test"]
    recorded, reach, claims = zip(*map(beside_stances, essays, mined["Essays"]), strict=True)
    apart = dk.mine(gold["Essays"], across_paragraphs=False)
    best_floor = max(
        link_f1(SPEECHES, [floor(doc, whole) for doc in gold[SPEECHES]]) for whole in (False, True)
    )
    rows = [(f"Link F1, {name}", f"{link_f1(name):.1f}", target) for name, target in TARGETS.items()]
    rows += [
        ("The same, without the links that Essays never records", f"{link_f1('Essays', recorded):.1f}", ""),
        ("The same, with `across_paragraphs=False`", f"{link_f1('Essays', apart):.1f}", ""),
        ("Essays' claims that reach a major claim", f"{sum(reach) / sum(claims):.0%}", "60%"),
        ("Link F1 on speeches, over the floor's", f"{link_f1(SPEECHES) / best_floor:.1f} times", "1.5 times"),
    ]
    return pd.DataFrame(rows, columns=["From raw text", "Reached", "Target"])


def without_argument() -> pd.DataFrame:
    rows = []
    for title, names in {"Argue nothing": ["plain"], "Argue something": ARGUING}.items():
        docs = dk.mine(parts(names, "test"))
        found = {
            "Get a unit": sum(bool(d.units) for d in docs),
            "Get a link": sum(bool(d.links) for d in docs),
        }
        rows.append({"Held-out texts that": title, "Number": len(docs)} | found)
    return pd.DataFrame(rows)


if __name__ == "__main__":
    gold = {name: parts(*where) for name, where in TESTS.items()}
    mined = {name: dk.mine(docs) for name, docs in gold.items()}
    tables = {"targets": targets(gold, mined), "scores": scores(gold, mined)}
    tables |= {"calibration": calibration(gold, mined), "without argument": without_argument()}
    text = CARD.read_text("utf-8")
    for name, table in tables.items():
        text = re.sub(
            rf"(<!-- {name} -->\n\n)(\|.*\n)*",
            rf"\g<1>{table.to_markdown(index=False, disable_numparse=True)}\n",
            text,
        )
    CARD.write_text(text, "utf-8")
