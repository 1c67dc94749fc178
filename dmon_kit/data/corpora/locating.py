"""Finding a published corpus: in `DMON_DATA`, then in the cache, or else by a download."""

import os
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from dmon_kit.common.errors import InputError
from dmon_kit.common.files import as_path, staged
from dmon_kit.data.corpora.published import ARCHIVES
from dmon_kit.data.formats.report import Report
from dmon_kit.data.formats.source import File, list_files


def cache_folder() -> Path:
    """Return the folder for what the kit downloads or computes once: `DMON_CACHE`, or the user's cache."""
    return Path(os.environ.get("DMON_CACHE") or user_cache_path("dmon_kit", appauthor=False)).expanduser()


def locate(name: str) -> tuple[Path | None, list[File], list[str]]:
    """Return the first copy of an archive on this machine, its files, and where it was not found."""
    listed = list(map(as_path, filter(None, os.environ.get("DMON_DATA", "").split(os.pathsep))))
    searched = [] if listed else ["DMON_DATA (not set)"]
    for folder in [*listed, cache_folder() / "corpora"]:
        try:
            inside = sorted(folder.iterdir()) if folder.is_dir() else []
            searched.append(str(folder) if folder.exists() else f"{folder} (does not exist)")
        except OSError as error:
            searched.append(f"{folder} ({error.strerror})")
            continue
        for path in [*inside, folder]:  # the folder may hold the corpus, or be it
            if ARCHIVES[name].keyword in path.name.lower():
                try:
                    return path, files_of(name, path), searched
                except InputError as error:
                    searched.append(str(error))
    return None, [], searched


def files_of(name: str, path: Path) -> list[File]:
    """Return the files of a zip or folder, if they look like the corpus."""
    files = list_files(path, Report())
    if not any(file.path.match(ARCHIVES[name].marker) for file in files):
        raise InputError(f"{path}: holds no {ARCHIVES[name].marker}")
    return files


@contextmanager
def download(name: str, searched: list[str], accept_terms: bool) -> Iterator[Path]:
    """Yield a fresh download, and keep it in the cache only if the block accepts it."""
    source = ARCHIVES[name]
    places = "".join(f"\n  {place}" for place in searched)
    missing = f"The corpus {name!r} was not found. Searched:{places}\n"
    kept = cache_folder() / "corpora" / f"{name}.zip"
    cure = f"Fetch {source.url} in a browser, and save the zip as {kept} or list its folder in DMON_DATA."
    if source.terms and not accept_terms:
        accept = f"To accept these terms and download it, run dk.load_corpus({name!r}, accept_terms=True)."
        raise InputError(f"{missing}{source.terms}\n{accept} Or: {cure}")
    print(f"{source.terms}\nDownloading {source.url}".strip(), file=sys.stderr)

    import pooch
    from tqdm import tqdm

    try:
        with staged(kept, overwrite=True) as draft:
            with tqdm(desc=name, total=1, unit="B", unit_scale=True) as bar:  # pooch sets the total
                pooch.HTTPDownloader(progressbar=bar, timeout=30)(source.url, str(draft), None)
            if not zipfile.is_zipfile(draft):
                raise InputError("what came is no whole zip, and may be a page that checks for robots.")
            yield draft
    except (OSError, InputError) as error:  # the errors of `requests` are OSErrors
        raise InputError(f"{missing}The download failed: {error}\nTry again. Or: {cure}") from None
