"""A Hugging Face encoder that turns token sequences into states, with little padding."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel

from dmon_kit.common.errors import InputError
from dmon_kit.common.progress import track
from dmon_kit.common.settings import BackboneSettings
from dmon_kit.training.backbone import int8
from dmon_kit.training.backbone.hub import fetching, tokenizer_of, with_weights
from dmon_kit.training.backbone.packed import Packed
from dmon_kit.training.backbone.padded import Padded
from dmon_kit.training.backbone.stack import Pool, Stack, first_position
from dmon_kit.training.backbone.tokens import Text, Tokens
from dmon_kit.training.hardware import autocast, has_native_bf16, recomputed, resolve_precision
from dmon_kit.training.kernels import replace_layers
from dmon_kit.training.resources import free_memory, on_free_cores


class Backbone(nn.Module):
    """Models keep it in an attribute named `backbone`, which gives it its own learning rate."""

    recompute_above: float = 6 * 10**7  # tokens x layers x width in one step: about 5 GB of activations

    def __init__(self, transformer: Any, tokenizer: Any, settings: BackboneSettings) -> None:
        super().__init__()
        self.transformer, self.tokenizer = transformer, tokenizer
        self.width: int = transformer.config.hidden_size
        self.depth: int = transformer.config.num_hidden_layers
        positions = getattr(transformer.config, "max_position_embeddings", settings.max_tokens)
        self.limit: int = min(settings.max_tokens, positions - first_position(transformer))
        self.frozen = settings.frozen_layers
        self.packed = Packed(transformer, self.frozen)
        self.padded = Padded(transformer, self.frozen, padding=tokenizer.pad_token_id or 0, limit=self.limit)
        self.precision: str = settings.precision
        self.reserve: int | None = None  # bytes of memory that the cache of frozen layers leaves free
        replace_layers(transformer)
        if self.frozen >= self.depth:
            raise InputError(
                f"frozen_layers is {self.frozen}, but {settings.backbone} has {self.depth} layers. "
                f"Use at most {self.depth - 1}."
            )
        transformer.get_input_embeddings().weight.register_post_accumulate_grad_hook(_make_dense)
        if settings.freeze_embeddings:
            transformer.get_input_embeddings().requires_grad_(False)
        if self.frozen:
            self._frozen_part().requires_grad_(False)

    @classmethod
    def pretrained(cls, settings: BackboneSettings) -> Self:
        """Load `settings.backbone` from its folder, the cache or the hub. No code of its own is run."""
        with fetching("backbone", settings.backbone):
            config, tokenizer = _describe(settings.backbone, settings, settings.backbone_revision)
            transformer = with_weights(
                AutoModel,
                settings.backbone,
                config=config,
                dtype=torch.float32,
                revision=settings.backbone_revision,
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
        int8.quantize(self.padded.layers)
        self.precision = "fp32"

    def round_weights(self) -> None:
        """Round the layers' weights once, where every pass in bf16 would. It is then for prediction alone."""
        for module in self.padded.layers.modules():
            if self.predicts_in_bf16 and isinstance(module, nn.Linear):
                module.bfloat16()

    @property
    def device(self) -> torch.device:
        return self.transformer.get_input_embeddings().weight.device

    @property
    def predicts_in_bf16(self) -> bool:
        """A processor that has bf16 predicts in it unless the model was trained in fp32. A GPU never does."""
        return self.precision in ("auto", "bf16") and self.device.type == "cpu" and has_native_bf16()

    @property
    def stack(self) -> Stack:
        return self.packed if self.packed.usable else self.padded

    def forward(self, sequences: Sequence[Tokens], pool: Pool = None) -> list[Tensor]:
        """Return each sequence's token states (length, d), or their "mean" or "first", in order."""
        load = sum(map(len, sequences)) * (self.depth - self.frozen) * self.width
        recompute = torch.is_grad_enabled() and load > self.recompute_above
        bf16 = not torch.is_grad_enabled() and self.predicts_in_bf16
        found: dict[Tokens, Tensor] = {}
        # A pass reads a few word vectors, and would otherwise fill a gradient for the whole vocabulary.
        self.transformer.get_input_embeddings().sparse = self.device.type == "cpu"
        with autocast("bf16", self.device) if bf16 else nullcontext():
            for chunk in self.stack.chunks(sequences):
                with on_free_cores():
                    top = partial(self.stack.top, chunk)
                    states = recomputed(top, self.device) if recompute else top()
                    found.update(zip(chunk, self.stack.pooled(chunk, states, pool), strict=True))
        return [found[tokens] for tokens in sequences]

    def read(self, texts: Sequence[Text]) -> list[Tensor]:
        """Return the states (tokens, d) of each whole text, joined from its windows."""
        states = iter(self([window for text in texts for window in text.windows]))
        return [torch.cat([next(states)[kept] for kept in text.kept]) for text in texts]

    def share_frozen_outputs(self) -> None:
        """Take what earlier runs of this process computed with the same frozen layers, and add to it."""
        if self.frozen and self.packed.usable:
            self.packed.share_outputs(self._frozen_part())

    def precompute(self, sequences: Sequence[Tokens]) -> None:
        """Keep the frozen layers' output with `sequences`, which every epoch would compute anew.

        It stops once half of the memory that was free at first is in use, whichever process took it.
        """
        if not self.frozen:
            return
        self.reserve = self.reserve or free_memory(self.device) // 2
        for chunk in track(list(self.stack.chunks(sequences)), "caching the frozen layers, pass"):
            if free_memory(self.device) < self.reserve:
                return
            with on_free_cores(), autocast(resolve_precision(self.precision, self.device), self.device):
                for tokens, row in zip(chunk, self.stack.lower(chunk), strict=True):
                    tokens.lower = row[: len(tokens)]

    def _frozen_part(self) -> nn.Module:
        return nn.ModuleList([self.transformer.embeddings, *self.padded.layers[: self.frozen]])


def _make_dense(weight: Tensor) -> None:
    """A hook for after the backward pass, since the optimiser takes no sparse gradient."""
    if weight.grad is not None:
        weight.grad = weight.grad.to_dense()


def _describe(source: str, settings: BackboneSettings, revision: str | None = None) -> tuple[Any, Any]:
    config = AutoConfig.from_pretrained(source, revision=revision, trust_remote_code=False)
    for name in ("attention_probs_dropout_prob", "attention_dropout"):
        if hasattr(config, name) and not settings.attention_dropout:
            setattr(config, name, 0.0)
    # With split_special_tokens, a "[SEP]" in a user's text is text.
    return config, tokenizer_of(source, revision=revision, split_special_tokens=True)
