"""Local decoding, on real but tiny untrained models."""

from contextlib import closing
from dataclasses import replace

import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from dmon_kit.errors import InputError
from dmon_kit.llm.local import LocalModel
from dmon_kit.llm.packing import PackedDecoder
from dmon_kit.llm.prompts import Question
from dmon_kit.llm.replies import ReplyCache

CHOICES = ["elab", *(f"{stem}-{end}" for stem in ("elab", "x", "z") for end in "abcdefgh")]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """Load a model of the given architecture that reads one byte a token."""

    def build(kind):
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
        if kind == "t5":
            config = transformers.T5Config(num_decoder_layers=1, d_ff=32, decoder_start_token_id=0, **sizes)
            model = transformers.AutoModelForSeq2SeqLM.from_config(config)
        else:
            sizes |= {"intermediate_size": 32, "num_key_value_heads": 1, "max_position_embeddings": 128}
            config = transformers.AutoConfig.for_model(kind, initializer_range=0.5, **sizes)
            model = transformers.AutoModelForCausalLM.from_config(config)
        model.save_pretrained(folder)
        return LocalModel(str(folder), "cpu")

    return build


def ask(model, folder, texts, **fields):
    questions = {
        str(k): replace(Question([{"role": "user", "content": text}], [(k // 3, 9)], 6), **fields)
        for k, text in enumerate(texts)
    }
    with closing(ReplyCache(folder / "cache", "tiny")) as cache:
        replies = model.ask(questions, cache)
        assert replies == {key: cache.get(key) for key in questions}
    return [(reply.text, reply.failure) for reply in replies.values()]


TEXTS = [
    f"Shared start. {source} and {target}" for source in ("a", "bcd", "be") for target in ("x", "yz", "x ?")
]
TEXTS += ["Same", "Same", "Same but longer", "Alone"]


@pytest.mark.parametrize("kind", ["llama", "qwen2", "qwen3"])
@pytest.mark.parametrize("choices", [(), CHOICES])
def test_packed_decoding_equals_the_librarys_own(load, tmp_path, kind, choices):
    model = load(kind)
    assert isinstance(model.decode, PackedDecoder)
    packed = ask(model, tmp_path, TEXTS, choices=choices)
    model.decode = model._generate
    assert packed == ask(model, tmp_path, TEXTS, choices=choices)
    assert len(set(packed)) > 1


@pytest.mark.parametrize("kind", ["llama", "gpt2", "t5"])
def test_a_question_with_choices_gets_one(load, tmp_path, kind):
    assert set(ask(load(kind), tmp_path, TEXTS[:4], choices=CHOICES)) <= {(c, None) for c in CHOICES}


def test_overlong_prompts_and_replies_fail(load, tmp_path):
    replies = ask(load("llama"), tmp_path, ["short", "long " * 30, "short too"], limit=2)
    assert [failure for _, failure in replies] == ["cut off", "prompt too long", "cut off"]


def test_a_folder_without_a_model(tmp_path):
    with pytest.raises(InputError, match="give base_url"):
        LocalModel(str(tmp_path))
