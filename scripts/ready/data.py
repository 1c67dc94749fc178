"""What the shipped model learns from: four public corpora, the sample, and `texts.jsonl`, in one scheme.

`texts.jsonl` has everyday arguments of several kinds, and texts that argue nothing, of which the corpora have
none. A language model wrote and labelled it for this project, so it is model-labelled.
"""

import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import dmon_kit as dk
from dmon_kit.data.document import ROOT, Corpus, Document, Link, Unit
from dmon_kit.data.sentences import SentenceSplitter
from dmon_kit.ready.prose import Prose

CORPORA = ("abstrct", "cdcp", "microtexts", "scidtb")
# The kinds of our own texts:
ARGUING = ("short", "argument", "opinion", "essay", "review", "forum", "email", "legal", "abstract")
KEPT_OUT = "speech"  # all of this kind is for the test
DEV = (*CORPORA, *ARGUING, "plain")
HELD_OUT = {4: "dev", 0: "test"}  # by the place of one of our own texts among its kind, in each eight
_CLAIMS = ("claim", "Claim", "MajorClaim", "policy")


def part(name: str, split: str) -> list[Document]:
    """Return a split of a named corpus, or of one kind of our own texts, in the model's scheme."""
    if name in (*ARGUING, KEPT_OUT, "plain"):
        docs = dk.read(Path(__file__).with_name("texts.jsonl"))
        own = enumerate((doc for doc in docs if doc.id.startswith(f"{name}-")), 1)
        return [
            doc for k, doc in own if split == ("test" if name == KEPT_OUT else HELD_OUT.get(k % 8, "train"))
        ]
    docs = dk.load_corpus(name).splits[split]
    if name == "scidtb":  # some abstracts were annotated several times, and one annotation is enough
        once = {doc.id.partition("_")[0]: doc for doc in docs}.values()
        return [doc for doc in map(_proposal_and_results, once) if doc.links]
    return [_in_one_scheme(_with_connectives(doc) if name == "sample" else doc) for doc in docs]


def parts(names: Sequence[str], split: str) -> list[Document]:
    return [doc for name in names for doc in part(name, split)]


def for_segmenter() -> Corpus:
    """Short arguments come twice: as they are, and beside a sentence that argues nothing."""
    draw, plain = random.Random(0), part("plain", "train")
    asides = [doc.text[start:end] for doc in plain for start, end in Prose(doc.text).sentences()]
    train = [*parts((*CORPORA, "sample", *ARGUING), "train"), *plain]
    short = parts(("microtexts", "argument", "sample"), "train")
    train += [_beside(doc, draw.choice(asides), first=draw.random() < 0.5) for doc in short]
    train += [Document(f"asides-{k}", " ".join(draw.sample(asides, 1 + k % 5))) for k in range(len(plain))]
    splits = {"train": train, "dev": parts(DEV, "dev")}
    return Corpus("ready", {split: list(map(_as_prose, docs)) for split, docs in splits.items()})


def for_linker() -> Corpus:
    """Our own texts come with a segmenter's mistakes, and half of them once more in one paragraph.

    The corpora's documents have one paragraph, so some are cut into several where a writer would cut them.
    """
    draw = random.Random(0)
    train = parts(("microtexts", "sample"), "train")
    for name, places in {"abstrct": _sections, "scidtb": _sections, "cdcp": _new_points}.items():
        train += [_cut(doc, places(doc)) if draw.random() < 0.4 else doc for doc in part(name, "train")]
    own = parts(ARGUING, "train")
    train += [_with_strays(doc, draw) for doc in own]
    train += [replace(_as_prose(doc), id=f"{doc.id}+flat") for doc in own if draw.random() < 0.5]
    splits = {"train": train, "dev": parts(DEV, "dev")}
    return Corpus(
        "ready", {split: [_excerpt(doc) for doc in docs if doc.units] for split, docs in splits.items()}
    )


def _with_text(doc: Document, text: str) -> Document:
    """Return `doc` with another text of the same length."""
    return replace(
        doc, text=text, units=[replace(unit, text=text[unit.start : unit.end]) for unit in doc.units]
    )


def _as_prose(doc: Document) -> Document:
    return _with_text(doc, Prose(doc.text).text)


def _excerpt(doc: Document) -> Document:
    return replace(Prose(doc.text).excerpt(doc, range(len(doc.units))), links=doc.links)


def _sections(abstract: Document) -> set[int]:
    """Return where the results and the conclusions begin: at each change of type."""
    units = abstract.units
    return {unit.start for i, unit in enumerate(units) if not i or unit.label != units[i - 1].label}


def _new_points(comment: Document) -> set[int]:
    """Return where a linked group of units begins that nothing earlier is linked with."""
    spans = [sorted((link.source, link.target)) for link in comment.links]
    return {comment.units[i].start for i, _ in spans if not any(a < i <= b for a, b in spans)}


def _cut(doc: Document, places: set[int]) -> Document:
    """Begin a new line at those `places` at which a sentence begins."""
    text = list(doc.text)
    for start, _ in Prose(doc.text).sentences():
        if start in places and start and text[start - 1] == " ":
            text[start - 1] = "\n"
    return _with_text(doc, "".join(text))


def _with_strays(doc: Document, draw: random.Random) -> Document:
    """Make units without a type or a link of a fifth of the sentences that argue nothing."""
    strays = [
        Unit(start, end, doc.text[start:end])
        for start, end in Prose(doc.text).sentences()
        if not any(unit.start < end and start < unit.end for unit in doc.units) and draw.random() < 0.2
    ]
    units = sorted([*doc.units, *strays], key=lambda unit: unit.start)
    at = [units.index(unit) for unit in doc.units]
    links = [replace(link, source=at[link.source], target=at[link.target]) for link in doc.links]
    return Document(doc.id, doc.text, units, links)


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


def _proposal_and_results(tree: Document) -> Document:
    """The sentence at the root of a discourse tree is a claim, and those that evaluate it support it."""
    sentences: list[list[int]] = [[]]
    for i, unit in enumerate(tree.units[1:], 1):
        sentences[-1].append(i)
        if unit.attributes.get("ends_sentence") and i + 1 < len(tree.units):
            sentences.append([])
    roles = {ROOT: "claim", "evaluation": "premise"}
    text, units = tree.text[tree.units[1].start :], []
    for inside in sentences:
        outward = {link.label for link in tree.links if link.source in inside and link.target not in inside}
        start, end = (
            at - tree.units[1].start for at in (tree.units[inside[0]].start, tree.units[inside[-1]].end)
        )
        if role := next((role for label, role in roles.items() if label in outward), None):
            units.append(Unit(start, end, text[start:end], role))
    claims = [i for i, unit in enumerate(units) if unit.label == "claim"]
    links = [Link(i, j, "support") for j in claims[:1] for i in range(len(units)) if i not in claims]
    return Document(tree.id, text, units, links)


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
