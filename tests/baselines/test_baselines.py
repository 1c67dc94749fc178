"""The systems that DMON is compared with: each is read rightly, and learns."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import dmon_kit as dk
from dmon_kit.baselines.networks import BiLSTM, ampere, bert_trans, resarg, transformed, tsp_plba
from dmon_kit.common.settings import THRESHOLDS, TrainingSettings
from dmon_kit.data.metrics import matrix
from dmon_kit.experiments.systems import make_run
from dmon_kit.training.loop import fit

PROFILES = ["demo", "cpu", "paper"]
LABELS = ["none", "attack", "support"]
FAST = {"learning_rate": 5e-3, "backbone_learning_rate": 5e-3, "frozen_layers": 0, "precision": "fp32"}
SMALL = {
    "resarg": {"epochs": 40, "batch_size": 1, "patience": None},
    "resattarg": {"epochs": 40, "batch_size": 2, "patience": None, "learning_rate": 2e-2},
    "tsp-plba": {"epochs": 80, "width": 32, "learning_rate": 4e-3, "batch_size": 1},
    "bert-trans": FAST | {"epochs": 30, "width": 32, "patience": None, "learning_rate": 1e-2},
    "ampere": FAST | {"epochs": 20, "batch_size": 4},
    "transformed": FAST | {"epochs": 60, "learning_rate": 1e-3, "batch_size": 16},
}


def document(words, links=()):
    text = " ".join(words)
    starts = np.cumsum([0, *(len(word) + 1 for word in words)]).tolist()
    units = [dk.Unit(at, at + len(word), word) for at, word in zip(starts, words, strict=False)]
    return dk.Document("d", text, units, [dk.Link(*link) for link in links])


def build(kind, name, train, types=(), profile="paper", **changes):
    """Return the untrained network of the system `name`, with the published settings but for `changes`."""
    run = make_run("sample", profile, name, device="cpu", **changes)
    system = run.build(run, LABELS)
    system.types, system.facts = types, {}
    return kind(system, train)


@pytest.mark.slow
@pytest.mark.parametrize("system", SMALL)
def test_each_learns_the_sample_and_takes_any_document(system, sample, tiny_backbone):
    docs = sorted(sample.splits["train"], key=lambda doc: len(doc.text))[:3]
    seen = dk.Corpus("seen", {"train": docs, "dev": docs})
    run = dk.train(seen, "demo", system=system, backbone=tiny_backbone, **SMALL[system])
    assert run.metrics["dev"]["link_f1"] > 60
    assert ("type_f1" in run.metrics["dev"]) == (system not in ("ampere", "transformed"))
    assert dk.score(docs, dk.Ensemble([run.model]).predict_many(docs)) == run.metrics["dev"]
    overlapping = dk.Document("o", "cars pollute", [dk.Unit(0, 12, "cars pollute"), dk.Unit(5, 9, "poll")])
    odd = [
        dk.Document("empty", ""),
        document(["cars"]),
        overlapping,
        document(["the " * 600 + "end", "cars"]),
    ]
    assert [len(doc.units) for doc in run.model.predict_many(odd)] == [0, 1, 2, 2]


def test_the_best_epoch_comes_back_with_its_batch_norms():
    network, scores, means = nn.Sequential(nn.BatchNorm1d(1)), iter([2.0, 1.0]), []

    def evaluate():
        means.append(network[0].running_mean.item())
        return 0.0, next(scores)

    fit(
        network,
        [torch.tensor([[1.0], [3.0]])],
        lambda b: network(b[0]).sum(),
        evaluate,
        TrainingSettings(epochs=2),
    )
    assert network[0].running_mean.item() == means[0] != means[1]


@pytest.mark.parametrize(("kind", "published"), [(resarg.ResArg, 132_520), (resarg.ResAttArg, 140_272)])
def test_the_residual_networks_have_the_published_size_on_cdcp(kind, published, tmp_path):
    (tmp_path / "vectors.txt").write_text("cars" + " 0.5" * 300, "utf-8")
    network = build(kind, "resarg", [document(["cars"])], types="abcde", glove=str(tmp_path / "vectors.txt"))
    sizes = [p.numel() for name, p in network.named_parameters() if "bias_hh" not in name]  # Keras has one
    assert sum(sizes) == published


@pytest.mark.parametrize("kind", [resarg.ResArg, resarg.ResAttArg])
def test_a_pair_of_the_residual_networks_depends_on_its_two_units_alone(kind, tiny_backbone):
    words = ["cars pollute the city", "bikes", "the city " * 9 + "bans cars"]
    network = build(kind, "resarg", [document(words)], vectors="bert-input", backbone=tiny_backbone).eval()
    two, three = network.prepare([document(words[:2]), document(words)])
    hidden, pairs = network([three, two])
    assert pairs.T.tolist() == [[0, 1], [0, 2], [1, 0], [1, 2], [2, 0], [2, 1], [3, 4], [4, 3]]
    assert torch.allclose(hidden[[0, 2]], hidden[6:], atol=1e-5)
    assert not torch.allclose(hidden[0], hidden[3], atol=1e-5)  # the same distance, but other words


@given(st.lists(st.integers(1, 6), min_size=1, max_size=100))
def test_groups_of_like_length_give_the_states_of_an_ordinary_bi_lstm(lengths):
    torch.manual_seed(0)
    own, usual = BiLSTM(3, 2), nn.LSTM(3, 2, bidirectional=True)
    usual.load_state_dict(dict(zip(usual.state_dict(), own.parameters(), strict=True)))
    words = torch.randn(sum(lengths), 3)
    for states, unit in zip(own(words, lengths), words.split(lengths), strict=True):
        assert torch.allclose(states, usual(unit)[0], atol=1e-5)


def test_distance_bits_and_inverse_classes():
    bits = resarg.distance_bits(torch.tensor([2, -3, 9, -9])).int().tolist()
    assert ["".join(map(str, row)) for row in bits] == [
        "0000011000",
        "0011100000",
        "0000011111",
        "1111100000",
    ]
    links = torch.tensor([[0, 2, 1], [0, 0, 0], [2, 0, 0]])
    assert resarg.with_inverses(links, 3).tolist() == [[0, 2, 1], [4, 0, 0], [2, 0, 0]]


def rebuilt(links):
    steps = bert_trans.gold_steps(torch.as_tensor(links))
    return {state.cell(action) for state, action in steps if action != bert_trans.NO_LINK}


@pytest.mark.parametrize(
    ("corpus", "split", "count"),
    [
        ("cdcp", "test", 287),
        ("abstrct", "neoplasm", 318),
        ("abstrct", "glaucoma", 269),
        ("abstrct", "mixed", 242),
        ("scidtb", "test", 1909),
    ],
)
def test_the_gold_transitions_rebuild_the_known_number_of_links(real_corpus, corpus, split, count):
    data = real_corpus(corpus)
    assert sum(len(rebuilt(matrix(doc, data.labels))) for doc in data.splits[split]) == count


def test_the_transitions_by_hand():
    links = matrix(document("abcd", [(1, 0, "support"), (2, 1, "attack"), (3, 0, "support")]), LABELS)
    steps = [(state.stack, action) for state, action in bert_trans.gold_steps(torch.as_tensor(links))]
    down, none = bert_trans.DOWN, bert_trans.NO_LINK
    assert steps == [
        ((0, 1), down),
        ((0, 1, 2), down),
        ((0, 1, 2, 3), none),
        ((0, 1, 3), none),
        ((0, 3), down),
    ]


@given(st.integers(0, 9), st.randoms(use_true_random=False))
def test_any_actions_take_each_unit_and_end(n, draw):
    steps = list(bert_trans.parse(n, lambda state: draw.randrange(3)))
    assert {unit for state, _ in steps for unit in state.stack} == set(range(n) if n > 1 else [])
    assert len(steps) <= 2 * n


def test_ampere_reads_twenty_segments_a_side_and_links_no_further(tiny_backbone):
    doc = document(["cars"] * 45)
    network = build(ampere.Ampere, "ampere", [doc], backbone=tiny_backbone)
    (inputs,) = network.prepare([doc])
    before, after = (side for side in inputs[1] if side.target == 22)
    assert (sorted(before.sources), after.sources) == (list(range(2, 22)), list(range(23, 43)))
    assert set(before.tokens.ids[before.markers]) == {network.backbone.tokenizer.cls_token_id}
    assert (before.markers[0], after.markers[0]) == (40, 0)  # both are in reading order
    asked = network.answer(inputs)[0][..., 0] < 1
    assert all(asked[i, j] == (abs(i - j) <= 20) for i, j in permutations(range(45), 2))


@pytest.mark.parametrize(("kind", "expected"), [("marker", [5, 3, 0]), ("mean", [5.5, 3.5, 1])])
def test_amperes_vector_of_a_segment_comes_from_its_own_tokens(tiny_backbone, kind, expected):
    doc = document(["the cars", "city", "cars"])
    network = build(ampere.Ampere, "ampere", [doc], backbone=tiny_backbone, segment_vector=kind)
    last = network.prepare([doc])[0][1][-1]
    assert network.vectors(last, torch.arange(float(len(last.tokens.ids)))).tolist() == expected


def test_ampere_drops_the_farthest_segments_and_reads_the_text_between_units():
    assert ampere.in_reach([10, 100, 300, 80, 1], target=3, step=-1, reach=20, room=480) == [2, 1]
    doc = document(["First", "cars", ",", "bikes", "and so on"])
    doc = replace(doc, units=doc.units[1::2])
    assert list(ampere.segments(doc)) == [(-1, "First"), (0, "cars"), (1, "bikes"), (-1, "and so on")]


def test_tsp_plba_keeps_its_tasks_apart_and_learns_labels_on_gold_links_alone(tiny_backbone):
    doc = document(["cars", "pollute", "cities"])
    network = build(tsp_plba.TspPlba, "tsp-plba", [doc], ["claim", "premise"], "demo", backbone=tiny_backbone)
    assert np.allclose(network.answer(network.prepare([doc])[0])[0][0, 1], [0.5, 0.25, 0.25])
    nn.init.normal_(network.link.weight)
    network(network.prepare([doc])[0])[0].sum().backward()
    reached = {name.partition(".")[0] for name, p in network.named_parameters() if p.grad is not None}
    assert reached == {"table", "mix", "scale", "lstm", "for_links", "link"}
    network.loss(network.examples([doc])).backward()
    assert network.label.weight.grad is None


@pytest.mark.parametrize(("threshold", "cells"), [(0.5, [(0, 1)]), (0.2, [(0, 1), (1, 0)]), (0.7, [])])
def test_tsp_plba_decides_a_link_before_its_label(threshold, cells):
    run = make_run("sample", "demo", "tsp-plba")
    p = np.array([[[0, 0, 1], [0.4, 0.3, 0.3]], [[0.7, 0.1, 0.2], [1, 0, 0]]])
    assert run.build(run, LABELS).cells(document("ab"), p, threshold) == cells


def test_tsp_plba_takes_the_threshold_that_is_best_on_dev_unless_one_is_given(sample, tiny_backbone):
    few = dk.Corpus("few", {name: docs[:3] for name, docs in sample.splits.items()})
    small = {"system": "tsp-plba", "backbone": tiny_backbone, "width": 16, "batch_size": 1, "epochs": 4}
    run, dev = dk.train(few, "demo", learning_rate=2e-2, **small), few.splits["dev"]
    scores = {}
    for threshold in THRESHOLDS:
        run.model.threshold = threshold
        scores[threshold] = dk.score(dev, run.model.predict_many(dev))["macro_f1"]
    assert scores[run.record.found["threshold"]] == run.metrics["dev"]["macro_f1"] == max(scores.values())
    assert max(scores.values()) > scores[0.5]
    assert dk.train(few, "demo", threshold=0.33, **small | {"epochs": 1}).model.threshold == 0.33
    assert all(make_run("cdcp", name, "tsp-plba").settings.threshold_on_dev for name in PROFILES)


@pytest.mark.parametrize("profile", PROFILES)
def test_transformeds_tags_start_small(tiny_backbone, profile):
    torch.manual_seed(0)
    small = {"backbone": tiny_backbone, "frozen_layers": 0, "layers": 1}
    network = build(transformed.TransforMed, "transformed", [], profile=profile, **small)
    assert network.tags.weight.std().item() == pytest.approx(0.02, rel=0.15)


def test_bert_trans_reads_each_buffer_as_if_it_were_read_anew(tiny_backbone):
    network = build(
        bert_trans.BertTrans, "bert-trans", [document(["cars"] * 2)], backbone=tiny_backbone, width=4
    )
    units = torch.randn(5, network.buffer[0].input_size)
    buffers = [*(units[k:] for k in range(5)), *units.split(1)]
    anew = torch.stack([network.buffer(buffer, [len(buffer)])[0][0] for buffer in buffers])
    torch.testing.assert_close(network.buffer_states(units), anew)


def test_transformed_tags_word_pieces_with_the_users_spans(tiny_backbone, tmp_path):
    doc = document(["the cars", "the city"])

    def network(label):
        path = tmp_path / f"{label}.jsonl"
        dk.write([replace(doc, units=[dk.Unit(13, 17, "city", label)])], path)
        return build(transformed.TransforMed, "transformed", [doc], backbone=tiny_backbone, pico=str(path))

    tagged = network("Outcome")
    pairs = tagged.prepare([doc])[0][1]
    assert [pair.tags.tolist() for pair in pairs] == [[0, 1, 1, 0, 1, 4, 0], [0, 1, 4, 0, 1, 1, 0]]
    assert (len(tagged.encoder), len(tagged.decoder), tagged.encoder[0].linear1.out_features) == (4, 4, 264)
    with pytest.raises(dk.InputError, match="no copy of the text"):
        tagged.prepare([document(["cars", "city"])])
    with pytest.raises(dk.InputError, match="Use population, intervention, outcome"):
        network("claim").prepare([doc])


def test_transformed_scores_a_batch_as_its_whole_layers_score_each_pair_alone(tiny_backbone):
    doc = document(["the cars " * k + "city" for k in (5, 0, 3, 1, 8)])
    torch.manual_seed(0)
    network = build(transformed.TransforMed, "transformed", [doc], backbone=tiny_backbone, layers=2).eval()
    pairs = network.prepare([doc])[0][1]
    assert len(pairs) > 2 * transformed.GROUP
    for pair, logits in zip(pairs, network(pairs), strict=True):
        x = torch.cat([network.backbone([pair.tokens])[0], network.tags(pair.tags)], -1)
        x = memory = network.norm(nn.Sequential(*network.encoder)(x))
        for layer in network.decoder:
            x = layer(x, memory)
        torch.testing.assert_close(logits, network.head(x[0]))


def test_a_row_says_what_stands_in_and_the_cpu_profile_tries_three_rates():
    row = dk.Study(profile="cpu", corpus="abstrct", train=False).sweep("transformed").iloc[0]
    assert row.variant == "TransforMED without PICO, with all-MiniLM-L6-v2 for scibert_scivocab_uncased"
    trials = make_run("cdcp", "cpu", "tsp-plba", seed=2).needs
    assert [(run.search, run.settings.seed, run.config["learning_rate"]) for run in trials] == [
        (True, 0, rate) for rate in (3e-4, 1e-3, 3e-3)
    ]
    assert make_run("cdcp", "paper", "tsp-plba").needs == ()
