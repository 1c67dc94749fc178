"""The benchmark's figure: how time and memory grow with the length of a document."""

from typing import Any

from matplotlib.ticker import FuncFormatter, NullLocator

from dmon_kit.views.style import PAGE, Plot, styled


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
