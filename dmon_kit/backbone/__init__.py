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

from dmon_kit.backbone import int8, packed
from dmon_kit.backbone.hub import fetching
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
        padding = getattr(getattr(transformer, "embeddings", None), "padding_idx", None)
        self.first_position: int = 0 if padding is None else padding + 1  # RoBERTa counts from 2
        self.limit: int = min(settings.max_tokens, positions - self.first_position)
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
            nn.ModuleList([transformer.embeddings, *self.layers[: self.frozen]]).requires_grad_(False)

    @classmethod
    def pretrained(cls, settings: BackboneSettings) -> Self:
        """Load `settings.backbone` from its folder, the cache or the hub. No code of its own is run."""
        with fetching("backbone", settings.backbone):
            config, tokenizer = _describe(settings.backbone, settings)
            transformer = AutoModel.from_pretrained(
                settings.backbone, config=config, dtype=torch.float32, trust_remote_code=False
            )
        return cls(transformer, tokenizer, settings)

    @classmethod
    def blank(cls, folder: Path, settings: BackboneSettings) -> Self:
        """Build the backbone that `describe` wrote to `folder`, for saved weights to fill."""
        config, tokenizer = _describe(str(folder), settings)
        return cls(AutoModel.from_config(config, trust_remote_code=False), tokenizer, settings)

    def describe(self, folder: Path) -> None:
        """Write the architecture and the tokeniser, without weights."""
        if any(isinstance(module, int8.Int8Linear) for module in self.modules()):
            raise InputError(
                "A model opened with int8=True cannot be saved. Copy the folder that it came from."
            )
        self.transformer.config.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def quantize(self) -> None:
        """Make the layers multiply in int8, for prediction alone."""
        int8.quantize(self.layers)

    @property
    def device(self) -> torch.device:
        return self.transformer.get_input_embeddings().weight.device

    def forward(
        self,
        sequences: Sequence[Tokens],
        pool: Callable[[Tensor], Tensor] = lambda states: states,
        *,
        ragged: bool = False,
    ) -> list[Tensor]:
        """Return `pool` of each sequence's token states (length, d), in the order given.

        `ragged` says that a training step has a few short sequences of unlike length, so that packing pays.
        """
        load = sum(map(len, sequences)) * (self.depth - self.frozen) * self.width
        recompute = torch.is_grad_enabled() and load > RECOMPUTE_ABOVE
        pack = self._can_pack() and (ragged or not self.training)
        chunks, top = (packed.chunks, self._top_packed) if pack else (self._chunks, self._top)
        found: dict[Tokens, Tensor] = {}
        for chunk in chunks(sequences):
            states = checkpoint(top, chunk, use_reentrant=False) if recompute else top(chunk)
            found |= {tokens: pool(row[: len(tokens)]) for tokens, row in zip(chunk, states, strict=True)}
        return [found[tokens] for tokens in sequences]

    def read(self, texts: Sequence[Text], *, ragged: bool = False) -> list[Tensor]:
        """Return the states (tokens, d) of each whole text, joined from its windows."""
        states = iter(self([window for text in texts for window in text.windows], ragged=ragged))
        return [torch.cat([next(states)[kept] for kept in text.kept]) for text in texts]

    def precompute(self, sequences: Sequence[Tokens]) -> None:
        """Keep the frozen layers' output with `sequences`, which every epoch would compute anew."""
        size = sum(map(len, sequences)) * self.width * 4
        if not self.frozen or size > self.cache_room:
            return
        self.cache_room -= size
        pack = self._can_pack()
        for chunk in packed.chunks(sequences) if pack else self._chunks(sequences):
            rows = self._lower_packed(chunk) if pack else self._lower(self._pad(chunk))
            for tokens, row in zip(chunk, rows, strict=True):
                tokens.lower = row[: len(tokens)].clone()

    def _can_pack(self) -> bool:
        """A GPU prefers a few padded batches, and in bf16 each new shape compiles a kernel."""
        on_cpu = self.device.type == "cpu" and not torch.is_autocast_enabled("cpu")
        return on_cpu and packed.can_pack(self.transformer.config)

    def _top_packed(self, chunk: list[Tokens]) -> Sequence[Tensor]:
        """Return the last layer's states (length, d) of each sequence."""
        lengths, kept = list(map(len, chunk)), [tokens.lower for tokens in chunk if tokens.lower is not None]
        if self.frozen:
            x = torch.cat(kept if len(kept) == len(chunk) else self._lower_packed(chunk))
        else:
            x = packed.embed(self.transformer, chunk, self.first_position)
        return packed.through(self.layers[self.frozen :], x, lengths).split(lengths)

    def _lower_packed(self, chunk: list[Tokens]) -> list[Tensor]:
        lengths = list(map(len, chunk))
        with self._as_frozen():
            x = packed.embed(self.transformer, chunk, self.first_position)
            return list(packed.through(self.layers[: self.frozen], x, lengths).split(lengths))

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
        entry = self.layers[self.frozen]
        with self._only(slice(self.frozen, None)), entry.register_forward_pre_hook(_first_argument(lower)):
            return self.transformer(**inputs).last_hidden_state

    def _lower(self, inputs: dict[str, Tensor]) -> Tensor:
        """Return what the frozen layers hand to the first trained one."""
        outputs: list[Any] = []
        with (
            self._as_frozen(),
            self.layers[self.frozen - 1].register_forward_hook(lambda *call: outputs.append(call[2])),
            self._only(slice(self.frozen)),
        ):
            self.transformer(**inputs)
        return outputs[0][0] if isinstance(outputs[0], tuple) else outputs[0]

    @contextmanager
    def _as_frozen(self) -> Iterator[None]:
        """Frozen layers run without dropout or gradients."""
        training = self.transformer.training
        self.transformer.eval()
        try:
            with torch.no_grad():
                yield
        finally:
            self.transformer.train(training)

    @property
    def layers(self) -> nn.ModuleList:
        return self.transformer.get_submodule(self._layers_name())

    def _layers_name(self) -> str:
        for name, module in self.transformer.named_modules():
            if isinstance(module, nn.ModuleList) and len(module) == self.depth:
                return name
        raise InputError(
            "This backbone has no stack of separate layers. Set frozen_layers to 0, and leave int8 out."
        )

    @contextmanager
    def _only(self, part: slice) -> Iterator[None]:
        """Let the transformer's own forward pass, whatever its architecture, run some of its layers."""
        name, layers = self._layers_name(), self.layers
        self.transformer.set_submodule(name, layers[part])
        try:
            yield
        finally:
            self.transformer.set_submodule(name, layers)


def _describe(source: str, settings: BackboneSettings) -> tuple[Any, Any]:
    config = AutoConfig.from_pretrained(source, trust_remote_code=False)
    for name in ("attention_probs_dropout_prob", "attention_dropout"):
        if hasattr(config, name) and not settings.attention_dropout:
            setattr(config, name, 0.0)
    # With split_special_tokens, a "[SEP]" in a user's text is text.
    return config, AutoTokenizer.from_pretrained(source, trust_remote_code=False, split_special_tokens=True)


def _first_argument(value: Tensor) -> Callable[[nn.Module, tuple[Any, ...]], tuple[Any, ...]]:
    return lambda _, arguments: (value, *arguments[1:])
