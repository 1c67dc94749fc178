"""Exports with a file for each annotator. Their versions of one text are never read together."""

import re
from dataclasses import replace
from itertools import combinations

from dmon_kit.common.errors import InputError, unknown
from dmon_kit.data.formats import doccano
from dmon_kit.data.formats.report import show
from dmon_kit.data.formats.source import File

_IN_PROJECT = re.compile(  # annotation/DOCUMENT.txt/PERSON.tsv, or PERSON.zip with the XMI inside
    r"(?:^|/)(?:annotation|curation)/([^/]+)\.(?!zip/)[A-Za-z]\w*/([^/]+)\.(?:zip/[^/]+\.)?(?:xmi|tsv)$"
)


def of_inception(files: list[File]) -> dict[File, str]:
    """Return the annotated files of an exported project, under their documents' ids, and who made each."""
    places = ((file, _IN_PROJECT.search(str(file.path))) for file in files)
    return {
        replace(file, longer_id=place[1]): place[2]
        for file, place in places
        if place and place[2] != "INITIAL_CAS"  # that is the document as it was imported
    }


def of_doccano(files: list[File]) -> dict[File, str]:
    """Return the files that are mostly about the same examples. doccano names each after its annotator."""
    examples = {file: doccano.examples(file) for file in files} if files[1:] else {}
    return {
        file: file.path.stem
        for one, other in combinations(examples, 2)
        if 2 * len(examples[one] & examples[other]) > min(len(examples[one]), len(examples[other]))
        for file in (one, other)
    }


def choose(people: dict[File, str], annotator: object) -> set[File]:
    """Return the files of the only annotator, or of the one who was asked for."""
    if names := sorted(set(people.values())):
        check_choice(annotator, names, overlap=len(names) > 1)
    return {file for file, name in people.items() if annotator in (None, name)}


def check_choice(annotator: object, names: list[str], *, overlap: bool) -> None:
    """Refuse an unknown annotator, and ask for one where several have annotated the same text."""
    if annotator not in (None, *names):
        raise unknown("annotator", annotator, names)
    if annotator is None and overlap:
        raise InputError(
            f"holds the versions of several annotators: {', '.join(map(show, names))}. "
            f"Choose one, as in annotator={show(names[0])} (--annotator)."
        )
