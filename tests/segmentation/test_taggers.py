"""The paper's architectures and embeddings."""

import zipfile

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

import dmon_kit as dk
from dmon_kit.data.words import find_words, tags_of
from dmon_kit.experiments.systems import make_run
from dmon_kit.segmentation.embeddings import embed
from dmon_kit.segmentation.layers import Additive, MultiHead
from dmon_kit.segmentation.systems import ARCHITECTURES
from dmon_kit.segmentation.taggers import Tagger
from dmon_kit.segmentation.training import learn_tags

GLOVE = "the 0.5 1 -2\n. . . 9 9 9\ncars 3 0 0.25\ncafé 1 1 1\n"


def run_of(embedding, architecture="bilstm", **changes):
    return make_run("sample", "paper", architecture, embedding=embedding, **changes)


def vectors(text, embedding, **changes):
    return embed([text], embedding, run_of(embedding, **changes))[0].float()


@pytest.fixture
def glove(tmp_path):
    (tmp_path / "glove.txt").write_text(GLOVE, "utf-8")
    return tmp_path / "glove.txt"


def test_head_counts_are_the_papers():
    with torch.device("meta"):
        assert [MultiHead(d).attention.num_heads for d in (300, 3072, 4196, 4)] == [6, 6, 4, 4]


def test_additive_attention_follows_its_formula():
    torch.manual_seed(0)
    layer, x = Additive(5), torch.randn(4, 5)
    for i, row in enumerate(layer(x)):
        energy = torch.cat([layer.v(torch.tanh(layer.query(x[i]) + layer.key(other))) for other in x])
        torch.testing.assert_close(row, energy.softmax(0) @ x)


@pytest.mark.parametrize(
    ("architecture", "layers"),
    {
        "baseline": ["LSTM", "LSTM"],
        "baseline+input": ["MultiHead", "LSTM", "LSTM"],
        "baseline+error": ["LSTM", "MultiHead", "LSTM"],
        "bilstm": ["LSTM"],
        "bilstm+input": ["Additive", "LSTM"],
    }.items(),
)
def test_layers_run_in_the_order_of_figure_1(architecture, layers):
    tagger, ran = Tagger(12, run_of("glove", architecture).settings), []
    for module in tagger.modules():
        if isinstance(module, torch.nn.LSTM | MultiHead | Additive):
            module.register_forward_hook(lambda module, *_: ran.append(type(module).__name__))
    assert tagger([torch.randn(7, 12)])[0].shape == (layers.count("LSTM"), 7, 4)
    assert ran == layers


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_architecture_learns_tags_that_its_vectors_give_away(sample, architecture):
    docs = sample.splits["train"][:2]
    given = {doc.text: 3 * torch.eye(6)[tags_of(doc)] for doc in docs}
    changes = {"width": 16, "dropout": 0.0, "batch_size": 1, "learning_rate": 3e-2, "epochs": 30}
    run = run_of("glove", architecture, **changes)
    torch.manual_seed(0)
    history = learn_tags(run.build(run, []), Tagger(6, run.settings), given.get, docs, docs)
    assert max(point["dev_macro_f1"] for point in history["curve"]) > 90


@pytest.mark.parametrize("zipped", [False, True])
def test_glove_is_read_from_text_or_zip(glove, zipped):
    if zipped:
        glove = glove.with_name("glove.6B.zip")
        with zipfile.ZipFile(glove, "w") as archive:
            archive.writestr("glove.6B.13d.txt", "the" + " 7" * 13)
            archive.writestr("glove.6B.3d.txt", GLOVE)
    found = vectors("The cars zzz. Café", "glove", glove=str(glove), glove_width=3)
    assert found.tolist() == [[0.5, 1, -2], [3, 0, 0.25], [0, 0, 0], [0, 0, 0], [1, 1, 1]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("short.txt", GLOVE + "go 1 2\n", "short.txt, line 5"),
        ("words.txt", "cars a b c\n", "words.txt, line 1"),
        ("header.txt", "4 3\n" + GLOVE, "header.txt, line 1"),
        ("empty.txt", "", "none of the texts' words"),
        ("cut.zip", "PK", "damaged"),
        ("absent.zip", None, "no GloVe file"),
    ],
)
def test_a_bad_glove_file_is_named(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_text(content, "utf-8")
    with pytest.raises(dk.InputError, match=message):
        vectors("cars go", "glove", glove=str(tmp_path / name))


def test_vectors_are_computed_once(glove):
    run = run_of("glove", glove=str(glove))
    (first,) = embed(["the cars"], "glove", run)
    glove.unlink()
    assert torch.equal(embed(["the cars"], "glove", run)[0], first)


def test_bert_gives_the_last_layers_of_each_sentence_read_alone(tiny_backbone):
    sentences = ["The police have no time.", "People would not ride, so a law would reduce cycling."]
    tokenizer, model = AutoTokenizer.from_pretrained(tiny_backbone), AutoModel.from_pretrained(tiny_backbone)
    alone = [model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True) for text in sentences]
    expected = torch.cat([torch.cat(output.hidden_states[1:], -1)[0, 1:-1] for output in alone])
    found = vectors(" ".join(sentences), "bert", backbone=tiny_backbone)
    torch.testing.assert_close(found, expected, atol=5e-3, rtol=0)


def test_input_vectors_know_no_context(tiny_backbone):
    found = vectors("the police . The time", "bert-input", backbone=tiny_backbone)
    assert torch.equal(found[0], found[3])
    assert not torch.equal(found[0], found[1])


@pytest.mark.slow
def test_the_causal_model_has_read_a_word_to_its_end_and_no_further():
    texts = ["Cars pollute unforgivably", "Cars pollute cities", "Ships pollute cities"]
    first, later, earlier = (vectors(text, "causal") for text in texts)
    torch.testing.assert_close(first[:2], later[:2], atol=5e-3, rtol=0)
    assert torch.equal(earlier[1:, :768], later[1:, :768])
    assert not torch.allclose(earlier[1, 768:], later[1, 768:], atol=0.1)
    name = run_of("causal").settings.backbone
    tokens = AutoTokenizer.from_pretrained(name)(f"\n {texts[0]}", return_tensors="pt")
    last = AutoModel.from_pretrained(name)(**tokens).last_hidden_state[0, -1]
    torch.testing.assert_close(first[-1, 768:], last.tanh(), atol=5e-3, rtol=0)


@pytest.mark.parametrize("embedding", ["bert", "bert-input", "causal"])
def test_every_word_gets_a_vector_however_long_or_odd_its_sentence(tiny_backbone, embedding):
    text = "the \u200b police " * 400 + "\n\n\u200b"
    found = vectors(text, embedding, backbone=tiny_backbone)
    assert len(found) == len(find_words(text))
    assert np.isfinite(found.numpy()).all()


@pytest.mark.slow
def test_flair_stacks_glove_with_both_language_models(glove, tmp_path):
    pytest.importorskip("flair")
    from flair.data import Dictionary
    from flair.models import LanguageModel

    letters, files = Dictionary(), {}
    for letter in "\n abcdefghijklmnopqrstuvwxyz":
        letters.add_item(letter)
    for direction in ("forward", "backward"):
        files[f"flair_{direction}"] = str(tmp_path / f"{direction}.pt")
        LanguageModel(letters, direction == "forward", hidden_size=8, nlayers=1).save(
            files[f"flair_{direction}"]
        )

    one, other = (vectors(text, "flair", glove=str(glove), **files) for text in ("the cars a", "the cars b"))
    assert one.shape == (3, 3 + 8 + 8)
    assert one[1, :3].tolist() == [3, 0, 0.25]
    assert torch.equal(one[1, 3:11], other[1, 3:11])  # the forward model has not yet read the last word
    assert not torch.equal(one[1, 11:], other[1, 11:])
    with pytest.raises(dk.InputError, match="could not be loaded"):
        vectors("cars", "flair", glove=str(glove), **files | {"flair_forward": str(tmp_path / "absent.pt")})
