"""The benchmark's figure, and its tables in Markdown."""

from typing import Any

from matplotlib.ticker import FuncFormatter, NullLocator
from tabulate import tabulate

from dmon_kit.views.style import PAGE, Plot, styled

CALLS = {
    "predict_dmon_plus": "`predict_many`, `dmon-plus`, 24 documents",
    "predict_pair": "`predict_many`, pair encoder, 2 documents",
    "train": "A whole `dk.train`",
    "results": "`dk.results`",
    "idle": "Epoch, default threads, idle",
    "busy": "Epoch, default threads, one busy program",
    "busy_one_thread": "Epoch, one thread, one busy program",
}
WAITS = {
    "import": "Starting Python and importing the kit",
    "score": "`dk.score` on a file of links for SciDTB's test split",
    "outcomes": "`dk.outcomes` for ten runs on SciDTB",
    "compare": "`dk.compare` for three seeds a side on SciDTB",
}
PROGRAMS = {
    "importing": "Starting Python and importing transformers",
    "importing_a_model_class": "Starting Python and importing `BertModel`",
    "opening_and_mining_a_page": "Starting Python and mining a page",
}


@styled
def scaling_figure(benchmark: dict[str, Any]) -> Plot:
    """Draw the `scaling` part of benchmark.json."""
    plot = Plot(PAGE * 0.8, 2.3)
    times, memory = plot.subplots(1, 2, sharex=True)
    for (encoder, by_size), marker in zip(benchmark["scaling"].items(), "os^", strict=False):
        sizes = list(map(int, by_size))
        times.loglog(sizes, [found["seconds"] for found in by_size.values()], marker=marker, label=encoder)
        memory.plot(sizes, [(found["peak_mb"] or 0) / 1024 for found in by_size.values()], marker=marker)
    times.set(ylabel="Seconds to predict")
    memory.set(ylabel="Peak memory of the process (GB)", ylim=(0, None))
    times.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    for ax in (times, memory):
        ax.set_xticks(sizes, map(str, sizes))
        ax.xaxis.set_minor_locator(NullLocator())
        ax.set_xlabel("Units in the document")
    times.legend(title="Encoder")
    hardware, method = benchmark["hardware"], benchmark["method"]
    plot.stamp(f"{method['backbone']}, fp32, {hardware['processor']}, threads: {hardware['threads']}.")
    return plot


def tables(benchmark: dict[str, Any]) -> dict[str, str]:
    """Return a table for each part that a benchmark.json of any format has."""
    rows: dict[str, list[dict[str, Any]]] = {}
    if against := benchmark.get("against"):
        other, this = against["seconds"]["other"], against["seconds"]["this"]
        rows["against"] = [
            {"Call": call, "Other checkout (s)": f"{other[key]:.2f}", "This one (s)": f"{this[key]:.2f}"}
            | {"Times as fast": f"{against['speedup'][key]:.2f}"}
            for key, call in CALLS.items()
        ]
    if "times" in benchmark:
        rows["speed"] = [
            _speed(name, row) for name, row in benchmark["times"].items() if "prepare" not in name
        ]
    if scores := benchmark.get("dev_scores") or benchmark.get("int8_dev"):
        rows["accuracy"] = [
            {"Corpus": run["corpus"], "Encoder": f"`{run['encoder']}`"}
            | {
                precision: f"{run[precision]:.2f}"
                for precision in ("fp32", "bf16", "int8")
                if precision in run
            }
            for run in scores.values()
        ]
    if "reading" in benchmark:
        work = {
            "reading": "Reading brat",
            "streaming": "Predicting JSON Lines",
        }
        rows["sizes"] = [
            {"Work": title, "Documents": n, "Seconds": f"{row['seconds']:.1f}", "Peak (MB)": row["peak_mb"]}
            for part, title in work.items()
            for n, row in benchmark[part].items()
        ]
    if ready := benchmark.get("ready"):
        seconds = {PROGRAMS[name]: value for name, value in ready["seconds"].items()}
        seconds |= {f"Mining a text of {n} pages": value for n, value in ready["seconds_by_pages"].items()}
        seconds[f"Mining one of many texts of {ready['words_a_document']} words"] = (
            1 / ready["documents_a_second"]
        )
        rows["ready"] = [{"Work": work, "Seconds": f"{value:.2f}"} for work, value in seconds.items()]
    waits = {}
    if redraw := benchmark.get("redraw"):
        waits[f"Redrawing every table and figure from {redraw['records']} records"] = (
            f"{redraw['seconds']:.0f} s"
        )
        waits |= {work: f"{redraw[name]:.2f} s" for name, work in WAITS.items() if name in redraw}
    if explorer := benchmark.get("explorer"):
        times = f"{explorer['median_ms']:.1f} ms (at worst {explorer['worst_ms']:.1f} ms)"
        waits[f"Turning to a document in the explorer, median of {explorer['documents']}"] = times
    if waits:
        rows["redraw"] = [{"Work": work, "Time": time} for work, time in waits.items()]
    return {name: tabulate(part, "keys", "pipe", disable_numparse=True) for name, part in rows.items()}


def _speed(name: str, row: dict[str, Any]) -> dict[str, Any]:
    return {
        "Row": f"`{name}`",
        "Seconds": f"{row['seconds'] + row.get('preparing', 0):.2f}",
        "Times as fast": f"{row['speedup']:.1f}" if "speedup" in row else "",
        "Peak (MB)": row.get("peak_mb"),
        "Share of peak": f"{row['share_of_peak']:.0%}" if "share_of_peak" in row else "",
    }
