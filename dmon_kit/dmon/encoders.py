"""Three ways to fill the relationship tensor (section 3.1): from pairs, from units, or from the text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor, nn

from dmon_kit.common.errors import InputError
from dmon_kit.data.document import Document
from dmon_kit.dmon.layout import NumberEmbedding, passages
from dmon_kit.dmon.settings import RelationSettings
from dmon_kit.training.backbone import Backbone
from dmon_kit.training.backbone.tokens import Text, Tokens, in_windows, tokenize
from dmon_kit.training.kernels import Dropout, LayerNorm, Linear


@dataclass
class Prepared:
    """A document, tokenised once for all epochs."""

    n: int
    sequences: list[Tokens]  # all that the backbone reads: pairs row by row, units, or windows
    texts: list[Text] = field(default_factory=list)  # for encoders that pool units from running text
    spans: list[slice] = field(default_factory=list)  # each unit's tokens there
    places: Tensor = field(default_factory=Tensor)  # (n, 2): each unit's sentence and paragraph


class Crop(NamedTuple):
    """The cells of one document that a step looks at."""

    doc: Prepared
    rows: Tensor  # (m, m)
    cols: Tensor  # (m, m)


Batch = Sequence[Crop]
Chosen = Sequence[tuple[Prepared, list[int]]]  # for each document, the units that its crop holds


class Encoder(nn.Module):
    """Subclasses say how to `prepare` a document and how to compute the `cells` of its crops."""

    reads = "unit"  # or "pair" or "document": a profile trains a subclass as it trains that encoder

    def __init__(self, backbone: Backbone, settings: RelationSettings) -> None:
        super().__init__()
        self.backbone = backbone
        self.width = settings.width or backbone.width
        numbers = 4 if settings.position == "absolute" else 1  # i - j, or also i, j and n
        self.position = NumberEmbedding(numbers, 24, self.width) if settings.position else None

    def prepare(self, doc: Document) -> Prepared:
        raise NotImplementedError

    def cells(self, batch: Batch) -> list[Tensor]:
        """Return (m, m, width) for each crop."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the padded tensor H (B, m, m, width) and its mask (B, m, m)."""
        device, m = self.backbone.device, max(len(crop.rows) for crop in batch)
        H = torch.zeros(len(batch), m, m, self.width, device=device)
        mask = torch.zeros(len(batch), m, m, dtype=torch.bool, device=device)
        for b, ((doc, rows, cols), cells) in enumerate(zip(batch, self.cells(batch), strict=True)):
            if self.position is not None:
                i, j = rows.to(device), cols.to(device)
                cells = cells + self.position(i - j, i, j, torch.full_like(i, doc.n))
            H[b, : len(rows), : len(rows)] = cells
            mask[b, : len(rows), : len(rows)] = True
        return H, mask


class PairEncoder(Encoder):
    """The paper's: the backbone reads every ordered pair of units, n x n passes a document."""

    reads = "pair"

    def __init__(self, backbone: Backbone, settings: RelationSettings) -> None:
        super().__init__(backbone, settings)
        self.use_pooler = settings.pooling == "pooler"
        if self.use_pooler and getattr(backbone.transformer, "pooler", None) is None:
            raise InputError(f'{settings.backbone} has no pooler. Use pooling="mean".')
        self.project = nn.Linear(backbone.width, self.width) if settings.width else nn.Identity()

    def prepare(self, doc: Document) -> Prepared:
        rows = ([(head.text, tail.text) for tail in doc.units] for head in doc.units)
        tokenizer, limit = self.backbone.tokenizer, self.backbone.limit
        return Prepared(len(doc.units), [pair for row in rows for pair in tokenize(tokenizer, row, limit)])

    def cells(self, batch: Batch) -> list[Tensor]:
        pairs = [doc.sequences[k] for doc, i, j in batch for k in (i * doc.n + j).flatten().tolist()]
        vectors = torch.stack(self.backbone(pairs, "first" if self.use_pooler else "mean"))  # (pairs, d)
        if self.use_pooler:
            vectors = self.backbone.transformer.pooler(vectors[:, None])
        parts = self.project(vectors).split([crop.rows.numel() for crop in batch])
        return [part.unflatten(0, crop.rows.shape) for part, crop in zip(parts, batch, strict=True)]


class UnitEncoder(Encoder):
    """Each unit is read alone, so a cell knows nothing of its context or position but through the towers."""

    def __init__(self, backbone: Backbone, settings: RelationSettings) -> None:
        super().__init__(backbone, settings)
        self.combine = self.combiner(backbone.width, self.width)

    def combiner(self, d: int, width: int) -> nn.Module:
        """Return the module that makes cells from unit vectors."""
        return PairFeatures(d, width)

    def prepare(self, doc: Document) -> Prepared:
        texts = [unit.text for unit in doc.units]
        return Prepared(len(texts), tokenize(self.backbone.tokenizer, texts, self.backbone.limit))

    def units(self, chosen: Chosen) -> Sequence[Tensor]:
        """Return the vectors (units, d) of the chosen units of each document."""
        sequences = [doc.sequences[i] for doc, units in chosen for i in units]
        vectors = torch.stack(self.backbone(sequences, "mean"))
        return vectors.split([len(units) for _, units in chosen])

    def cells(self, batch: Batch) -> list[Tensor]:
        used = [torch.stack([rows, cols]).unique(return_inverse=True) for _, rows, cols in batch]
        vectors = self.units(
            [(crop.doc, units.tolist()) for crop, (units, _) in zip(batch, used, strict=True)]
        )
        return [self.combine(u, *places) for u, (_, places) in zip(vectors, used, strict=True)]


class DocumentEncoder(UnitEncoder):
    """The text is read once, connectives and all, and each unit is the mean of its tokens."""

    reads = "document"

    def __init__(self, backbone: Backbone, settings: RelationSettings) -> None:
        super().__init__(backbone, settings)
        self.margin = settings.margin
        self.layout = NumberEmbedding(2, 4, self.width) if settings.layout else None

    def prepare(self, doc: Document) -> Prepared:
        spans = [(unit.start, unit.end) for unit in doc.units]
        text = in_windows(self.backbone.tokenizer, doc.text, self.backbone.limit, spans, self.margin)
        places = Tensor() if self.layout is None else passages(doc).to(self.backbone.device)
        return Prepared(len(spans), text.windows, [text], [text.locate(*span) for span in spans], places)

    def units(self, chosen: Chosen) -> Sequence[Tensor]:
        texts = self.backbone.read([doc.texts[0] for doc, _ in chosen])
        return [
            torch.stack([states[doc.spans[i]].mean(0) for i in units])
            for (doc, units), states in zip(chosen, texts, strict=True)
        ]

    def cells(self, batch: Batch) -> list[Tensor]:
        cells = super().cells(batch)
        if self.layout is None:
            return cells
        apart = [doc.places[i] - doc.places[j] for doc, i, j in batch]  # (m, m, 2): sentences and paragraphs
        return [h + self.layout(*numbers.unbind(-1)) for h, numbers in zip(cells, apart, strict=True)]


class PairFeatures(nn.Module):
    """A small MLP over two unit vectors, their product and their difference."""

    def __init__(self, d: int, width: int) -> None:
        super().__init__()
        self.norm = LayerNorm(d)
        self.mlp = nn.Sequential(Dropout(0.1), Linear(4 * d, width), nn.GELU(), Linear(width, width))

    def forward(self, units: Tensor, rows: Tensor, cols: Tensor) -> Tensor:
        """Map unit vectors (n, d) and indices (m, m) to cells (m, m, width)."""
        units, cells = self.norm(units), []
        for i, j in zip(rows.split(32), cols.split(32), strict=True):  # bounds a long document's memory
            u, v = units[i], units[j]
            cells.append(self.mlp(torch.cat([u, v, u * v, u - v], -1)))
        return torch.cat(cells)
