import io
import zipfile
from pathlib import Path

import pytest

from dmon_kit import Document, Link, Unit


@pytest.fixture
def put(tmp_path):
    """Write text or bytes to a file in the test's folder."""

    def put(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return put


@pytest.fixture(scope="session")
def cases():
    """The folder of small files that were written for these tests."""
    return Path(__file__).with_name("cases")


@pytest.fixture(scope="session")
def zipped():
    def zipped(members, method=zipfile.ZIP_DEFLATED):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", method) as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content, method)
        return buffer.getvalue()

    return zipped


@pytest.fixture(scope="session")
def trees():
    text = "Plant trees.\nThey cool cafés, but roots lift paving."
    spans = [(0, 12, "Claim"), (13, 28, "Premise"), (34, 51, "Premise")]
    units = [Unit(start, end, text[start:end], label) for start, end, label in spans]
    return Document("trees", text, units, [Link(1, 0, "support"), Link(2, 0, "attack")])


@pytest.fixture(scope="session")
def gist():
    """A document's units and links, whatever the text around them."""
    return lambda doc: ([u.text for u in doc.units], [(k.source, k.target, k.label) for k in doc.links])
