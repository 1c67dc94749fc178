"""Each encoder, against the plain way to compute the same."""

import logging
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import dmon_kit as dk
from dmon_kit.dmon.encoders import Crop
from dmon_kit.dmon.layout import passages
from dmon_kit.dmon.predictor import ENCODERS, RelationModel
from dmon_kit.dmon.settings import RelationSettings
from dmon_kit.training.backbone import Backbone
from dmon_kit.training.backbone.tokens import in_windows, tokenize


@pytest.fixture(scope="module")
def build(tiny_backbone):
    def build(**changes):
        settings = RelationSettings(backbone=tiny_backbone, precision="fp32", **changes)
        torch.manual_seed(0)
        return RelationModel(Backbone.pretrained(settings), ["none", "attack", "support"], settings)

    return build


@pytest.fixture(scope="module")
def tokenizer(build):
    return build().network.backbone.tokenizer


def document(*texts):
    starts = np.cumsum([0, *(len(text) + 1 for text in texts)]).tolist()
    return dk.Document(
        "d", " ".join(texts), [dk.Unit(a, a + len(t), t) for a, t in zip(starts, texts, strict=False)]
    )


def tensor(model, doc, *indices):
    encoder = model.network.encoder
    return encoder([Crop(encoder.prepare(doc), *(indices or dk.crop(len(doc.units), None)))])[0][0]


@pytest.mark.parametrize("pooling", ["mean", "pooler"])
def test_cell_i_j_is_the_backbone_on_unit_i_then_unit_j(build, sample, pooling):
    model, doc = build(pooling=pooling), sample.splits["dev"][0]
    backbone, H = model.network.backbone, tensor(model, doc)
    for i, j in np.ndindex(*H.shape[:2]):
        out = backbone.transformer(
            **backbone.tokenizer(doc.units[i].text, doc.units[j].text, return_tensors="pt")
        )
        torch.testing.assert_close(
            H[i, j], out.last_hidden_state[0].mean(0) if pooling == "mean" else out[1][0]
        )


@pytest.mark.parametrize("encoder", ENCODERS)
def test_a_document_scores_the_same_alone_and_in_a_batch(build, sample, encoder):
    model, docs = build(encoder=encoder, width=8, position="absolute"), sample.splits["dev"]
    for doc, together in zip(docs, model.scores_of(model.prepare(docs)), strict=True):
        torch.testing.assert_close(together.towers, model.logits(doc), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("encoder", ["pair", "unit", "document", "context"])
@pytest.mark.parametrize("shuffle", [None, "ord", "rad", "ord+rad"])
def test_cropping_before_encoding_equals_cropping_after(build, sample, encoder, shuffle):
    model, doc = build(encoder=encoder, position="offset"), sample.splits["dev"][0]
    rows, cols = dk.crop(len(doc.units), 3, shuffle=shuffle)
    torch.testing.assert_close(tensor(model, doc, rows, cols), tensor(model, doc)[rows, cols])


@pytest.mark.parametrize(
    ("encoder", "sees"), [("pair", False), ("unit", False), ("document", True), ("context", True)]
)
def test_only_some_encoders_see_a_cells_surroundings(build, encoder, sees):
    model = build(encoder=encoder)
    first = tensor(model, document("people work", "students need quiet", "homes are noisy"))[0, 1]
    moved = tensor(model, document("more money", "people work", "longer hours", "students need quiet"))[1, 3]
    assert torch.allclose(first, moved, atol=1e-5) != sees


@pytest.mark.parametrize("frozen_layers", [0, 1])
def test_recomputing_activations_gives_the_same_gradients(build, sample, monkeypatch, frozen_layers):
    def gradients():
        model = build(frozen_layers=frozen_layers)
        model.network.train()
        tensor(model, sample.splits["dev"][0]).pow(3).sum().backward()
        return {name: p.grad for name, p in model.network.named_parameters() if p.grad is not None}

    kept = gradients()
    monkeypatch.setattr(Backbone, "recompute_above", 0)
    torch.testing.assert_close(gradients(), kept)
    assert any("layer.0" in name for name in kept) == (frozen_layers == 0)


@given(words=st.integers(1, 300), limit=st.integers(8, 64))
def test_windows_cover_every_token_once_and_in_order(tokenizer, sample, words, limit):
    text = " ".join(" ".join(doc.text for doc in sample.splits["dev"]).split()[:words])
    read = in_windows(tokenizer, text, limit)
    kept = [
        k for window, part in zip(read.windows, read.kept, strict=True) for k in window.ids[part].tolist()
    ]
    assert kept == tokenizer(text, add_special_tokens=False).input_ids
    assert all(len(w) <= limit and w.ids[0] == 2 and w.ids[-1] == 3 for w in read.windows)


def test_the_end_of_a_long_text_is_read(build):
    model, filler = build(encoder="document", max_tokens=16), "people work " * 100
    ends = [tensor(model, document(filler, last))[1, 1] for last in ("more money", "noisy homes")]
    assert not torch.allclose(*ends)


@pytest.mark.parametrize(("margin", "sees"), [(0, False), (2, False), (3, True), (None, True)])
def test_a_margin_leaves_out_only_the_text_far_from_every_unit(build, margin, sees):
    def cell(first):
        doc = document(first, "people work", "more money", "noisy homes")
        return tensor(model, replace(doc, units=doc.units[2:]))

    model = build(encoder="document", margin=margin)
    assert torch.equal(cell("students"), cell("quiet")) != sees


@given(margin=st.integers(0, 5), limit=st.integers(8, 64))
def test_every_unit_keeps_its_tokens_at_any_margin(tokenizer, sample, margin, limit):
    doc = sample.splits["dev"][0]
    spans = [(unit.start, unit.end) for unit in doc.units[::2]]
    read = in_windows(tokenizer, doc.text, limit, spans, margin)
    ids = np.concatenate([window.ids[part] for window, part in zip(read.windows, read.kept, strict=True)])
    for start, end in spans:
        own = tokenizer(doc.text[start:end], add_special_tokens=False).input_ids
        assert ids[read.locate(start, end)].tolist() == own


def test_layout_counts_sentences_and_paragraphs(build):
    texts = ["people work,", 'students need "quiet."', "homes are noisy\r\n", "More money\n", "wrapped"]
    assert passages(document(*texts)).tolist() == [[0, 0], [0, 0], [1, 0], [2, 1], [2, 1]]
    for layout in (None, True):
        model = build(encoder="document", layout=layout)
        cells = [tensor(model, document(f"people work{gap}", "More money")) for gap in " \n"]
        assert torch.equal(*cells) == (layout is None)


def test_cut_pairs_are_reported(build, caplog):
    with caplog.at_level(logging.WARNING):
        build(max_tokens=16).predict(document("people work " * 10, "more money"))
    assert "3 of 4 pairs are cut to max_tokens = 16" in caplog.text


def test_a_special_token_in_the_text_is_text(tokenizer):
    assert tokenize(tokenizer, ["work [SEP] work"], 64)[0].ids.tolist().count(tokenizer.sep_token_id) == 1


@pytest.mark.parametrize("encoder", ENCODERS)
@pytest.mark.parametrize("texts", [(), ("people work",), ("\u200b",), ("\u200b", "work 🙂", "\u200b")])
def test_documents_with_no_unit_one_unit_or_no_token(build, encoder, texts):
    model, doc = build(encoder=encoder, decoding="structured"), document(*texts)
    assert replace(model.predict(doc), links=[]) == doc
    assert model.logits(doc)["tail"].shape == (len(texts), len(texts), 3)
    assert model.logits(doc)["tail"].isfinite().all()


def test_too_many_units_are_refused(build):
    with pytest.raises(dk.InputError, match="501 units, and the limit is 500"):
        build().predict(document(*["work"] * 501))


def test_structured_decoding_gives_a_rooted_document_a_tree(build):
    doc = document("ROOT", "people work", "students need quiet", "homes are noisy")
    doc.units[0] = replace(doc.units[0], label="ROOT")
    assert [link.source for link in build(decoding="structured").predict(doc).links] == [1, 2, 3]
