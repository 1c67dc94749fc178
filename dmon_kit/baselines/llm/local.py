"""A Hugging Face model that answers in this process: greedily, or with each choice's likelihood."""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM

from dmon_kit.baselines.llm.packing import Allowed, PackedDecoder, can_pack
from dmon_kit.baselines.llm.prompts import Question
from dmon_kit.baselines.llm.replies import CUT_OFF, EMPTY, TOO_LONG, Reply, ReplyCache
from dmon_kit.common.progress import track
from dmon_kit.training.backbone.hub import fetching, quiet_hub, tokenizer_of, with_weights
from dmon_kit.training.hardware import find_device

# Packed prompts attend across the whole batch before the mask applies, so long ones go in small batches.
PAIRS, DOCUMENTS = 16, 6


class LocalModel:
    """Where a question has choices, only tokens that continue one of them may come next."""

    def __init__(self, name: str, device: str | None = None) -> None:
        place = find_device(device)
        with fetching("model", name, "For a service's model, give base_url too. "):
            self.config = AutoConfig.from_pretrained(name, trust_remote_code=False)
            self.tokenizer = tokenizer_of(name)
            kind = AutoModelForSeq2SeqLM if self.config.is_encoder_decoder else AutoModelForCausalLM
            dtype = torch.float32 if place.type == "cpu" else "auto"
            self.model = with_weights(kind, name, dtype=dtype).to(place)
        self.room = getattr(self.config, "max_position_embeddings", None) or float("inf")
        ends = self.model.generation_config.eos_token_id
        self.ends = {self.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])} - {None}
        self.decode = PackedDecoder(self.model) if can_pack(self.config) else self._generate

    def ask(self, questions: dict[str, Question], cache: ReplyCache) -> dict[str, Reply]:
        """Answer `questions` by their keys, storing each batch as it is done."""
        replies: dict[str, Reply] = {}
        batches = list(_batches(questions))
        for keys in track(batches, "batches answered", len(batches)):
            started = time.monotonic()
            answers = self._answer([questions[key] for key in keys])
            seconds = (time.monotonic() - started) / len(keys)
            done = {key: replace(reply, seconds=seconds) for key, reply in zip(keys, answers, strict=True)}
            cache.put(done)
            replies |= done
        return replies

    def _answer(self, questions: Sequence[Question]) -> list[Reply]:
        prompts = [self._encode(question.messages) for question in questions]
        rows = [k for k, question in enumerate(questions) if len(prompts[k]) + question.limit <= self.room]
        spellings = self._spell(questions[0].choices)

        def fitting(reply: list[int]) -> list[str]:
            return [choice for choice, tokens in spellings.items() if tokens[: len(reply)] == reply]

        def allowed(row: int, reply: list[int]) -> list[int] | None:
            over = bool(reply) and reply[-1] in self.ends
            if not spellings:
                return [] if over or len(reply) >= questions[rows[row]].limit else None
            if over or (reply and len(fitting(reply)) == 1):
                return []  # the rest of the label is known
            return sorted({spellings[choice][len(reply)] for choice in fitting(reply)})

        replies = [Reply(failure=TOO_LONG)] * len(questions)
        outputs = self.decode([prompts[k] for k in rows], allowed) if rows else []
        for k, output in zip(rows, outputs, strict=True):
            text = (
                fitting(output)[0] if spellings else self.tokenizer.decode(output, skip_special_tokens=True)
            )
            failure = CUT_OFF if not spellings and output[-1] not in self.ends else None
            replies[k] = Reply(
                text, failure or (None if text.strip() else EMPTY), tokens=len(prompts[k] + output)
            )
        return replies

    def _encode(self, messages: list[dict[str, str]]) -> list[int]:
        if self.tokenizer.chat_template:
            text = self.tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
            return self.tokenizer.encode(text, add_special_tokens=False, verbose=False)
        turns = (turn["content"] + ("\n" if turn["role"] == "user" else "\n\n") for turn in messages)
        return self.tokenizer.encode("".join(turns), verbose=False)

    def _spell(self, choices: Sequence[str]) -> dict[str, list[int]]:
        end = self.tokenizer.eos_token_id
        return {choice: [*self.tokenizer.encode(choice, add_special_tokens=False), end] for choice in choices}

    def _generate(self, prompts: Sequence[list[int]], allowed: Allowed) -> list[list[int]]:
        """The library's own decoding, a prompt at a time, which suits every architecture."""

        def one(row: int, prompt: list[int]) -> list[int]:
            skip = 1 if self.config.is_encoder_decoder else len(prompt)

            def complete(ids: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
                return torch.tensor([allowed(row, ids[0, skip:].tolist()) == []], device=ids.device)

            def narrow(ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
                if options := allowed(row, ids[0, skip:].tolist()):
                    scores, free = torch.full_like(scores, -torch.inf), scores
                    scores[:, options] = free[:, options]
                return scores

            ids = torch.tensor([prompt], device=self.model.device)
            greedy = {"do_sample": False, "num_beams": 1, "repetition_penalty": 1.0, "max_new_tokens": 2**15}
            with quiet_hub():
                output = self.model.generate(
                    ids,
                    attention_mask=torch.ones_like(ids),
                    logits_processor=[narrow],
                    stopping_criteria=[complete],
                    **greedy,
                )
            return output[0, skip:].tolist()

        return [one(row, prompt) for row, prompt in enumerate(prompts)]


class LocalScorer(LocalModel):
    """Replies with a JSON list: the log-likelihood of each choice as the whole answer."""

    def _answer(self, questions: Sequence[Question]) -> list[Reply]:
        return [self._score(self._encode(question.messages), question) for question in questions]

    @torch.inference_mode()
    def _score(self, prompt: list[int], question: Question) -> Reply:
        if len(prompt) + question.limit > self.room:
            return Reply(failure=TOO_LONG)
        spelt = [torch.tensor(tokens) for tokens in self._spell(question.choices).values()]
        answers = pad_sequence(spelt, batch_first=True, padding_value=-1).to(self.model.device)
        real = answers >= 0
        logits = self._logits(answers.new_tensor([prompt]), answers.clamp(min=0), real)
        each = logits.float().log_softmax(-1).gather(-1, answers[real][:, None])[:, 0]
        totals = [part.sum().item() for part in each.split(list(map(len, spelt)))]
        return Reply(json.dumps(totals), tokens=len(prompt))

    def _logits(self, prompt: torch.Tensor, answers: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
        """Return the logits (tokens, vocabulary) before each token of the answers that is no padding."""
        count, length = answers.shape
        if self.config.model_type == "t5":
            # Its positions are relative, so the answers can share one row, and one reading of the prompt.
            owners = real.nonzero()[:, 0]
            seen = (owners == owners[:, None]).tril()
            mask = torch.zeros_like(seen, dtype=self.model.dtype).masked_fill(~seen, -torch.inf)
            row = self.model.prepare_decoder_input_ids_from_labels(answers)[real]
            packed = {"decoder_input_ids": row[None], "decoder_attention_mask": mask[None, None]}
            return self.model(input_ids=prompt, use_cache=False, **packed).logits[0]
        if self.config.is_encoder_decoder:
            read = self.model.get_encoder()(input_ids=prompt).last_hidden_state
            return self.model(encoder_outputs=(read.expand(count, -1, -1),), labels=answers).logits[real]
        whole = torch.cat([prompt.expand(count, -1), answers[:, :-1]], 1)
        return self.model(input_ids=whole, logits_to_keep=length).logits[:, -length:][real]


def _batches(questions: dict[str, Question]) -> Iterator[list[str]]:
    """Keep the pairs of one source unit together, since their prompts share the most."""
    batch: list[str] = []
    for key, question in questions.items():
        full = len(batch) == (PAIRS if question.choices else DOCUMENTS)
        if batch and (full or question.cells[0][0] != questions[batch[0]].cells[0][0]):
            yield batch
            batch = []
        batch.append(key)
    if batch:
        yield batch
