"""The paper's frozen word vectors (section 3.1), computed a sentence at a time and kept on disk."""

import hashlib
import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor, nn

from dmon_kit.common.errors import InputError, require
from dmon_kit.common.files import staged
from dmon_kit.common.progress import track
from dmon_kit.common.settings import BackboneSettings
from dmon_kit.data.sentences import find_sentences
from dmon_kit.data.words import find_words
from dmon_kit.segmentation.glove import read_glove
from dmon_kit.segmentation.settings import SOURCES, Embedding, TaggerSettings
from dmon_kit.training.backbone import Backbone
from dmon_kit.training.backbone.tokens import Tokens, in_windows
from dmon_kit.training.hardware import find_device
from dmon_kit.training.resources import on_free_cores
from dmon_kit.training.system import Run

Sentences = list[list[str]]
Embedder = Callable[[Sentences], Tensor]  # from a text's words to (words, d)

BERT_LAYERS = 4  # the last ones, side by side: 3,072 numbers for BERT-base


def embed(texts: Sequence[str], embedding: Embedding, run: Run) -> list[Tensor]:
    """Return (words, d) in fp16 for each text, from the sources that the settings of `run` name.

    All runs on those sources share a cache. It holds a file a text, so a full cache loads no model.
    """
    sources = [TaggerSettings.revision, *(run.config[name] for name in SOURCES[embedding])]
    cache = run.folder / "work/embeddings" / f"{embedding}-{_digest(json.dumps(sources))[:12]}"
    files = {text: cache / f"{_digest(text)[:24]}.npy" for text in texts}
    with FileLock(cache / "lock"), torch.no_grad():
        if missing := {file: _sentences(text) for text, file in files.items() if not file.exists()}:
            vocabulary = {word for text in missing.values() for sentence in text for word in sentence}
            parts = _embedders(embedding, run, vocabulary)
            for file, sentences in track(missing.items(), "texts embedded", len(missing)):
                with on_free_cores(), staged(file, overwrite=True) as draft:
                    np.save(draft, torch.cat([part(sentences).half().cpu() for part in parts], 1).numpy())
    try:
        return [torch.from_numpy(np.load(files[text])) for text in texts]
    except (ValueError, EOFError) as error:
        raise InputError(f"The cache {cache} is damaged ({error}). Delete it to compute it again.") from None


def load_flair(name: str) -> Any:
    """Return one of Flair's character models. Flair chooses its own device."""
    embeddings = require("flair.embeddings", "flair")
    try:
        return embeddings.FlairEmbeddings(name)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Flair's language model {name!r} could not be loaded ({error!r:.200}). Check the name and "
            "the connection, or set flair_forward and flair_backward to the models' files."
        ) from None


def _embedders(embedding: Embedding, run: Run, vocabulary: set[str]) -> list[Embedder]:
    """Load the parts whose vectors stand side by side. Of GloVe, only the words in `vocabulary` are kept."""
    settings = run.settings
    if embedding in ("glove", "flair"):
        table = read_glove(settings.glove, settings.glove_width, vocabulary | set(map(str.lower, vocabulary)))
        names = [settings.flair_forward, settings.flair_backward] if embedding == "flair" else []
        return [partial(_glove, table), *(partial(_flair, load_flair(name)) for name in names)]
    backbone = Backbone.pretrained(BackboneSettings.checked(backbone=settings.backbone, max_tokens=512))
    backbone.to(find_device(run.device)).eval()
    parts = {"bert-input": [_input_rows], "bert": [_bert], "causal": [_input_rows, _causal]}[embedding]
    return [partial(part, backbone) for part in parts]


def _glove(table: dict[str, np.ndarray], sentences: Sentences) -> Tensor:
    """A word is looked up as written, then in small letters; an unknown one is all zeros."""
    zeros = np.zeros_like(next(iter(table.values())))
    rows = [table.get(word, table.get(word.lower(), zeros)) for words in sentences for word in words]
    return torch.from_numpy(np.stack(rows))


def _flair(model: Any, sentences: Sentences) -> Tensor:
    batch = list(map(require("flair.data", "flair").Sentence, sentences))
    model.embed(batch)
    return torch.stack([token.get_embedding([model.name]) for words in batch for token in words])


def _input_rows(backbone: Backbone, sentences: Sentences) -> Tensor:
    """The mean of a word's rows in the input table, which knows no context, normalised as the model does."""
    table = backbone.transformer.get_input_embeddings().weight
    words = [f" {word}" for sentence in sentences for word in sentence]
    pieces = backbone.tokenizer(words, add_special_tokens=False, verbose=False)["input_ids"]
    means = torch.stack([table[ids].sum(0) / max(len(ids), 1) for ids in pieces])
    return nn.functional.layer_norm(means, means.shape[1:])


def _bert(backbone: Backbone, sentences: Sentences) -> Tensor:
    """Each word's first sub-word in the last four layers."""
    return torch.stack([states[0] for states in _sub_words(backbone, sentences, BERT_LAYERS)])


def _causal(backbone: Backbone, sentences: Sentences) -> Tensor:
    """A left-to-right language model's last layer, once it has read the word.

    A few of GPT-2's numbers are far larger than the rest, so tanh bounds them as Flair's LSTMs do theirs.
    """
    return torch.stack([states[-1] for states in _sub_words(backbone, sentences, 1, opening="\n ")]).tanh()


def _sub_words(backbone: Backbone, sentences: Sentences, layers: int, opening: str = "") -> list[Tensor]:
    """Return each word's states (sub-words, layers x d) in the last `layers`. Each sentence is read alone."""
    texts = [in_windows(backbone.tokenizer, opening + " ".join(words), backbone.limit) for words in sentences]
    states: dict[Tokens, Tensor] = {}
    for chunk in backbone.padded.chunks([window for text in texts for window in text.windows]):
        output = backbone.transformer(**backbone.padded.inputs(chunk), output_hidden_states=True)
        states |= dict(zip(chunk, torch.cat(output.hidden_states[1:][-layers:], dim=-1), strict=True))
    found = []
    for words, text in zip(sentences, texts, strict=True):
        whole = torch.cat([states[part][kept] for part, kept in zip(text.windows, text.kept, strict=True)])
        ends = len(opening) - 1 + np.cumsum([len(word) + 1 for word in words])
        found += [whole[text.locate(end - len(word), end)] for word, end in zip(words, ends, strict=True)]
    return found


def _sentences(text: str) -> Sentences:
    words = [text[start:end] for start, end in find_words(text)]
    return [words[first:last] for first, last in find_sentences(text)]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
