"""Greedy decoding of prompts that start alike, reading what they share only once.

The prompts' own tokens are laid end to end behind the shared start, with no padding, and a mask lets
each token see the start and its own prompt. The start's keys and values are kept for the next batch.
"""

import inspect
from collections.abc import Callable, Sequence
from itertools import accumulate, takewhile
from typing import Any

import torch
from transformers import DynamicCache

SHARED = -1

# The tokens that may follow a reply so far: None for any, and an empty list once it is complete.
Allowed = Callable[[int, list[int]], list[int] | None]


def can_pack(config: Any) -> bool:
    """Whether the architecture is known to take any attention mask in every layer."""
    return config.model_type in ("llama", "qwen2", "qwen3") and not getattr(config, "sliding_window", None)


class PackedDecoder:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.cache = DynamicCache()
        renamed = "cache" in inspect.signature(model.forward).parameters  # during transformers 5
        self.cache_argument = "cache" if renamed else "past_key_values"
        self.start: list[int] = []  # the tokens at the front of the cache that every prompt sees
        self.owners: list[int] = []  # for each token in the cache, its prompt or SHARED

    @torch.inference_mode()
    def __call__(self, prompts: Sequence[list[int]], allowed: Allowed) -> list[list[int]]:
        start = _common([prompt[:-1] for prompt in prompts])
        kept = len(_common([start, self.start]))
        if kept < len(self.owners):
            self.cache.crop(kept - len(self.owners))
        self.start, self.owners = start, self.owners[:kept]

        replies: list[list[int]] = [[] for _ in prompts]
        unread = {SHARED: start[kept:]} | {row: prompt[len(start) :] for row, prompt in enumerate(prompts)}
        while unread:
            lengths = {row: len(prompts[row]) + len(replies[row]) for row in unread if row != SHARED}
            logits = self._read(unread, lengths | {SHARED: len(start)})
            for row, scores in zip(lengths, logits, strict=True):
                options = allowed(row, replies[row])
                replies[row].append(
                    options[int(scores[options].argmax())] if options else int(scores.argmax())
                )
            unread = {row: replies[row][-1:] for row in lengths if allowed(row, replies[row]) != []}
        return replies

    def _read(self, unread: dict[int, list[int]], lengths: dict[int, int]) -> torch.Tensor:
        """Add tokens to the cache. Return the logits (prompts, vocabulary) after each prompt's last one."""

        def tensor(values: list[int]) -> torch.Tensor:
            return torch.tensor(values, device=self.model.device)

        tokens = [token for part in unread.values() for token in part]
        positions = [p for row, part in unread.items() for p in range(lengths[row] - len(part), lengths[row])]
        ends = accumulate(map(len, unread.values()))
        self.owners += [row for row, part in unread.items() for _ in part]
        keys = tensor(self.owners)  # (all,)
        queries = keys[-len(tokens) :, None]  # (new, 1)
        seen = ((keys == queries) | (keys == SHARED)).tril(len(keys) - len(tokens))  # (new, all)
        mask = torch.zeros_like(seen, dtype=self.model.dtype).masked_fill(~seen, -torch.inf)
        return self.model(
            input_ids=tensor(tokens)[None],
            position_ids=tensor(positions)[None],
            attention_mask=mask[None, None],
            use_cache=True,
            logits_to_keep=tensor([end - 1 for row, end in zip(unread, ends, strict=True) if row != SHARED]),
            **{self.cache_argument: self.cache},
        ).logits[0]


def _common(sequences: Sequence[list[int]]) -> list[int]:
    columns = zip(*sequences, strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]
