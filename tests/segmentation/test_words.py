"""Words, tags, sentences, decoding and scores."""

import textwrap
from dataclasses import replace
from itertools import chain, product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import f1_score

import dmon_kit as dk
from dmon_kit.baselines.floors import MostFrequentTag
from dmon_kit.common.settings import Settings
from dmon_kit.data.sentences import STRETCH, SentenceSplitter, find_sentences, whole_sentences
from dmon_kit.data.words import TAGS, find_paragraphs, find_words, tags_of, with_tags, with_units
from dmon_kit.segmentation.scores import score_arguments, score_tags
from dmon_kit.segmentation.segmenter import SegmenterNetwork

PIECES = [
    "Cars",
    "go",
    " ",
    " ",
    ".",
    "?",
    "\n",
    "\r\n",
    "Dr.",
    "1.",
    "a)",
    '"',
    "(",
    ")",
    "∯",
    "♨",
    "ȸ",
    "&ᓴ&",
    "\\",
]
texts = st.text() | st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


def tags(letters):
    return np.array([TAGS.index(letter) for letter in letters], int)


def valid(sequence):
    return "OI" not in "O" + "".join(TAGS[tag] for tag in sequence)


def marked(text, *spans):
    return with_units(dk.Document("d", text), spans)


def sentences(text):
    return [unit.text for unit in SentenceSplitter().predict(text).units]


def test_words_keep_accents_and_joined_emoji_whole():
    text = "Don't e-mail (Cafe\u0301). 👩‍👩‍👧 नमस्ते"
    found = [text[start:end] for start, end in find_words(text)]
    assert found == ["Don", "'", "t", "e", "-", "mail", "(", "Cafe\u0301", ").", "👩‍👩‍👧", "नमस्ते"]


def test_a_wrapped_line_does_not_end_a_paragraph():
    text = "Title\r\nOne wrapped\r\nline\n\nsmall start"
    assert find_paragraphs(text, find_words(text)) == [(0, 1), (1, 4), (4, 6)]


@given(texts)
def test_every_word_is_in_one_sentence_and_no_sign_is_lost(text):
    words = find_words(text)
    assert list(chain(*(range(*span) for span in find_sentences(text)))) == list(range(len(words)))
    assert "".join("".join(text[start:end] for start, end in words).split()) == "".join(text.split())


def test_sentences_survive_abbreviations_wrapping_and_citations():
    cited = "It works.[" + ", ".join(map(str, range(100, 140))) + "]"
    wrapped = "Dr. Lee paid $3.50, i.e. too\r\nmuch."
    assert sentences(f"A title\n{wrapped} {cited} Does it?\n***\n") == ["A title", wrapped, cited, "Does it?"]


SCIENTIFIC = [
    "Nausea was rarer in arm B.",
    "Survival did not differ.",
    "Lee et al. [2018] found the same in a larger trial that ran for 3 years (N = 40) in Ghana and Peru.",
    "The gain follows from Eq. 4 above, as Figs. 2 and 3 by J. Smith show for E. coli.",
    "Fewer patients left after ST.",
    "The rest stayed.",
]


def test_sentences_of_scientific_prose():
    assert sentences(" ".join(SCIENTIFIC)) == SCIENTIFIC


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_wrapping_changes_no_sentence(end):
    for width in range(45, 130, 4):
        text = end.join(["A title", *textwrap.wrap(" ".join(SCIENTIFIC), width)])
        assert [" ".join(found.split()) for found in sentences(text)] == ["A title", *SCIENTIFIC]


def test_lines_that_are_not_wrapped_stay_paragraphs():
    lines = ["A heading that is the longest line of all these", "The first point.", "The second point."]
    assert sentences("\n".join(lines)) == lines


def test_a_long_paragraph_is_split_as_a_short_one_is():
    expected = [f"Sentence number {k} ends here." for k in range(300)]
    expected.insert(150, "It goes" + " on" * STRETCH + ".")
    assert sentences(" ".join(expected)) == expected


@given(st.text("BIO", max_size=12).map(tags).filter(valid))
def test_valid_tags_survive_the_trip_through_units(sequence):
    doc = dk.Document("d", "\r\n".join(["wörd", "🚗"][k % 2] for k in range(len(sequence))))
    assert tags_of(with_tags(doc, sequence)).tolist() == sequence.tolist()


def test_a_stray_inside_tag_begins_a_unit():
    assert [unit.text for unit in with_tags(marked("a b c d e"), tags("IOIIB")).units] == ["a", "c d", "e"]


def test_a_unit_takes_the_words_that_it_touches():
    assert tags_of(marked("so (cars go). Yes", (2, 12))).tolist() == tags("OBIIIO").tolist()
    assert tags_of(marked("a b),(c", (0, 4), (5, 7))).tolist() == tags("BIBI").tolist()


@pytest.mark.parametrize(
    ("spans", "message"), [([(0, 5), (4, 7)], "0 and 1 overlap"), ([(0, 2), (2, 4)], "unit 0 has no word")]
)
def test_units_that_tags_cannot_express_are_refused(spans, message):
    with pytest.raises(dk.InputError, match=message):
        tags_of(marked("cars go", *spans))


@given(arrays(int, st.tuples(st.integers(0, 5), st.just(3)), elements=st.integers(-9, 9)))
def test_decoding_finds_the_best_valid_sequence(scores):
    def total(sequence):
        return sum(row[tag] for row, tag in zip(scores, sequence, strict=True))

    found = SegmenterNetwork.decode(torch.tensor(scores))
    assert valid(found)
    assert total(found) == max(map(total, filter(valid, product(range(3), repeat=len(scores)))))


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=2))
def test_token_scores_are_those_of_scikit_learn(pairs):
    gold, guess = np.array(pairs).T
    scores = score_tags(np.split(gold, [1]), np.split(guess, [1]))
    for average in ("macro", "weighted"):
        expected = f1_score(gold, guess, average=average, zero_division=0)
        assert scores[f"{average}_f1"] == pytest.approx(100 * expected)


def test_spans_and_links_count_only_when_exact():
    assert score_tags([tags("BIOBIOB")], [tags("BIOBOOO")])["span_f1"] == pytest.approx(40)

    def linked(spans, cells):
        doc = marked("a b c d e", *spans)
        return dk.Document(doc.id, doc.text, doc.units, [dk.Link(*cell, "support") for cell in cells])

    gold = linked([(2, 3), (4, 5), (6, 9)], [(0, 1), (2, 1)])
    guess = linked([(0, 1), (2, 3), (4, 5), (6, 7)], [(1, 2), (3, 2), (2, 1)])
    assert score_arguments([gold], [guess])["link_f1"] == pytest.approx(40)
    twice = score_arguments([gold, gold], [replace(guess, id="text")] * 2)
    assert twice["link_f1"] == pytest.approx(40)  # ids play no part


def test_the_most_frequent_tag_falls_back_on_inside():
    tagger = MostFrequentTag(Settings(), [])
    tagger.fit([marked("so we go so we so", (3, 11), (12, 14))], [], seed=0)
    assert tagger.predict("so we fly").tags == tags("OBI").tolist()


def test_essays_has_the_tokens_of_its_conll_copy(real_corpus):
    """Eger et al.'s copy has these B and I, and 9,438 and 47,619 O: it cuts a few runs of punctuation."""
    splits = real_corpus("essays").splits
    counts = {name: np.bincount(np.concatenate(list(map(tags_of, docs)))) for name, docs in splits.items()}
    assert counts["test"].tolist() == [1266, 18833, 9436]
    assert sum(counts.values()).tolist() == [6089, 94477, 47605]


def test_units_are_rounded_to_the_sentences_that_they_mostly_cover():
    text = "We asked many people about it. In short, the wait fell to 11.5 days. Costs rose. Staff left."
    parts = ["about it.", "the wait fell to 11.", "5 days.", "Costs rose. Staff left."]
    doc = with_units(dk.Document("d", text), [(text.index(one), text.index(one) + len(one)) for one in parts])
    rounded = whole_sentences(doc)
    assert [unit.text for unit in rounded.units] == [
        "In short, the wait fell to 11.5 days.",
        "Costs rose.",
        "Staff left.",
    ]
    assert whole_sentences(rounded) == rounded
    assert whole_sentences(dk.Document("empty", "")).units == []
