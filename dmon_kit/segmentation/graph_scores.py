"""Scores for a whole argument found in raw text, whose units may differ from the gold ones."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import replace

from dmon_kit.data.document import Document, Unit
from dmon_kit.data.metrics import f1, paired
from dmon_kit.data.words import find_words, unit_words


def score_graphs(
    gold: Iterable[Document], predicted: Iterable[Document], overlap: float = 1
) -> dict[str, float]:
    """Return the micro F1, in percent, of spans, components (with types), links and relations (with labels).

    A predicted unit stands for a gold one if they share at least `overlap` of the longer one's characters.
    """
    counts: Counter[tuple[str, str]] = Counter()
    for truth, guess in paired(gold, predicted):
        wanted, found = (
            _items(truth, list(range(len(truth.units)))),
            _items(guess, match(truth, guess, overlap)),
        )
        for name, items in wanted.items():
            counts.update({(name, "right"): len(items & found[name]), (name, "gold"): len(items)})
            counts.update({(name, "predicted"): len(found[name])})
    return {
        f"{name}_f1": float(f1(*(counts[name, side] for side in ("right", "gold", "predicted"))))
        for name in ("span", "component", "link", "relation")
    }


def on_words(doc: Document) -> Document:
    """Return `doc` with each unit covering whole words, so that a space or a glued sign is no mistake."""
    words = find_words(doc.text)
    spans = [(words[first][0], words[last - 1][1]) for first, last in unit_words(doc)]
    units = [Unit(a, b, doc.text[a:b], unit.label) for unit, (a, b) in zip(doc.units, spans, strict=True)]
    return replace(doc, units=units)


def match(gold: Document, predicted: Document, overlap: float) -> list[int]:
    """Return the gold unit that each predicted one stands for, or a negative number of its own."""
    free = dict(enumerate(gold.units))
    found = []
    for k, unit in enumerate(predicted.units):
        shares = {i: _shared(unit, other) for i, other in free.items()}
        best = max(shares, key=shares.__getitem__, default=None)
        if best is not None and shares[best] >= overlap:
            del free[best]
            found.append(best)
        else:
            found.append(-1 - k)
    return found


def _shared(a: Unit, b: Unit) -> float:
    return (min(a.end, b.end) - max(a.start, b.start)) / max(len(a.text), len(b.text))


def _items(doc: Document, names: list[int]) -> dict[str, set[Hashable]]:
    return {
        "span": set(names),
        "component": {(name, unit.label) for name, unit in zip(names, doc.units, strict=True)},
        "link": {(names[link.source], names[link.target]) for link in doc.links},
        "relation": {(names[link.source], names[link.target], link.label) for link in doc.links},
    }
