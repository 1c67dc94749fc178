"""Each fast path of the backbone, against the transformer's own forward pass on one sequence."""

import shutil
from importlib.util import find_spec

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

import dmon_kit as dk
from dmon_kit.common.settings import BackboneSettings
from dmon_kit.training.backbone import Backbone, int8, packed
from dmon_kit.training.backbone.tokens import tokenize

FAMILIES = ["Bert", "Roberta", "XLMRoberta", "Camembert", "DistilBert", "MPNet", "ModernBert"]
needs_int8 = pytest.mark.skipif(not int8.available(torch.device("cpu")), reason="needs an x86 processor")


@pytest.fixture(scope="module")
def tokenizer(tiny_backbone):
    return transformers.AutoTokenizer.from_pretrained(tiny_backbone)


@pytest.fixture
def units(tokenizer, sample):
    return tokenize(tokenizer, [unit.text for unit in sample.splits["dev"][0].units], 64)


def build(family, tokenizer, frozen_layers=0, precision="fp32", **changes):
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 16}
    special = dict.fromkeys(["bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"], 2)
    config = getattr(transformers, f"{family}Config")(
        vocab_size=len(tokenizer), pad_token_id=0, initializer_range=0.2, **sizes | special | changes
    )
    torch.manual_seed(0)
    settings = BackboneSettings(frozen_layers=frozen_layers, precision=precision)
    return Backbone(transformers.AutoModel.from_config(config), tokenizer, settings).eval()


def one_by_one(backbone, units):
    return [backbone.transformer(torch.tensor(t.ids)[None].long()).last_hidden_state[0] for t in units]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("frozen_layers", "cached"), [(0, False), (2, False), (2, True)])
def test_packing_padding_and_caching_leave_the_states(tokenizer, units, family, frozen_layers, cached):
    backbone = build(family, tokenizer, frozen_layers)
    names = list(backbone.state_dict())
    if cached:
        backbone.precompute(units)
    assert all((tokens.lower is not None) == cached for tokens in units)
    plain = one_by_one(backbone, units)
    pooled = {None: plain, "mean": [x.mean(0) for x in plain], "first": [x[0] for x in plain]}
    for pool, expected in pooled.items():
        torch.testing.assert_close(backbone(units, pool), expected, atol=1e-5, rtol=1e-4)
    assert list(backbone.state_dict()) == names


@pytest.mark.parametrize("family", ["Bert", "MPNet"])  # one is packed, and one padded
@pytest.mark.parametrize("pool", ["mean", "first"])
def test_a_pooled_vector_does_not_keep_its_tokens_in_memory(tokenizer, units, family, pool):
    vectors = build(family, tokenizer)(units, pool)
    assert all(v.untyped_storage().nbytes() <= len(units) * v.nbytes for v in vectors)


@pytest.mark.parametrize("frozen_layers", [0, 2])
@pytest.mark.parametrize("is_packed", [False, True])
def test_packing_and_padding_leave_the_gradients(tokenizer, units, monkeypatch, frozen_layers, is_packed):
    monkeypatch.setattr(packed.Packed, "usable", is_packed)
    monkeypatch.setattr(packed, "TOKENS", 40)  # so that there are several passes
    dropout = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    backbone = build("Bert", tokenizer, frozen_layers, **dropout).train()
    weights = [p for name, p in backbone.named_parameters() if p.requires_grad and "pooler" not in name]
    plain = torch.autograd.grad(torch.cat(one_by_one(backbone, units)).pow(3).mean(), weights)
    torch.cat(backbone(units)).pow(3).mean().backward()
    torch.testing.assert_close([weight.grad for weight in weights], plain, atol=1e-5, rtol=1e-4)


def test_packed_bf16_meets_few_shapes_and_stays_close(tokenizer, units):
    backbone, rows = build("Bert", tokenizer), set()
    backbone.packed.layers[0].intermediate.register_forward_pre_hook(lambda _, x: rows.add(len(x[0])))
    with torch.autocast("cpu", torch.bfloat16):
        rounded = [torch.cat(backbone(units[:k])) for k in (1, 2, 3)]
    assert {size % packed.STEP for size in rows} == {0}
    for k, states in enumerate(rounded, 1):
        plain = torch.cat(one_by_one(backbone, units[:k]))
        assert 0 < (states - plain).norm() / plain.norm() < 0.03


@pytest.mark.parametrize("short", [0, 1000], ids=["attention in bf16", "attention in fp32"])
def test_bf16_gradients_stay_close_to_the_plain_ones(tokenizer, units, monkeypatch, short):
    monkeypatch.setattr(packed, "SHORT", short)
    backbone = build("Bert", tokenizer)
    weights = [p for name, p in backbone.named_parameters() if "layer" in name]

    def gradient(states):
        return torch.cat([g.flatten() for g in torch.autograd.grad(torch.cat(states).pow(3).mean(), weights)])

    with torch.autocast("cpu", torch.bfloat16):
        rounded = backbone(units)
    plain = one_by_one(backbone, units)
    assert (torch.cat(rounded) - torch.cat(plain)).abs().max() < 0.1
    plain = gradient(plain)
    assert (gradient(rounded) - plain).norm() / plain.norm() < 0.03


def test_attention_with_dropout_equals_the_plain_one_when_nothing_is_dropped(tokenizer, units):
    backbone = build("Bert", tokenizer, hidden_dropout_prob=0, attention_probs_dropout_prob=1e-9).train()
    weights = [p for name, p in backbone.named_parameters() if "layer" in name]
    found, plain = torch.cat(backbone(units)), torch.cat(one_by_one(backbone, units))
    torch.testing.assert_close(found, plain, atol=1e-5, rtol=1e-4)
    gradients = [torch.autograd.grad(states.pow(3).mean(), weights) for states in (found, plain)]
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("precision", ["fp32", "auto"])
@torch.no_grad()
def test_the_cache_stops_when_memory_runs_short_and_changes_no_state(
    tokenizer, units, monkeypatch, precision
):
    monkeypatch.setattr(packed, "TOKENS", 1)  # a pass for each unit
    backbone, free = build("Bert", tokenizer, 2, precision), iter([100, 90, 60, 49])
    uncached = backbone(units)
    monkeypatch.setattr("dmon_kit.training.backbone.free_memory", lambda _: next(free))
    backbone.precompute(units)
    assert [tokens.lower is not None for tokens in units] == [k < 2 for k in range(len(units))]
    torch.testing.assert_close(backbone(units), uncached, atol=0, rtol=0)


@pytest.mark.parametrize("kept", ["hidden_dropout_prob", "attention_probs_dropout_prob"])
def test_packed_training_has_each_dropout_but_in_frozen_layers(tokenizer, units, kept):
    dropout = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0, kept: 0.5}
    backbone = build("Bert", tokenizer, 1, **dropout).train()
    assert not torch.equal(backbone(units)[0], backbone(units)[0])
    backbone.precompute(units)
    first = units[0].lower
    backbone.precompute(units)
    assert torch.equal(first, units[0].lower)
    assert backbone.transformer.training


@needs_int8
@given(seed=st.integers(0, 2**16), size=st.sampled_from([0, 1e-6, 1, 1e4]), bias=st.booleans())
def test_an_int8_product_is_close_at_any_scale_and_never_overflows(seed, size, bias):
    torch.manual_seed(seed)
    linear, x = torch.nn.Linear(64, 8, bias).requires_grad_(False), size * torch.randn(2, 5, 64)
    linear.weight[0], x[0, 0, 0], x[0, 0, 1:] = 0.1, -size, size  # the largest sum that the integers can make
    torch.testing.assert_close(int8.Int8Linear(linear)(x), linear(x), atol=0.04 * size + 1e-6, rtol=0)


@needs_int8
@pytest.mark.parametrize("family", ["Bert", "DistilBert", "MPNet", "ModernBert"])
@torch.no_grad()
def test_int8_states_are_close(tokenizer, units, family):
    backbone = build(family, tokenizer)
    plain = torch.cat(backbone(units))
    backbone.quantize()
    assert 0 < (torch.cat(backbone(units)) - plain).norm() / plain.norm() < 0.05


@needs_int8
@torch.no_grad()
def test_int8_gives_the_same_states_a_block_at_a_time(tokenizer, units, monkeypatch):
    backbone = build("Bert", tokenizer)
    backbone.quantize()
    whole, rows = backbone(units), set()
    monkeypatch.setattr(packed, "INT8_BLOCK", 7)
    backbone.packed.layers[0].intermediate.register_forward_pre_hook(lambda _, x: rows.add(len(x[0])))
    torch.testing.assert_close(backbone(units), whole, atol=1e-5, rtol=1e-4)
    assert max(rows) == 7


@needs_int8
def test_an_int8_model_predicts_but_is_not_saved(tiny_run, sample, tmp_path):
    tiny_run.model.save(tmp_path / "model")
    model, docs = dk.load(tmp_path / "model", int8=True), sample.splits["dev"]
    found = dk.score(docs, model.predict_many(docs))
    assert found["macro_f1"] == pytest.approx(tiny_run.metrics["dev"]["macro_f1"], abs=2)
    with pytest.raises(dk.InputError, match="int8=True cannot be saved"):
        model.save(tmp_path / "model", overwrite=True)
    assert dk.load(tmp_path / "model").predict(docs[0]) == tiny_run.model.predict(docs[0])


def test_int8_is_refused_where_it_cannot_run(tokenizer, monkeypatch):
    monkeypatch.setattr(int8.platform, "machine", lambda: "arm64")
    with pytest.raises(dk.InputError, match="needs an x86 processor"):
        build("Bert", tokenizer).quantize()


def test_frozen_outputs_are_shared_only_between_equal_weights(tokenizer, units):
    first, same, other = (build("Bert", tokenizer, frozen_layers=2) for _ in range(3))
    with torch.no_grad():
        other.packed.layers[1].output.dense.weight.mul_(2)
    alone = [backbone(units) for backbone in (first, same, other)]
    for backbone, expected in zip((first, same, other), alone, strict=True):
        backbone.share_frozen_outputs()
        torch.testing.assert_close(backbone(units), expected, atol=0, rtol=0)
    assert first.packed.shared is same.packed.shared is not other.packed.shared
    assert len(first.packed.shared) == 1


@pytest.mark.parametrize("cached", [False, True])
def test_longformer_which_pads_to_its_own_window_can_have_frozen_layers(tokenizer, units, cached):
    dropout = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    backbone = build("Longformer", tokenizer, 2, attention_window=32, **dropout).train()
    if cached:
        backbone.precompute(units)
    torch.testing.assert_close(backbone(units), one_by_one(backbone, units), atol=1e-5, rtol=1e-4)


def test_a_backbone_whose_weights_have_other_names_is_refused(tiny_backbone, tmp_path):
    folder = shutil.copytree(tiny_backbone, tmp_path / "wrapped")
    weights = {f"module.{name}": w.clone() for name, w in load_file(folder / "model.safetensors").items()}
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(dk.InputError, match=r"do not fit its config\.json: \d+ are missing"):
        Backbone.pretrained(BackboneSettings(backbone=str(folder)))


@pytest.mark.skipif(bool(find_spec("sentencepiece")), reason="sentencepiece is installed")
def test_a_tokeniser_that_needs_sentencepiece_gives_the_command(tmp_path):
    transformers.XLMRobertaConfig().save_pretrained(tmp_path)
    (tmp_path / "sentencepiece.bpe.model").write_bytes(b"\n\x0e\n\x05<unk>\x15\0\0\0\0\x18\x02")
    with pytest.raises(dk.InputError, match="pip install sentencepiece"):
        Backbone.pretrained(BackboneSettings(backbone=str(tmp_path)))
