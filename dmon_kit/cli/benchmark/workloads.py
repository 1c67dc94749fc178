"""What the benchmark times. Each function sets its work up and returns the part to be timed."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import torch

import dmon_kit as dk
from dmon_kit.cli.benchmark import plain
from dmon_kit.data.document import Document, Unit, labels_of, types_of
from dmon_kit.data.formats import iter_documents, read
from dmon_kit.data.formats.writing import write
from dmon_kit.dmon.predictor import RelationModel
from dmon_kit.dmon.settings import RelationSettings
from dmon_kit.dmon.training import cropped_loss, make_examples
from dmon_kit.ready import pipeline
from dmon_kit.training.backbone import Backbone
from dmon_kit.training.checkpoint import State
from dmon_kit.training.hardware import autocast, find_device
from dmon_kit.training.kernels import Linear
from dmon_kit.training.loop import make_optimizer, optimizer_step

Work = Callable[[], Any]


def untrained(settings: RelationSettings, docs: Sequence[Document], device: str) -> RelationModel:
    torch.manual_seed(0)
    types = types_of(docs) if settings.types else []
    model = RelationModel(Backbone.pretrained(settings), labels_of(docs), settings, types=types)
    model.network.to(find_device(device))
    return model


def in_precision(model: Any, precision: str) -> RelationModel:
    """Make a model predict in "fp32", "bf16" or "int8"."""
    model.network.backbone.precision = precision
    if precision == "int8":
        model.network.backbone.quantize()
    return model


def plain_train(settings: RelationSettings, docs: Sequence[Document], device: str) -> Work:
    model = plain.with_torch_layers(untrained(settings, docs, device))
    optimizer = torch.optim.AdamW(model.network.train().parameters(), settings.learning_rate)

    def epoch() -> None:
        for doc in docs:
            loss = plain.loss(model, doc)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            loss.item()  # as in the kit's loop, which waits for a GPU

    return epoch


def plain_predict(settings: RelationSettings, docs: Sequence[Document], device: str) -> Work:
    model = plain.with_torch_layers(untrained(settings, docs, device))
    return lambda: [plain.predict(model, doc) for doc in docs]


def prepare(settings: RelationSettings, docs: Sequence[Document], device: str) -> Work:
    """What a run does once for all its epochs: tokenising, and the pass through any frozen layers."""
    model = untrained(settings, docs, device)
    return lambda: make_examples(model, docs)


def train(settings: RelationSettings, docs: Sequence[Document], device: str) -> Work:
    """One epoch of the kit's loop, after `prepare`."""
    model = untrained(settings, docs, device)
    examples, network = make_examples(model, docs), model.network.train()
    scaler = torch.amp.GradScaler(device, enabled=settings.precision == "fp16")
    state = State(dict(network.named_parameters()), make_optimizer(network, settings), scaler)

    def epoch() -> None:
        for start in range(0, len(examples), settings.batch_size):
            with autocast(settings.precision, torch.device(device)):
                loss = cropped_loss(model, examples[start : start + settings.batch_size])
            optimizer_step(loss, state, settings.clip)

    return epoch


def predict(settings: RelationSettings, docs: Sequence[Document], device: str) -> Work:
    """From documents to documents: tokenising and decoding are timed."""
    model = in_precision(untrained(settings, docs, device), settings.precision)
    return lambda: list(model.predict_many(docs))


def predict_long(settings: RelationSettings, docs: Sequence[Document], n: int) -> Work:
    """Predicting one document of n units, which are those of `docs` over and over."""
    model, text, units = untrained(settings, docs, "cpu"), "", []
    for unit in islice(cycle(unit for doc in docs for unit in doc.units), n):
        units.append(Unit(len(text), len(text) + len(unit.text), unit.text))
        text += unit.text + " "
    return lambda: model.predict(Document("long", text, units))


def product(side: int) -> Work:
    """One product of two square matrices in fp32, by the faster of torch's two libraries."""
    layer, x = Linear(side, side, bias=False).requires_grad_(False), torch.rand(side, side)
    return lambda: layer(x)


def copy_of_records(results: Path) -> "tempfile.TemporaryDirectory[str]":
    """Return a results folder with the `cpu` profile's records and nothing else."""
    folder = tempfile.TemporaryDirectory()
    for kind in filter(Path.exists, [results / "cpu/runs", results / "cpu/search"]):
        shutil.copytree(kind, Path(folder.name, "cpu", kind.name))
    return folder


def redraw(results: Path) -> Work:
    """The whole command that redraws every table and figure."""
    folder = copy_of_records(results)
    command = [sys.executable, "-m", "dmon_kit.cli", "reproduce", "--profile=cpu", "--no-train", "--results"]
    return lambda: subprocess.run([*command, folder.name], check=True, capture_output=True)


def analysis(name: str, results: Path) -> Work:
    """On SciDTB: scoring a file of links, listing the outcomes of ten runs, or comparing two windows."""
    folder, test = tempfile.TemporaryDirectory(), dk.load_corpus("scidtb").splits["test"]
    runs = dk.Study(profile="cpu", corpus="scidtb", train=False, results=results).sweep(window=[3, 5, 9, 13])
    rows = runs[runs.split == "test"]
    links = dk.outcomes(rows[:1]).query("predicted != 'none'").rename(columns={"predicted": "label"})
    links[["document", "source", "target", "label"]].to_csv(Path(folder.name, "links.csv"), index=False)
    return {
        "score": lambda: dk.score(test, Path(folder.name, "links.csv")),
        "outcomes": lambda: dk.outcomes(rows[:10]),
        "compare": lambda: dk.compare(rows[rows.window == 13], rows[rows.window == 3]),
    }[name]


def program(code: str) -> Work:
    """A new Python process, from its start to its end."""
    return lambda: subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def mine(texts: str | Sequence[str]) -> Work:
    """The shipped model, once it is open."""
    pipeline.mine([], device="cpu")
    return lambda: pipeline.mine(texts, device="cpu")


def read_copies(docs: Sequence[Document], copies: int) -> Work:
    """Reading a brat folder that holds `docs` several times over."""
    folder = tempfile.TemporaryDirectory()
    write(_copies(docs, copies), Path(folder.name, "in"))
    return lambda: read(Path(folder.name, "in"))


def stream_copies(settings: RelationSettings, docs: Sequence[Document], copies: int) -> Work:
    """Predicting from one JSON Lines file into another, as `dmon predict` does."""
    folder, model = tempfile.TemporaryDirectory(), untrained(settings, docs, "cpu")
    write(_copies(docs, copies), Path(folder.name, "in.jsonl"))

    def stream() -> None:
        predicted = model.predict_many(iter_documents(Path(folder.name, "in.jsonl")))
        write(predicted, Path(folder.name, "out.jsonl"), overwrite=True)

    return stream


def _copies(docs: Sequence[Document], copies: int) -> Iterator[Document]:
    return (replace(doc, id=f"{doc.id}-{copy}") for copy in range(copies) for doc in docs)
