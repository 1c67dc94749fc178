"""Rewrite the tables of docs/performance.md from results/benchmark.json."""

import json
import re
from pathlib import Path

from dmon_kit.views.benchmark import tables

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/performance.md"

if __name__ == "__main__":
    text = PAGE.read_text("utf-8")
    for name, table in tables(json.loads((ROOT / "results/benchmark.json").read_bytes())).items():
        text = re.sub(rf"(<!-- {name} -->\n\n)(\|.*\n)*", rf"\g<1>{table}\n", text)
    PAGE.write_text(text, "utf-8")
