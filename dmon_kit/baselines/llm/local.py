"""A Hugging Face model that answers in this process: greedily, or with each choice's likelihood."""

import json
import time
from dataclasses import replace
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM

from dmon_kit.baselines.llm.prompts import Question
from dmon_kit.baselines.llm.replies import CUT_OFF, EMPTY, TOO_LONG, Reply, ReplyCache
from dmon_kit.common.progress import track
from dmon_kit.training.backbone.hub import fetching, quiet_hub, tokenizer_of, with_weights
from dmon_kit.training.hardware import find_device
from dmon_kit.training.resources import on_free_cores

Ids = list[int]

PACKABLE = ("llama", "qwen2", "qwen3")  # these take any positions and any attention mask in every layer
PAIRS, DOCUMENTS = 32, 6  # the prompts in one batch of such a model


class LocalModel:
    def __init__(self, name: str, device: str | None = None, *, likelihoods: bool | None = None) -> None:
        place, self.likelihoods = find_device(device), likelihoods
        with fetching("model", name):
            self.config = config = AutoConfig.from_pretrained(name, trust_remote_code=False)
            self.tokenizer = tokenizer_of(name)
            kind = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
            dtype = torch.float32 if place.type == "cpu" else "auto"
            self.model = with_weights(kind, name, dtype=dtype).to(place)
        self.room = getattr(config, "max_position_embeddings", None) or float("inf")
        self.packs = config.model_type in PACKABLE and not getattr(config, "sliding_window", None)
        ends = self.model.generation_config.eos_token_id
        self.ends = {self.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])} - {None}

    @torch.inference_mode()
    def ask(self, questions: dict[str, Question], cache: ReplyCache) -> dict[str, Reply]:
        """Answer `questions`, which are all of one kind, by their keys, and store each batch when done."""
        keys, replies = list(questions), dict.fromkeys(questions, Reply(failure=TOO_LONG))
        answer, size = (self._choose, PAIRS) if questions[keys[0]].choices else (self._write, DOCUMENTS)
        starts = range(0, len(keys), size if self.packs else 1)
        for start in track(starts, "batches answered", len(starts)):
            started = time.monotonic()
            prompts = {key: self.encode(questions[key]) for key in keys[start : start + starts.step]}
            if batch := [key for key in prompts if len(prompts[key]) + questions[key].limit <= self.room]:
                answers = answer([prompts[key] for key in batch], [questions[key] for key in batch])
                seconds = (time.monotonic() - started) / len(batch)
                done = {key: replace(one, seconds=seconds) for key, one in zip(batch, answers, strict=True)}
                cache.put(done)
                replies |= done
        return replies

    def encode(self, question: Question) -> Ids:
        messages = question.messages
        if self.tokenizer.chat_template:
            text = self.tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
            return self.tokenizer.encode(text, add_special_tokens=False, verbose=False)
        turns = (turn["content"] + ("\n" if turn["role"] == "user" else "\n\n") for turn in messages)
        return self.tokenizer.encode("".join(turns), verbose=False)

    @on_free_cores()
    def _write(self, prompts: list[Ids], questions: list[Question]) -> list[Reply]:
        """Reply in free text, with the library's greedy decoding."""
        rows = [torch.tensor(prompt, device=self.model.device) for prompt in prompts]
        ids = pad_sequence(rows, batch_first=True, padding_value=-1, padding_side="left")
        options: dict[str, Any] = {"do_sample": False, "num_beams": 1, "repetition_penalty": 1.0}
        options |= {"eos_token_id": list(self.ends), "max_new_tokens": max(q.limit for q in questions)}
        with quiet_hub():
            outputs = self.model.generate(ids.clamp(min=0), attention_mask=(ids >= 0).long(), **options)
        replies, written = [], outputs[:, 1 if self.config.is_encoder_decoder else ids.shape[1] :].tolist()
        for prompt, question, tokens in zip(prompts, questions, written, strict=True):
            end = next((k + 1 for k, token in enumerate(tokens) if token in self.ends), question.limit)
            tokens = tokens[: min(end, question.limit)]
            text = self.tokenizer.decode(tokens, skip_special_tokens=True)
            failure = CUT_OFF if tokens[-1] not in self.ends else None if text.strip() else EMPTY
            replies.append(Reply(text, failure, tokens=len(prompt + tokens)))
        return replies

    @on_free_cores()
    def _choose(self, prompts: list[Ids], questions: list[Question]) -> list[Reply]:
        """Reply with the choice that greedy decoding reaches, or with their likelihoods as a JSON list."""
        choices, end, replies = questions[0].choices, self.tokenizer.eos_token_id, []
        answers = [[*self.tokenizer.encode(choice, add_special_tokens=False), end] for choice in choices]
        if not self.likelihoods:
            answers = [_until_unique(answer, answers) for answer in answers]
        paths = [[tuple(answer[: k + 1]) for k in range(len(answer))] for answer in answers]
        for prompt, values in zip(prompts, self._log_probabilities(prompts, answers).tolist(), strict=True):
            # Answers that start alike get the very same numbers for that start, whatever the rounding.
            by_prefix = dict(zip((prefix for path in paths for prefix in path), values, strict=True))
            steps = [[by_prefix[prefix] for prefix in path] for path in paths]
            if self.likelihoods:
                replies.append(Reply(json.dumps(list(map(sum, steps))), tokens=len(prompt)))
            else:
                best = steps.index(max(steps))  # lists compare by their first difference, as greedy does
                replies.append(Reply(choices[best], tokens=len(prompt + answers[best])))
        return replies

    def _log_probabilities(self, prompts: list[Ids], answers: list[Ids]) -> Tensor:
        """Return (prompts, tokens): the log-probability of each token of each answer after each prompt."""
        model, (prompt, *_) = self.model, prompts
        padded = pad_sequence(list(map(torch.tensor, answers)), True, padding_value=-1).to(model.device)
        real, padded = padded >= 0, padded.clamp(min=0)
        ids, rows = padded.new_tensor([prompt]), torch.arange(int(real.sum()))[None]
        if self.packs:
            logits, rows = _packed_logits(model, prompts, answers)
        elif self.config.model_type == "t5":
            # Its positions are relative, so the answers can share one row, and one reading of the prompt.
            owners = real.nonzero()[:, 0]
            row = model.prepare_decoder_input_ids_from_labels(padded)[real][None]
            mask = _attention_mask(model, (owners == owners[:, None]).tril())
            logits = model(ids, decoder_input_ids=row, decoder_attention_mask=mask, use_cache=False).logits[0]
        elif self.config.is_encoder_decoder:
            read = model.get_encoder()(input_ids=ids).last_hidden_state
            logits = model(encoder_outputs=(read.expand(len(answers), -1, -1),), labels=padded).logits[real]
        else:
            whole, length = torch.cat([ids.expand(len(answers), -1), padded[:, :-1]], 1), padded.shape[1]
            logits = model(input_ids=whole, logits_to_keep=length).logits[:, -length:][real]
        return logits.float().log_softmax(-1)[rows, padded[real]]


def _packed_logits(model: Any, prompts: list[Ids], answers: list[Ids]) -> tuple[Tensor, Tensor]:
    """Return logits (rows, vocabulary), and the row (prompts, tokens) that predicts each answer's tokens.

    All prompts and answers form one tree of tokens, so the model reads whatever they share only once.
    The tree is laid out as one sequence, in which each token sees the tokens on its way from the root.
    """
    nodes: dict[tuple[int, int], int] = {}  # from a parent and a token to their node

    def walk(node: int, tokens: Ids) -> list[int]:
        return list(accumulate(tokens, lambda *edge: nodes.setdefault(edge, len(nodes)), initial=node))

    ends = [walk(-1, prompt)[-1] for prompt in prompts]
    wanted = [[node for answer in answers for node in walk(end, answer[:-1])] for end in ends]
    seen = torch.eye(len(nodes), dtype=torch.bool)
    for (parent, _), node in nodes.items():
        if parent >= 0:
            seen[node] |= seen[parent]
    ids = torch.tensor([[token for _, token in nodes]], device=model.device)
    seen, (kept, rows) = seen.to(model.device), ids.new_tensor(wanted).unique(return_inverse=True)
    tree = {"position_ids": seen.sum(1)[None] - 1, "attention_mask": _attention_mask(model, seen)}
    return model(input_ids=ids, logits_to_keep=kept, use_cache=False, **tree).logits[0], rows


def _attention_mask(model: Any, seen: Tensor) -> Tensor:
    return torch.zeros_like(seen, dtype=model.dtype).masked_fill(~seen, -torch.inf)[None, None]


def _until_unique(answer: Ids, answers: list[Ids]) -> Ids:
    """Return the shortest start of `answer` that no other answer has. Greedy decoding needs no more."""
    starts = (answer[:k] for k in range(1, len(answer)))
    return next((s for s in starts if sum(other[: len(s)] == s for other in answers) == 1), answer)
