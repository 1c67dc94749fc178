"""What the shipped model learns from: three public corpora, the sample, and `texts.jsonl`, in one scheme.

`texts.jsonl` has short everyday arguments, and texts that argue nothing, of which the corpora have none. A
language model wrote and labelled it for this project, so it is model-labelled.
"""

import random
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import dmon_kit as dk
from dmon_kit.data.document import Corpus, Document, Unit
from dmon_kit.data.sentences import SentenceSplitter

DEV = ("abstrct", "cdcp", "microtexts", "argument", "plain")
HELD_OUT = {4: "dev", 0: "test"}  # by the place of one of our own texts, in each eight
_CLAIMS = ("claim", "Claim", "MajorClaim", "policy")


def part(name: str, split: str) -> list[Document]:
    """Return a split of a named corpus, or of our own "argument" or "plain" texts, in the model's scheme."""
    if name in ("argument", "plain"):
        docs = [doc for doc in dk.read(Path(__file__).with_name("texts.jsonl")) if doc.id.startswith(name)]
        return [doc for k, doc in enumerate(docs, 1) if HELD_OUT.get(k % 8, "train") == split]
    docs = dk.load_corpus(name).splits[split]
    return [_in_one_scheme(_with_connectives(doc) if name == "sample" else doc) for doc in docs]


def mixture() -> Corpus:
    """Everyday texts are few, so each comes twice: as it is, and beside a sentence that argues nothing.

    Our own arguments come a third time, since only they show how a longer text opens and closes.
    """
    draw = random.Random(0)
    everyday = [doc for name in ("microtexts", "argument", "sample") for doc in part(name, "train")]
    plain = part("plain", "train")
    asides = [unit.text for doc in plain for unit in SentenceSplitter().predict(doc).units]
    train = [*part("abstrct", "train"), *part("cdcp", "train"), *everyday, *plain]
    train += [replace(doc, id=f"{doc.id}+again") for doc in part("argument", "train")]
    train += [_beside(doc, draw.choice(asides), first=draw.random() < 0.5) for doc in everyday]
    train += [
        Document(f"asides-{k}", " ".join(draw.sample(asides, 1 + k % 5))) for k in range(2 * len(plain))
    ]
    dev = [doc for name in DEV for doc in part(name, "dev")]
    return Corpus("ready", {"train": train, "dev": dev})


def _in_one_scheme(doc: Document) -> Document:
    """Types become claim and premise, and CDCP's one label becomes support.

    CDCP has types of content and not of role. There a claim is a policy, a unit that is only a target,
    or a value judgement without a link.
    """
    sources, targets = {link.source for link in doc.links}, {link.target for link in doc.links}

    def is_claim(i: int, unit: Unit) -> bool:
        of_cdcp = unit.label in ("value", "fact", "testimony", "reference")
        return unit.label in _CLAIMS or (
            of_cdcp and i not in sources and (i in targets or unit.label == "value")
        )

    units = [
        Unit(u.start, u.end, u.text, "claim" if is_claim(i, u) else "premise")
        for i, u in enumerate(doc.units)
    ]
    links = [replace(link, label=link.label.replace("related", "support")) for link in doc.links]
    return Document(doc.id, doc.text, units, links)


def _with_connectives(doc: Document) -> Document:
    """The sample's units leave out connectives and full stops, which those of the corpora include."""
    units = []
    for sentence in SentenceSplitter().predict(doc).units:
        inside = [unit for unit in doc.units if sentence.start <= unit.start < sentence.end]
        cuts = [sentence.start, *(doc.text.index(" ", unit.end) for unit in inside[:-1]), sentence.end]
        for unit, (start, end) in zip(inside, pairwise(cuts), strict=False):
            start += doc.text[start] == " "
            units.append(Unit(start, end, doc.text[start:end], unit.label))
    return replace(doc, units=units)


def _beside(doc: Document, aside: str, *, first: bool) -> Document:
    shift = (len(aside) + 1) * first
    units = [replace(unit, start=unit.start + shift, end=unit.end + shift) for unit in doc.units]
    return Document(
        f"{doc.id}+aside", f"{aside} {doc.text}" if first else f"{doc.text} {aside}", units, doc.links
    )
