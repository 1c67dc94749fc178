"""How long the explorer takes to turn to another document."""

from collections.abc import Sequence
from statistics import median
from time import perf_counter
from typing import Any

from dmon_kit.data.document import Document
from dmon_kit.views.explorer import explore


def measure(docs: Sequence[Document], model: Any) -> dict[str, float]:
    """Time the kernel's part of a change to each of `docs`, once that document is predicted.

    The clock runs from the arrival of the browser's message until the answer is sent. Carrying
    the two messages and drawing in the browser come on top.
    """
    docs = list(docs)
    explorer = explore([*docs, docs[0]], model)  # the last is where each change starts from

    def turn_to(index: int) -> float:
        choice = explorer._choice | {"document": index, "request": explorer._choice["request"] + 1}
        started = perf_counter()
        explorer.set_state({"_choice": choice})
        elapsed = perf_counter() - started
        if explorer._status["error"]:
            raise RuntimeError(explorer._status["error"])
        return 1000 * elapsed

    times = []
    for index in range(len(docs)):
        turn_to(index)  # predicts it
        turn_to(len(docs))
        times.append(turn_to(index))
    explorer.close()
    return {"documents": len(docs), "median_ms": round(median(times), 2), "worst_ms": round(max(times), 2)}
