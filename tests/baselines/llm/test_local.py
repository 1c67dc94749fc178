"""Local decoding, on real but tiny untrained models."""

import json
from dataclasses import replace

import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import dmon_kit as dk
from dmon_kit.baselines.llm.local import LocalModel
from dmon_kit.baselines.llm.prompts import Question
from dmon_kit.baselines.llm.replies import Reply, ReplyCache
from dmon_kit.common.errors import InputError

CHOICES = ["elab", *(f"{stem}-{end}" for stem in ("elab", "x", "z") for end in "abcdefgh")]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """Load a model of the given architecture that reads one byte a token."""

    def build(kind, **options):
        folder = tmp_path_factory.mktemp(kind)
        signs = ["</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
        tokenizer = Tokenizer(models.BPE({sign: k for k, sign in enumerate(signs)}, []))
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        chat = "{% for m in messages %}{{ m.content }}</s>{% endfor %}" if kind == "llama" else None
        transformers.PreTrainedTokenizerFast(
            tokenizer_object=tokenizer, eos_token="</s>", chat_template=chat
        ).save_pretrained(folder)
        sizes = {"vocab_size": len(signs), "eos_token_id": 0, "bos_token_id": 0, "pad_token_id": 0}
        sizes |= {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
        torch.manual_seed(0)
        if kind in ("t5", "mt5"):
            sizes |= {"num_decoder_layers": 1, "d_ff": 32, "decoder_start_token_id": 0}
            config = transformers.AutoConfig.for_model(kind, **sizes)
            model = transformers.AutoModelForSeq2SeqLM.from_config(config)
        else:
            sizes |= {"intermediate_size": 32, "num_key_value_heads": 1, "max_position_embeddings": 128}
            config = transformers.AutoConfig.for_model(kind, initializer_range=0.5, **sizes)
            model = transformers.AutoModelForCausalLM.from_config(config)
        model.save_pretrained(folder)
        return LocalModel(str(folder), "cpu", **options)

    return build


def ask(model, folder, texts, **fields):
    questions = {
        str(k): replace(Question([{"role": "user", "content": text}], [(k // 3, 9)], 6), **fields)
        for k, text in enumerate(texts)
    }
    cache = ReplyCache(folder / "cache", "tiny")
    replies = model.ask(questions, cache)
    assert cache.get(questions) == {k: r for k, r in replies.items() if r.failure != "prompt too long"}
    return [(reply.text, reply.failure) for reply in replies.values()]


TEXTS = [
    f"Shared start. {source} and {target}" for source in ("a", "bcd", "be") for target in ("x", "yz", "x ?")
]
TEXTS += ["Same", "Same", "Same but longer", "Alone"]


def encoded(model, text):
    return model.encode(Question([{"role": "user", "content": text}], [], 0))


def spelt(model, choices):
    return [[*model.tokenizer.encode(choice, add_special_tokens=False), 0] for choice in choices]


@pytest.mark.parametrize("kind", ["llama", "qwen2", "qwen3", "gpt2", "t5"])
def test_a_choice_is_what_the_library_decodes_when_it_is_held_to_the_choices(load, tmp_path, kind):
    model = load(kind)
    answers = spelt(model, CHOICES)

    def alone(text):
        prompt = encoded(model, text)
        skip = 1 if kind == "t5" else len(prompt)

        def allowed(_, ids):
            return [a[len(ids) - skip] for a in answers if a[: len(ids) - skip] == ids[skip:].tolist()]

        ids = model.model.generate(torch.tensor([prompt]), prefix_allowed_tokens_fn=allowed, max_new_tokens=9)
        return CHOICES[answers.index(ids[0, skip:].tolist())], None

    assert ask(model, tmp_path, TEXTS, choices=CHOICES) == list(map(alone, TEXTS))


@pytest.mark.parametrize("kind", ["llama", "qwen2", "t5"])
def test_free_text_does_not_depend_on_the_batch(load, tmp_path, kind):
    model = load(kind)
    together = ask(model, tmp_path, TEXTS[5:])
    assert together == [ask(model, tmp_path, [text])[0] for text in TEXTS[5:]]
    assert kind == "t5" or len(set(together)) > 1


def test_overlong_prompts_and_replies_fail(load, tmp_path):
    replies = ask(load("llama"), tmp_path, ["short", "long " * 30, "short too"], limit=2)
    assert [failure for _, failure in replies] == ["cut off", "prompt too long", "cut off"]


@pytest.mark.parametrize("kind", ["llama", "gpt2", "t5", "mt5"])
def test_each_choice_gets_the_likelihood_that_the_library_gives_it_alone(load, tmp_path, kind):
    scorer, choices = load(kind, likelihoods=True), ["none", "a", "support"]
    _, (text, _) = ask(scorer, tmp_path, ["Why not?", "Why?"], choices=choices)
    prompt = encoded(scorer, "Why?")
    for answer, found in zip(spelt(scorer, choices), json.loads(text), strict=True):
        ids, labels = (prompt, answer) if "t5" in kind else (prompt + answer, [-100] * len(prompt) + answer)
        loss = scorer.model(input_ids=torch.tensor([ids]), labels=torch.tensor([labels])).loss
        assert found == pytest.approx(-loss.item() * len(answer), abs=1e-3)


def test_a_threshold_on_dev_finds_links_that_are_never_the_likeliest_answer(load, small, monkeypatch):
    def shy(self, questions, cache):
        return {k: Reply(json.dumps([-0.1, -3 if q.cells == [(1, 0)] else -6])) for k, q in questions.items()}

    monkeypatch.setattr(LocalModel, "ask", shy)
    run = dk.train(small, "demo", system="llm", model=load("t5").model.name_or_path, likelihoods=True)
    assert run.metrics["test"]["macro_f1"] == 100
    assert -5.9 <= run.record.found["log_odds_threshold"] < -2.9
    assert dk.results("demo").variant[0].endswith("(local, pair prompt, 2-shot, likelihoods)")
    with pytest.raises(InputError, match="goes with a local model"):
        dk.train(small, "demo", system="llm", prompt="document", likelihoods=True)
