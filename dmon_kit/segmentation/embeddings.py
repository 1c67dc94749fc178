"""The paper's frozen word vectors (section 3.1), computed a sentence at a time and kept on disk."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor, nn
from transformers import AutoModel

from dmon_kit.common.errors import InputError, require
from dmon_kit.common.files import staged
from dmon_kit.common.progress import track
from dmon_kit.common.settings import BackboneSettings
from dmon_kit.data.sentences import find_sentences
from dmon_kit.data.words import find_words
from dmon_kit.segmentation.glove import read_glove
from dmon_kit.segmentation.settings import TaggerSettings
from dmon_kit.training.backbone import Backbone
from dmon_kit.training.backbone.hub import fetching, tokenizer_of, with_weights
from dmon_kit.training.backbone.tokens import Tokens, in_windows

Sentences = list[list[str]]
Embedder = Callable[[Sentences], Tensor]  # from a text's words to (words, d)

BERT_LAYERS = 4  # the last ones, side by side: 3,072 numbers for BERT-base


def embed(texts: Sequence[str], settings: TaggerSettings, cache: Path, device: torch.device) -> list[Tensor]:
    """Return (words, d) in fp16 for each text. `cache` is a folder for this embedding alone.

    It holds a file a text, so work that was stopped resumes, and a full cache loads no model.
    """
    files = [cache / f"{hashlib.sha256(text.encode()).hexdigest()[:24]}.npy" for text in texts]
    with FileLock(cache / "lock"):
        missing = {
            file: _sentences(text) for file, text in zip(files, texts, strict=True) if not file.exists()
        }
        if missing:
            vocabulary = {word for text in missing.values() for sentence in text for word in sentence}
            embedder = make_embedder(settings, vocabulary, device)
            for file, sentences in track(missing.items(), "texts embedded", len(missing)):
                with torch.no_grad(), staged(file, overwrite=True) as draft:
                    np.save(draft, embedder(sentences).half().cpu().numpy())
    try:
        return [torch.from_numpy(np.load(file)) for file in files]
    except (ValueError, EOFError) as error:
        raise InputError(f"The cache {cache} is damaged ({error}). Delete it to compute it again.") from None


def make_embedder(settings: TaggerSettings, vocabulary: set[str], device: torch.device) -> Embedder:
    """Load `settings.embedding`. Of GloVe, only the words in `vocabulary` are kept."""
    if settings.embedding in ("bert", "bert-input"):
        backbone = Backbone.pretrained(BackboneSettings.checked(backbone=settings.backbone, max_tokens=512))
        backbone.to(device).eval()
        if settings.embedding == "bert":
            return _bert(backbone)
        return _input_table(backbone.transformer, backbone.tokenizer)
    if settings.embedding == "causal":
        with fetching("backbone", name := str(settings.backbone)):
            model, tokenizer = with_weights(AutoModel, name).float().to(device), tokenizer_of(name)
        parts = [_input_table(model, tokenizer), _causal(model, tokenizer)]
    else:
        parts = [_flair(settings)] if settings.embedding == "flair" else []
        parts.insert(0, _glove(settings, vocabulary))
    return lambda sentences: torch.cat([part(sentences) for part in parts], dim=1)


def _sentences(text: str) -> Sentences:
    words = [text[start:end] for start, end in find_words(text)]
    return [words[first:last] for first, last in find_sentences(text)]


def _glove(settings: TaggerSettings, vocabulary: set[str]) -> Embedder:
    """A word is looked up as written, then in small letters; an unknown one is all zeros."""
    wanted = vocabulary | {word.lower() for word in vocabulary}
    table, d = read_glove(str(settings.glove), settings.glove_width, wanted)
    zeros = np.zeros(d, np.float32)
    return lambda sentences: torch.from_numpy(
        np.stack([table.get(word, table.get(word.lower(), zeros)) for words in sentences for word in words])
    )


def _bert(backbone: Backbone) -> Embedder:
    """Each word's first sub-word in the last four layers."""

    def embedder(sentences: Sentences) -> Tensor:
        texts = [in_windows(backbone.tokenizer, " ".join(words), backbone.limit) for words in sentences]
        windows = [window for text in texts for window in text.windows]
        states: dict[Tokens, Tensor] = {}
        for chunk in backbone.padded.chunks(windows):
            inputs = backbone.padded.inputs(chunk)
            layers = backbone.transformer(**inputs, output_hidden_states=True).hidden_states
            states |= dict(zip(chunk, torch.cat(layers[1:][-BERT_LAYERS:], dim=-1), strict=True))
        rows = []
        for words, text in zip(sentences, texts, strict=True):
            whole = torch.cat(
                [states[window][kept] for window, kept in zip(text.windows, text.kept, strict=True)]
            )
            starts = np.cumsum([0, *(len(word) + 1 for word in words[:-1])])
            rows.append(whole[[text.locate(start, start + 1).start for start in starts]])
        return torch.cat(rows)

    return embedder


def _input_table(model: Any, tokenizer: Any) -> Embedder:
    """The mean of a word's rows in the encoder's input table, which knows no context.

    The rows are tiny and the encoder normalises them before use, so they are normalised here too.
    """
    table = model.get_input_embeddings().weight

    def embedder(sentences: Sentences) -> Tensor:
        words = [f" {word}" for sentence in sentences for word in sentence]
        pieces = tokenizer(words, add_special_tokens=False, verbose=False)["input_ids"]
        means = torch.stack([table[ids].sum(0) / max(len(ids), 1) for ids in pieces])
        return nn.functional.layer_norm(means, means.shape[1:])

    return embedder


def _causal(model: Any, tokenizer: Any) -> Embedder:
    """A left-to-right language model's last layer, once it has read the word.

    A few of GPT-2's numbers are far larger than the rest, so tanh bounds them as Flair's LSTMs do theirs.
    """

    def read(words: list[str]) -> Tensor:
        text = in_windows(tokenizer, "\n " + " ".join(words), min(model.config.max_position_embeddings, 512))
        states = [
            model(torch.as_tensor(window.ids, device=model.device)[None]).last_hidden_state[0, kept]
            for window, kept in zip(text.windows, text.kept, strict=True)
        ]
        ends = 1 + np.cumsum([len(word) + 1 for word in words])
        return torch.cat(states)[[text.locate(end - 1, end).stop - 1 for end in ends]].tanh()

    return lambda sentences: torch.cat(list(map(read, sentences)))


def _flair(settings: TaggerSettings) -> Embedder:
    """The states of a forward and a backward character model. Flair chooses its own device."""
    embeddings, data = require("flair.embeddings", "flair"), require("flair.data", "flair")
    models = []
    for name in (settings.flair_forward, settings.flair_backward):
        try:
            models.append(embeddings.FlairEmbeddings(name))
        except (OSError, ValueError) as error:
            raise InputError(
                f"Flair's language model {name!r} could not be loaded ({error!r:.200}). Check the name and "
                "the connection, or set flair_forward and flair_backward to the models' files."
            ) from None

    def embedder(sentences: Sentences) -> Tensor:
        batch = [data.Sentence(words) for words in sentences]
        for model in models:
            model.embed(batch)
        names = [model.name for model in models]
        return torch.stack(
            [torch.cat([token.get_embedding([name]) for name in names]) for words in batch for token in words]
        ).cpu()

    return embedder
