import http.server
import io
import os
import re
import runpy
import subprocess
import sys
import threading
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

import dmon_kit as dk
from dmon_kit.data import corpora
from dmon_kit.data.corpora import Description, description
from dmon_kit.data.corpora.published import ARCHIVES
from dmon_kit.data.corpora.splitting import fold_of
from dmon_kit.data.formats import FormatWarning

COUNTS = {  # documents, units, cells and links, as counted in the published files
    ("abstrct", "paper"): {
        "train": (350, 2267, 16553, 1212 + 205),
        "dev": (50, 326, 2356, 186 + 33),
        "neoplasm": (100, 686, 5066, 364 + 60),
        "glaucoma": (100, 594, 3926, 334 + 33),
        "mixed": (100, 600, 3932, 305 + 24),
    },
    ("abstrct", "one-link"): {"glaucoma": (100, 594, 3926, 367 - 21), "mixed": (100, 600, 3932, 329 - 9)},
    ("abstrct", "file-order"): {"glaucoma": (100, 594, 3926, 367)},
    ("abstrct", "epoch-on-test"): {"dev": (100, 686, 5066, 424)},
    ("cdcp", "epoch-on-test"): {"dev": (150, 1026, 11354, 324)},
    ("cdcp", "paper"): {"train dev": (581, 3906, 39364, 1099), "test": (150, 1026, 11354, 324)},
    ("cdcp", "merged"): {"test": (150, 973, 10457, 272)},
    ("scidtb", "paper"): {
        "train": (743, 11224, 184800, 10480),
        "dev": (154, 2287, 36445, 2131),
        "test": (152, 2270, 37732, 2117),
    },
    ("essays", "paper"): {"train dev": (322, 4823, 77013, 3023), "test": (80, 1266, 21458, 809)},
    ("microtexts", "paper"): {"train dev test": (112 + 171, 576 + 932, 8516, 464 + 761)},
    ("microtexts", "german"): {"train dev test": (112, 576, 3040, 464)},
}


@pytest.mark.parametrize(("name", "protocol"), COUNTS)
def test_the_descriptions_have_the_published_counts(name, protocol):
    known = corpora.describe(name, protocol)
    for splits, counts in COUNTS[name, protocol].items():
        sizes = [n for split in splits.split() for n in known.sizes[split]]
        links = sum(n for split in splits.split() for n in known.links[split].values())
        assert (len(sizes), sum(sizes), sum(n * n for n in sizes), links) == counts


@pytest.mark.parametrize(("name", "protocol"), COUNTS)
def test_a_real_corpus_is_as_described(real_corpus, name, protocol):
    if not corpora.available(name, protocol):
        pytest.skip(f"{name} ({protocol}) is not in DMON_DATA or the cache")
    assert Description.of(real_corpus(name, protocol=protocol)) == corpora.describe(name, protocol)


def test_file_order_moves_the_units_with_their_links(real_corpus):
    usual, moved = (real_corpus("abstrct", protocol=p).splits["glaucoma"] for p in ("paper", "file-order"))

    def links(doc):
        return sorted((doc.units[k.source].text, doc.units[k.target].text, k.label) for k in doc.links)

    assert list(map(links, moved)) == list(map(links, usual))
    unmoved = [
        [u.text for u in a.units] == [u.text for u in b.units] for a, b in zip(usual, moved, strict=True)
    ]
    assert sum(unmoved) == 35


def test_choosing_the_epoch_on_test_leaves_no_test_score():
    assert [corpora.describe(name, "epoch-on-test").test_splits for name in ("abstrct", "cdcp")] == [[], []]


def test_labels_and_splits():
    abstrct, cdcp, scidtb, essays = map(corpora.describe, corpora.NAMES[1:5])
    assert list(abstrct.sizes) == ["train", "dev", "neoplasm", "glaucoma", "mixed"]
    assert [links["attack"] for links in abstrct.links.values()] == [205, 33, 60, 33, 24]
    assert abstrct.labels == essays.labels == ["none", "attack", "support"]
    assert (cdcp.labels, len(cdcp.sizes["dev"])) == (["none", "related"], 59)
    assert (len(scidtb.labels), scidtb.rooted, abstrct.rooted) == (27, True, False)


def test_a_stance_is_an_attribute_of_a_claim(real_corpus):
    units = [unit for doc in real_corpus("essays").splits["test"] for unit in doc.units]
    kinds = {(unit.label, unit.attributes.get("Stance")) for unit in units}
    assert kinds == {("Claim", "For"), ("Claim", "Against"), ("MajorClaim", None), ("Premise", None)}


def test_each_microtext_is_a_tree_under_its_claim(real_corpus):
    docs = [doc for docs in real_corpus("microtexts").splits.values() for doc in docs]
    for doc in docs:
        premises = [i for i, unit in enumerate(doc.units) if unit.label == "premise"]
        assert [link.source for link in doc.links] == premises and len(premises) == len(doc.units) - 1
    labels = [link.label for doc in docs for link in doc.links]
    assert (
        labels.count("attack") == 108 + 63 + 137 + 77 + 6
    )  # rebuttals, undercuts, and premises linked to them


def test_the_conll_copy_of_the_essays():
    folders = filter(None, os.environ.get("DMON_DATA", "").split(os.pathsep))
    path = next((path for folder in folders for path in Path(folder).glob("**/Essay_Level/test.dat")), None)
    if path is None:
        pytest.skip("the CoNLL copy of the essays is not in DMON_DATA")
    docs = dk.read(path)
    lengths = [len(unit.text.split()) for doc in docs for unit in doc.units]
    tokens = sum(len(doc.text.split()) for doc in docs)
    assert (tokens, len(lengths), sum(lengths) - len(lengths)) == (29537, 1266, 18833)


@pytest.mark.parametrize(
    ("name", "protocol", "message"),
    [
        ("abstract", "paper", "Did you mean 'abstrct'"),
        (None, "paper", "Choose from: sample, abstrct"),
        ("cdcp", "merge", "Did you mean 'merged'"),
        ("scidtb", "merged", "Choose from: paper"),
        ("no/such/folder", "paper", "does not exist"),
    ],
)
def test_a_misspelling_stops_with_the_choices(name, protocol, message):
    for function in (dk.load_corpus, corpora.describe):
        with pytest.raises(dk.InputError, match=message):
            function(name, protocol=protocol)


def test_corpora_need_no_heavy_import():
    script = "import sys, dmon_kit as dk; dk.load_corpus('sample'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "pandas", "pooch", "numpy"} & set(loaded.split())


# A corpus of the user's own


def notes(*numbers):
    return [dk.Document(f"note{n:02}", f"A note. {n}", [dk.Unit(0, 7, "A note.")]) for n in numbers]


def ids(corpus):
    return {split: [int(doc.id[4:]) for doc in docs] for split, docs in corpus.splits.items()}


def test_a_corpus_without_splits_is_split_by_its_own_seed(tmp_path):
    dk.write(notes(*range(20)), tmp_path / "mine.v2.csv")
    dk.write(notes(*range(20))[::-1], tmp_path / "test.jsonl")
    corpus = dk.load_corpus(tmp_path / "mine.v2.csv")
    assert corpus.name == "mine"
    assert (ids(corpus)["dev"], ids(corpus)["test"]) == (
        [3, 8, 14],
        [0, 17, 19],
    )  # the ids of stored runs depend on it
    assert sorted(n for split in ids(corpus).values() for n in split) == list(range(20))
    assert corpora.describe(str(tmp_path / "test.jsonl")).fingerprint == corpus.fingerprint
    assert ids(dk.load_corpus(tmp_path / "test.jsonl", split_seed=1)) != ids(corpus)


@pytest.mark.parametrize("names", [("train", "dev", "test"), ("Train.csv", "valid.jsonl", "test.conll")])
def test_folders_and_files_name_splits(tmp_path, names):
    for n, name in enumerate(names):
        dk.write(notes(n), tmp_path / "test" / name)
    (tmp_path / "test/unread.txt").write_text("Not annotated yet.")
    with pytest.warns(FormatWarning, match="1 plain texts"):
        assert ids(dk.load_corpus(tmp_path)) == {"train": [0], "dev": [1], "test": [2]}


def test_a_column_names_splits_and_a_missing_split_comes_from_train(tmp_path):
    rows = [f"note0{n},1,Note {n}.,{split}\n" for n, split in enumerate(["train", "train", "test"])]
    (tmp_path / "a.csv").write_text("document,unit,text,split\n" + "".join(rows))
    found = ids(dk.load_corpus(tmp_path / "a.csv"))
    assert (sorted(found["train"] + found["dev"]), len(found["dev"]), found["test"]) == ([0, 1], 1, [2])


@pytest.mark.filterwarnings("ignore::dmon_kit.data.formats.FormatWarning")
@pytest.mark.parametrize("names", [("all.jsonl", "test.jsonl"), ("my_train.jsonl", "my.test.jsonl")])
def test_a_given_test_split_stays_however_the_rest_is_named(tmp_path, names):
    dk.write(notes(*range(9)), tmp_path / names[0])
    dk.write(notes(9, 10, 11), tmp_path / names[1])
    assert ids(dk.load_corpus(tmp_path))["test"] == [9, 10, 11]


@pytest.mark.parametrize(
    ("name", "content"),
    [("test.txt", "Go\tClaim\n"), ("test/a.txt", "Go."), ("dev.csv", "a;b"), ("test.jsonl", "")],
)
def test_a_split_without_annotations_is_not_drawn_anew(tmp_path, name, content):
    dk.write(notes(*range(9)), tmp_path / "train.conll")
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(content)
    with pytest.raises(dk.InputError, match=f"{name}: belongs to the .* split, in which no annotations"):
        dk.load_corpus(tmp_path)


def test_copies_of_one_text_stay_in_one_split_and_one_fold():
    docs = notes(*range(20))
    docs += [dk.Document(f"note{n + 20}", f"{doc.text.upper()}!", []) for n, doc in enumerate(docs)]
    drawn = [dk.load_corpus(docs, split_seed=seed).splits for seed in range(3)]
    for splits in [*drawn, *(fold_of(drawn[0], 4, fold) for fold in range(4))]:
        texts = [{int(doc.id[4:]) % 20 for doc in split} for split in splits.values()]
        assert all(texts) and sum(map(len, texts)) == 20 and sum(map(len, splits.values())) == 40


def test_a_description_follows_edits_in_place():
    corpus = dk.load_corpus("sample")
    seen = {corpora.describe(corpus).fingerprint}
    for edited in (corpus.splits["train"], corpus.splits["dev"][0].links):
        edited.pop()
        seen.add(corpora.describe(corpus).fingerprint)
    assert len(seen) == 3 and corpus.fingerprint != corpora.describe("sample").fingerprint


def test_a_corpus_with_headers_of_its_own(tmp_path):
    (tmp_path / "a.tab").write_text("doc,nr,satz\n" + "".join(f"note{n},1,Ja {n}.\n" for n in range(3)))
    corpus = dk.load_corpus(tmp_path / "a.tab", format="csv", columns={"unit": "nr", "text": "satz"})
    assert [doc.text[:2] for docs in corpus.splits.values() for doc in docs] == ["Ja"] * 3
    with pytest.raises(dk.InputError, match="knows how to read 'sample'"):
        dk.load_corpus("sample", format="csv")


@pytest.mark.filterwarnings("ignore::dmon_kit.data.formats.FormatWarning")
@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"dev.jsonl": notes(1, 2), "test.jsonl": notes(3, 4)}, "Add a split named train"),
        ({"a.jsonl": notes(1, 2)}, "at least three"),
        ({"a.jsonl": notes(1, 2, 3, 3)}, "'note03' is used twice"),
        ({"train.jsonl": notes(1, 2, 3), "more.jsonl": notes(4)}, "'note04' is in no split"),
        ({"a.jsonl": [dk.Document("a", "Only text.")]}, "no document has units"),
    ],
)
def test_an_unusable_corpus_says_why(tmp_path, files, message):
    for name, docs in files.items():
        dk.write(docs, tmp_path / name)
    with pytest.raises(dk.InputError, match=message):
        dk.load_corpus(tmp_path)


# Finding and downloading, with a made-up corpus in the layout of the essays


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def essays(text="Go. Now."):
    ann = "T1\tClaim 0 3\tGo.\nT2\tPremise 4 8\tNow.\nR1\tsupports Arg1:T2 Arg2:T1\t\n"
    files = {
        f"brat-project-final/e{n}{end}": body
        for n in range(3)
        for end, body in [(".txt", text), (".ann", ann)]
    }
    table = '"ID";"SET"\r"e0";"TRAIN"\r"e1";"TEST"\r"e2";"TRAIN"'
    inner = zipped(files | {"__MACOSX/brat-project-final/._e0.ann": "\0"})
    return zipped({"Essays/train-test-split.csv": table, "Essays/brat-project-final.zip": inner})


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A local host for every corpus, an empty cache, and a description of the made-up essays."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            host.requests += 1
            self.send_response(host.status)
            if host.length:
                self.send_header("Content-Length", str(host.length))
            self.end_headers()
            self.wfile.write(host.body)

    host = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    host.status, host.body, host.length, host.requests = 200, essays(), len(essays()), 0
    for name, source in ARCHIVES.items():
        monkeypatch.setitem(
            ARCHIVES, name, replace(source, url=f"http://127.0.0.1:{host.server_port}/{name}")
        )
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("DMON_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("DMON_DATA", f"{tmp_path / 'first'}{os.pathsep}{tmp_path / 'second'}")
    (tmp_path / "second").mkdir()

    monkeypatch.setattr(description, "KNOWN", tmp_path / "descriptions.json")
    description.KNOWN.write_text("{}")
    copy = tmp_path / "second/essays.zip"
    copy.write_bytes(essays())
    runpy.run_module("dmon_kit.data.corpora", run_name="__main__")  # as a contributor would
    copy.unlink()
    description.known.cache_clear()

    threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
    yield host
    host.shutdown()
    host.server_close()
    description.known.cache_clear()


@pytest.mark.parametrize("form", ["zip", "folder", "listed itself"])
def test_a_copy_in_dmon_data_is_used_as_it_is(server, tmp_path, monkeypatch, form):
    (tmp_path / "second/my-essays").mkdir()  # only the name is alike
    assert not corpora.available("essays")
    if form == "zip":
        (tmp_path / "second/ArgumentAnnotatedEssays-2.0.zip").write_bytes(essays())
    else:
        zipfile.ZipFile(io.BytesIO(essays())).extractall(tmp_path / "second")
    if form == "listed itself":
        monkeypatch.setenv("DMON_DATA", str(tmp_path / "second/Essays"))
    before = sorted(tmp_path.rglob("*"))
    splits = dk.load_corpus("essays").splits
    assert {name: [doc.id for doc in docs] for name, docs in splits.items()} == {
        "train": ["e2"],
        "dev": ["e0"],
        "test": ["e1"],
    }
    assert splits["test"][0].links == [dk.Link(1, 0, "support")]
    assert (corpora.available("essays"), server.requests, sorted(tmp_path.rglob("*"))) == (True, 0, before)


def test_a_changed_copy_is_refused(server, tmp_path):
    (tmp_path / "second/essays.zip").write_bytes(essays("Go. Now. Edited."))
    with pytest.raises(dk.InputError, match=r"essays\.zip differs from the published essays"):
        dk.load_corpus("essays")


def test_a_download_waits_for_the_terms_and_happens_once(server, capsys):
    with pytest.raises(dk.InputError, match=r"(?s)research use only.*accept_terms=True"):
        dk.load_corpus("essays")
    assert server.requests == 0
    assert dk.load_corpus("essays", accept_terms=True) == dk.load_corpus("essays")
    shown = capsys.readouterr().err
    assert (server.requests, "research use only" in shown, "100%" in shown) == (1, True, True)


@pytest.mark.parametrize(
    "fault",
    [
        {"body": essays()[:500]},
        {"body": essays()[:500], "length": None},
        {"body": b"<html>Please sign in</html>", "length": None},
        {"body": essays("Go. Now. Edited."), "length": None},
        {"status": 404},
    ],
    ids=["cut off", "cut off unannounced", "a web page", "other content", "gone"],
)
def test_a_failed_download_says_where_to_get_the_corpus_and_leaves_nothing(server, tmp_path, fault):
    sound = {key: getattr(server, key) for key in fault}
    vars(server).update(fault)
    with pytest.raises(dk.InputError, match="The download failed") as caught:
        dk.load_corpus("essays", accept_terms=True)
    for place in (tmp_path / "first", tmp_path / "second", corpora.cache_folder(), ARCHIVES["essays"].url):
        assert str(place) in str(caught.value)
    assert not list((tmp_path / "cache/corpora").iterdir())
    vars(server).update(sound)
    assert dk.load_corpus("essays", accept_terms=True).name == "essays"


def test_a_page_in_place_of_the_zip_sends_the_user_to_a_browser(server):
    server.body, server.length = b"<html>Making sure that you are no robot</html>", None
    with pytest.raises(dk.InputError, match=r"(?s)no whole zip.*in a browser") as caught:
        dk.load_corpus("essays", accept_terms=True)
    Path(re.search(r"save the zip as (.*?\.zip)", str(caught.value))[1]).write_bytes(essays())
    assert (dk.load_corpus("essays").name, server.requests) == ("essays", 1)
