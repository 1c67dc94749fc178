"""BERT-Trans (Bao et al. 2021): a parser that moves units from a buffer over a stack, linking the top two."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dmon_kit.baselines.baseline import Baseline
from dmon_kit.baselines.networks import BatchNorm, BiLSTM, Example, Network, as_tokens, word_pieces
from dmon_kit.data.document import Document
from dmon_kit.dmon.unit_types import type_loss
from dmon_kit.segmentation.layers import LSTM
from dmon_kit.training.backbone.tokens import Tokens

UP, DOWN, NO_LINK, START = range(4)  # up: the unit under the top links to it; down: the top links to that one
PLACES, DISTANCES, DROPOUT = 12, 100, 0.5


class State(NamedTuple):
    """The buffer holds the units from `waiting` to `n`."""

    n: int
    stack: tuple[int, ...] = (0, 1)
    waiting: int = 2
    delayed: frozenset[int] = frozenset()  # units that have a target, and wait for sources of their own

    def cell(self, action: int) -> tuple[int, int]:
        """Return the source and the target of the link that `UP` or `DOWN` records."""
        a, b = self.stack[-2:]
        return (a, b) if action == UP else (b, a)

    def after(self, action: int) -> "State":
        (*below, a, b), more = self.stack, self.waiting < self.n
        if more and (action == DOWN or (action == NO_LINK and a not in self.delayed)):
            stack = (*below, a, b, self.waiting)
        elif action == DOWN:
            stack = (*below, a)
        else:
            stack = (*below, b) if below or not more else (b, self.waiting)
        delayed = self.delayed | {b} if action == DOWN else self.delayed
        return State(self.n, stack, self.waiting + (stack[-1] == self.waiting), delayed)


def parse(n: int, choose: Callable[[State], int]) -> Iterator[tuple[State, int]]:
    """Yield each state of a document of n units, with the action that `choose` takes there."""
    state = State(n)
    while n > 1 and len(state.stack) > 1:
        yield state, (action := choose(state))
        state = state.after(action)


def gold_steps(links: Tensor) -> list[tuple[State, int]]:
    """Read the actions off the gold links (n, n). They cannot build every graph."""
    linked = links.cpu().numpy() > 0
    return list(parse(len(links), lambda at: next((k for k in (UP, DOWN) if linked[at.cell(k)]), NO_LINK)))


class Marked(NamedTuple):
    windows: list[Tokens]
    sizes: list[int]  # each unit's tokens, with its two markers
    words: list[list[int]]  # each unit's word pieces, as rows of the vocabulary


def _mlp(inputs: int, width: int, outputs: int) -> nn.Sequential:
    def hidden(a: int, b: int) -> list[nn.Module]:
        return [nn.Linear(a, b), BatchNorm(b), nn.LeakyReLU(), nn.Dropout(DROPOUT)]

    return nn.Sequential(*hidden(inputs, 2 * width), *hidden(2 * width, width), nn.Linear(width, outputs))


class BertTrans(Network):
    learns_types = True

    def __init__(self, system: Baseline, train: Sequence[Document]) -> None:
        super().__init__(system, train)
        self.backbone = self.load_backbone()
        self.vocabulary = self.rows_of(piece for doc in train for unit in self._pieces(doc) for piece in unit)
        w, d = self.settings.width, 2 * self.backbone.width + 3 * PLACES
        self.counts = nn.Linear(len(self.vocabulary), self.backbone.width)
        self.stack, self.buffer = BiLSTM(d, w), BiLSTM(d, w)
        self.distance, self.action, self.history = nn.Embedding(DISTANCES, w), nn.Embedding(4, w), LSTM(w, w)
        self.decide = _mlp(8 * w, w, 3)
        self.label = _mlp(8 * w, w, len(system.labels) - 1)  # the original's links have none
        self.types = _mlp(d, w, len(system.types)) if system.types else None

    def prepare(self, docs: Sequence[Document]) -> list[Marked]:
        """The tokeniser's own markers enclose each unit. A text too long for one window gets several."""
        opening, closing = self.backbone.tokenizer.cls_token_id, self.backbone.tokenizer.sep_token_id
        prepared = []
        for units in map(self._pieces, docs):
            windows: list[list[int]] = [[]]
            for unit in units:
                if len(windows[-1]) + len(unit) + 4 > self.backbone.limit:
                    windows.append([])
                windows[-1] += [opening, *unit, closing]
            tokens = [as_tokens([opening, *window, closing]) for window in windows]
            self.backbone.precompute(tokens)
            known = [[self.vocabulary[k] for k in unit if k in self.vocabulary] for unit in units]
            prepared.append(Marked(tokens, [len(unit) + 2 for unit in units], known))
        return prepared

    def units(self, doc: Marked) -> Tensor:
        """Return each unit's vector (n, d): its mean token, its word counts, and its place."""
        states = torch.cat([window[1:-1] for window in self.backbone(doc.windows)])
        means = torch.stack([unit.mean(0) for unit in states.split(doc.sizes)])
        size, i = len(self.vocabulary), torch.arange(len(means), device=self.device)
        counts = torch.stack([self.tensor(unit).long().bincount(minlength=size) for unit in doc.words])
        words = F.dropout(self.counts(counts.float()).sigmoid(), DROPOUT, self.training)
        places = F.one_hot(torch.stack([i, i.flip(0), 0 * i], 1) % PLACES, PLACES)  # the third: its paragraph
        return torch.cat([means, words, places.flatten(1)], -1)

    def buffer_states(self, units: Tensor) -> Tensor:
        """Return (2n, 2 x width): a buffer's first state where it starts at each unit, or holds it alone."""
        n, w = len(units), self.settings.width
        alone, (whole,) = torch.cat(self.buffer(units, [1] * n)), self.buffer(units, [n])
        return torch.cat([torch.cat([alone[:, :w], whole[:, w:]], -1), alone])

    def features(self, units: Tensor, buffers: Tensor, states: Sequence[State], past: Tensor) -> Tensor:
        """Return (states, 8 x width): the top two of the stack, the buffer, their distance and the past."""
        stacks = self.stack(units[[i for at in states for i in at.stack]], [len(at.stack) for at in states])
        tops, n = torch.stack([stack[-2:].flatten() for stack in stacks]), len(units)
        # The unit after the stack's top, read alone, stands for an empty buffer.
        fronts = [at.waiting if at.waiting < n else n + min(at.stack[-1] + 1, n - 1) for at in states]
        apart = self.tensor([min(at.stack[-1] - at.stack[-2], DISTANCES - 1) for at in states])
        return torch.cat([tops, buffers[fronts], self.distance(apart), past], -1)

    def loss(self, batch: list[Example]) -> Tensor:
        units, parts, actions, labels = [self.units(example.inputs) for example in batch], [], [], []
        for vectors, (_, links, _) in zip(units, batch, strict=True):
            steps = gold_steps(links)
            states, taken = zip(*steps, strict=True)
            past, _ = self.history(self.action(self.tensor([START, *taken[:-1]])))
            parts.append(self.features(vectors, self.buffer_states(vectors), states, past))
            actions += [action for _, action in steps]
            labels += [links[state.cell(action)] - 1 for state, action in steps if action != NO_LINK]
        features, gold = torch.cat(parts), self.tensor(actions)
        loss = F.cross_entropy(self.decide(features), gold)
        if labels:
            loss = loss + F.cross_entropy(self.label(features[gold != NO_LINK]), torch.stack(labels))
        if self.types:
            loss = loss + type_loss(self.types(torch.cat(units)), torch.cat([one.types for one in batch]))
        return loss

    def probabilities(self, inputs: Marked) -> tuple[Tensor, Tensor | None]:
        """Parse greedily. A recorded link's probability is that of its action against "no link"."""
        units, p = self.units(inputs), self.unlinked(len(inputs.sizes))
        buffers, action, memory = self.buffer_states(units), START, None

        def choose(state: State) -> int:
            nonlocal action, memory
            past, memory = self.history(self.action(self.tensor([action])), memory)
            features = self.features(units, buffers, [state], past)
            logits = self.decide(features)[0]
            if (action := int(logits.argmax())) != NO_LINK:
                none, linked = logits[[NO_LINK, action]].softmax(0)
                p[state.cell(action)] = torch.cat([none[None], linked * self.label(features)[0].softmax(0)])
            return action

        list(parse(len(units), choose))
        return p, self.types(units).softmax(-1) if self.types else None

    def optimizer(self) -> torch.optim.Optimizer:
        """The word counts learn at the backbone's rate, and only the rest decays."""
        slow = [*self.backbone.parameters(), *self.counts.parameters()]
        own, rate = set(map(id, slow)), self.settings.learning_rate
        rest = [p for p in self.parameters() if id(p) not in own]
        groups = [
            {"params": slow, "peak": self.settings.backbone_learning_rate or rate, "weight_decay": 0.0},
            {"params": rest, "peak": rate, "weight_decay": self.settings.weight_decay},
        ]
        return torch.optim.AdamW(groups, fused=True)

    def _pieces(self, doc: Document) -> list[list[int]]:
        return word_pieces(self.backbone, [unit.text for unit in doc.units], self.backbone.limit - 4)
