"""Where a table or figure is saved, so that other rows never replace the kit's Table 6, or one another.

`file_names.json` holds, for each profile and each name that the kit's notebooks write, the fingerprints of
the rows that they draw. Some rows only join once they have a record, so a name may have several, of which
the fullest is last. `scripts/reserve_names.py` makes that file.
"""

import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING

from dmon_kit.common.progress import say

if TYPE_CHECKING:
    import pandas as pd

RESERVED = Path(__file__).with_suffix(".json")


def fingerprint(caption: str, rows: "pd.DataFrame | None") -> str:
    """Identify a view's rows in any order, with scores or without. A view of no rows goes by its caption.

    The rows that `every_seed` adds do not count, so a table keeps its name as more seeds are recorded.
    """
    if rows is not None and "further_seed" in rows:
        rows = rows[rows.further_seed.isna()]
    drawn = caption if rows is None else str(sorted(rows[["run", "answers", "split"]].to_numpy().tolist()))
    return hashlib.sha256(drawn.encode()).hexdigest()[:8]


def destination(stem: str | Path, fingerprint: str, suffix: str) -> Path:
    """Return `stem`, or a name of the view's own if `stem` belongs to other rows.

    A reserved name belongs to the kit's rows, and one made from it, such as "figure5_epochs-1", to the rows
    that were saved first, whose fingerprint is in the file with `suffix`. Other names are the user's own.
    """
    stem, reserved = Path(stem), json.loads(RESERVED.read_bytes())
    profile, name = stem.resolve().parent.parent.name, f"{stem.resolve().parent.name}/{stem.name}"
    families = {known.partition("_")[0] for names in reserved.values() for known in names}
    if profile not in reserved or name.partition("_")[0] not in families:
        return stem
    file = Path(f"{stem}.{suffix}")
    there = file.read_text("latin-1") if file.exists() else ""
    if kits := reserved[profile].get(name):
        free = fingerprint in kits and not any(more in there for more in kits[kits.index(fingerprint) + 1 :])
    else:
        free = not there or fingerprint in there
    if free:
        return stem
    own = Path(f"{stem}_{fingerprint}")
    say(f"The name {stem.name} belongs to other rows, so these are saved as {own}.")
    return own
