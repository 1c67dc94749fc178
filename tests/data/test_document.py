from dataclasses import replace

import pytest

from dmon_kit import Corpus, Document, InputError, Link, Unit

TEXT = "Plant trees. They cool streets. Roots lift paving."
UNITS = [Unit(0, 12, TEXT[:12], "Claim"), Unit(13, 31, TEXT[13:31]), Unit(32, 50, TEXT[32:])]
DOC = Document("trees", TEXT, UNITS, [Link(1, 0, "support", 0.5), Link(2, 0, "attack"), Link(2, 1, "attack")])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"units": [Unit(0, 99, TEXT)]}, "outside"),
        ({"units": [Unit(0, 5, "Other")]}, "differs"),
        ({"units": UNITS[::-1]}, "reading order"),
        ({"links": [Link(0, 3, "support")]}, "leaves the 3 units"),
        ({"links": [Link(1, 1, "support")]}, "itself"),
        ({"links": [Link(1, 0, "none")]}, "means no link"),
        ({"links": [Link(1, 0, "support"), Link(1, 0, "attack")]}, "twice"),
    ],
)
def test_an_inconsistent_document_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        replace(DOC, **change)


def test_the_fingerprint_is_fixed_and_follows_only_what_a_model_sees():
    def fingerprint(**change):
        return Corpus("any", {"train": [replace(DOC, **change)]}).fingerprint

    assert fingerprint() == "4d3c53738108e046"  # the ids of stored runs depend on it
    assert fingerprint(links=DOC.links[::-1], attributes={"topic": "parks"}) == fingerprint()
    assert fingerprint(links=DOC.links[:1]) != fingerprint()


def test_pandas_has_a_row_for_each_link_and_each_unlinked_unit():
    table = DOC.to_pandas()
    assert table["unit"].tolist() == [0, 1, 2, 2]
    assert table["target"].fillna(-1).tolist() == [-1, 0, 0, 1]
    assert table.loc[1, ["text", "label", "confidence"]].tolist() == ["They cool streets.", "support", 0.5]
    assert list(Document("empty", "").to_pandas()) == list(table)


def test_a_corpus_table_names_the_split():
    table = Corpus("any", {"train": [DOC], "dev": [], "test": [DOC]}).to_pandas()
    assert table["split"].tolist() == ["train"] * 4 + ["test"] * 4
    assert table.index.tolist() == list(range(8))


def test_networkx_edges_run_from_source_to_target():
    graph = DOC.to_networkx()
    assert list(graph.edges(data="label")) == [(1, 0, "support"), (2, 0, "attack"), (2, 1, "attack")]
    assert graph.nodes[0]["label"] == "Claim"
    assert graph.nodes[2]["text"] == "Roots lift paving."
