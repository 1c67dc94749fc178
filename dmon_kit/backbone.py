"""A Hugging Face encoder that turns token sequences into states, with little padding."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.utils import logging as hub_logging

from dmon_kit.errors import InputError
from dmon_kit.settings import BackboneSettings
from dmon_kit.tokens import Text, Tokens

CACHE_BYTES = 2 * 2**30  # for the output of frozen layers; what does not fit is computed again
RECOMPUTE_ABOVE = 6 * 10**7  # tokens x layers x width in one step: about 5 GB of activations


class Backbone(nn.Module):
    """Models keep it in an attribute named `backbone`, which gives it its own learning rate."""

    def __init__(self, transformer: Any, tokenizer: Any, settings: BackboneSettings) -> None:
        super().__init__()
        self.transformer, self.tokenizer = transformer, tokenizer
        self.width: int = transformer.config.hidden_size
        self.depth: int = transformer.config.num_hidden_layers
        positions = getattr(transformer.config, "max_position_embeddings", settings.max_tokens)
        unused = (getattr(getattr(transformer, "embeddings", None), "padding_idx", None) or -1) + 1
        self.limit: int = min(settings.max_tokens, positions - unused)  # RoBERTa counts from 2
        self.frozen = settings.frozen_layers
        self.cache_room = CACHE_BYTES
        if self.frozen >= self.depth:
            raise InputError(
                f"frozen_layers is {self.frozen}, but {settings.backbone} has {self.depth} layers. "
                f"Use at most {self.depth - 1}."
            )
        if settings.freeze_embeddings:
            transformer.get_input_embeddings().requires_grad_(False)
        if self.frozen:
            nn.ModuleList([transformer.embeddings, *self._layers()[: self.frozen]]).requires_grad_(False)

    @classmethod
    def pretrained(cls, settings: BackboneSettings) -> Self:
        """Load `settings.backbone` from its folder, the cache or the hub. No code of its own is run."""
        try:
            with quiet_hub():
                config, tokenizer = _describe(settings.backbone, settings)
                transformer = AutoModel.from_pretrained(
                    settings.backbone, config=config, dtype=torch.float32, trust_remote_code=False
                )
        except (OSError, ValueError) as error:
            raise InputError(
                f"The backbone {settings.backbone!r} is not a model folder, is not in the Hugging Face cache "
                "and could not be downloaded. Check the name and the connection, or download it elsewhere "
                f"and set backbone to its folder. The loader said: {str(error).splitlines()[0]}"
            ) from None
        return cls(transformer, tokenizer, settings)

    @classmethod
    def blank(cls, folder: Path, settings: BackboneSettings) -> Self:
        """Build the backbone that `describe` wrote to `folder`, for saved weights to fill."""
        config, tokenizer = _describe(str(folder), settings)
        return cls(AutoModel.from_config(config, trust_remote_code=False), tokenizer, settings)

    def describe(self, folder: Path) -> None:
        """Write the architecture and the tokeniser, without weights."""
        self.transformer.config.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    @property
    def device(self) -> torch.device:
        return self.transformer.get_input_embeddings().weight.device

    def forward(
        self, sequences: Sequence[Tokens], pool: Callable[[Tensor], Tensor] = lambda states: states
    ) -> list[Tensor]:
        """Return `pool` of each sequence's token states (length, d), in the order given."""
        load = sum(map(len, sequences)) * (self.depth - self.frozen) * self.width
        recompute = torch.is_grad_enabled() and load > RECOMPUTE_ABOVE
        found: dict[Tokens, Tensor] = {}
        for chunk in self._chunks(sequences):
            states = checkpoint(self._top, chunk, use_reentrant=False) if recompute else self._top(chunk)
            found |= {tokens: pool(row[: len(tokens)]) for tokens, row in zip(chunk, states, strict=True)}
        return [found[tokens] for tokens in sequences]

    def read(self, texts: Sequence[Text]) -> list[Tensor]:
        """Return the states (tokens, d) of each whole text, joined from its windows."""
        states = iter(self([window for text in texts for window in text.windows]))
        return [torch.cat([next(states)[kept] for kept in text.kept]) for text in texts]

    def precompute(self, sequences: Sequence[Tokens]) -> None:
        """Keep the frozen layers' output with `sequences`, which every epoch would compute anew."""
        size = sum(map(len, sequences)) * self.width * 4
        if self.frozen and size <= self.cache_room:
            self.cache_room -= size
            for chunk in self._chunks(sequences):
                for tokens, row in zip(chunk, self._lower(self._pad(chunk)), strict=True):
                    tokens.lower = row[: len(tokens)].clone()

    def _chunks(self, sequences: Sequence[Tokens]) -> Iterator[list[Tokens]]:
        """Group sequences of like length. On a CPU a call costs about as much as 48 padding tokens."""
        most, spare = (2048, 48) if self.device.type == "cpu" else (32768, 4096)
        chunk: list[Tokens] = []
        padding = 0
        for tokens in sorted(dict.fromkeys(sequences), key=len, reverse=True):
            if chunk:
                padding += len(chunk[0]) - len(tokens)
                if padding > spare or (len(chunk) + 1) * len(chunk[0]) > most:
                    yield chunk
                    chunk, padding = [], 0
            chunk.append(tokens)
        if chunk:
            yield chunk

    def _pad(self, chunk: list[Tokens]) -> dict[str, Tensor]:
        length = len(chunk[0])
        if torch.is_autocast_enabled(self.device.type):  # each new bf16 shape compiles a kernel
            length = min(length + -length % 8, self.limit)
        ids = torch.full((len(chunk), length), self.tokenizer.pad_token_id or 0)
        types, mask = torch.zeros_like(ids), torch.zeros_like(ids)
        for row, tokens in enumerate(chunk):
            ids[row, : len(tokens)] = torch.from_numpy(tokens.ids)
            types[row, : len(tokens)] = torch.from_numpy(tokens.types)
            mask[row, : len(tokens)] = 1
        inputs = {"input_ids": ids, "attention_mask": mask}
        if getattr(self.transformer.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = types
        return {name: tensor.to(self.device) for name, tensor in inputs.items()}

    def _top(self, chunk: list[Tokens]) -> Tensor:
        """Return the last layer's states (sequences, length, d)."""
        inputs = self._pad(chunk)
        kept = [tokens.lower for tokens in chunk if tokens.lower is not None]
        if len(kept) == len(chunk):
            lower = pad_sequence(kept, batch_first=True)
            lower = nn.functional.pad(lower, (0, 0, 0, inputs["input_ids"].shape[1] - lower.shape[1]))
        elif self.frozen and self.training:
            lower = self._lower(inputs)
        else:
            return self.transformer(**inputs).last_hidden_state
        entry = self._layers()[self.frozen]
        with self._only(slice(self.frozen, None)), entry.register_forward_pre_hook(_first_argument(lower)):
            return self.transformer(**inputs).last_hidden_state

    @torch.no_grad()
    def _lower(self, inputs: dict[str, Tensor]) -> Tensor:
        """Return what the frozen layers hand to the first trained one. They run without dropout."""
        outputs: list[Any] = []
        training = self.transformer.training
        last = self._layers()[self.frozen - 1]
        with (
            self._only(slice(self.frozen)),
            last.register_forward_hook(lambda *call: outputs.append(call[2])),
        ):
            self.transformer.eval()(**inputs)
        self.transformer.train(training)
        return outputs[0][0] if isinstance(outputs[0], tuple) else outputs[0]

    def _layers(self) -> nn.ModuleList:
        return self.transformer.get_submodule(self._layers_name())

    def _layers_name(self) -> str:
        for name, module in self.transformer.named_modules():
            if isinstance(module, nn.ModuleList) and len(module) == self.depth:
                return name
        raise InputError("This backbone has no stack of separate layers to freeze. Set frozen_layers to 0.")

    @contextmanager
    def _only(self, part: slice) -> Iterator[None]:
        """Let the transformer's own forward pass, whatever its architecture, run some of its layers."""
        name, layers = self._layers_name(), self._layers()
        self.transformer.set_submodule(name, layers[part])
        try:
            yield
        finally:
            self.transformer.set_submodule(name, layers)


@contextmanager
def quiet_hub() -> Iterator[None]:
    """Hide the loader's progress bar and its report on the pre-training heads that go unused."""
    verbosity, bars = hub_logging.get_verbosity(), hub_logging.is_progress_bar_enabled()
    hub_logging.set_verbosity_error()
    hub_logging.disable_progress_bar()
    try:
        yield
    finally:
        hub_logging.set_verbosity(verbosity)
        if bars:
            hub_logging.enable_progress_bar()


def _describe(source: str, settings: BackboneSettings) -> tuple[Any, Any]:
    config = AutoConfig.from_pretrained(source, trust_remote_code=False)
    for name in ("attention_probs_dropout_prob", "attention_dropout"):
        if hasattr(config, name) and not settings.attention_dropout:
            setattr(config, name, 0.0)
    # With split_special_tokens, a "[SEP]" in a user's text is text.
    return config, AutoTokenizer.from_pretrained(source, trust_remote_code=False, split_special_tokens=True)


def _first_argument(value: Tensor) -> Callable[[nn.Module, tuple[Any, ...]], tuple[Any, ...]]:
    return lambda _, arguments: (value, *arguments[1:])
