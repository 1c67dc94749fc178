"""From the probabilities (n, n, labels) of a document's cells to the cells that hold a link.

Label 0 is "none". No decoder links a unit to itself.
"""

import networkx as nx
import numpy as np

Cells = list[tuple[int, int]]


def likeliest(p: np.ndarray) -> Cells:
    """The paper's: every cell takes its likeliest label, whatever the others do."""
    return [(i, j) for i, j in np.argwhere(p.argmax(-1) > 0).tolist() if i != j]


def acyclic(p: np.ndarray, threshold: float) -> Cells:
    """Take the links likelier than `threshold`, surest first, leaving out any that would close a cycle."""
    linked = 1 - p[..., 0]
    reaches = np.eye(len(p), dtype=bool)
    cells = []
    for i, j in sorted(np.argwhere(linked > threshold).tolist(), key=lambda cell: -linked[*cell]):
        if not reaches[j, i]:
            if not reaches[i, j]:
                reaches[reaches[:, i]] |= reaches[j]
            cells.append((i, j))
    return sorted(cells)


def tree(p: np.ndarray) -> Cells:
    """Return the likeliest tree in which every unit but the root, unit 0, has one target."""
    odds = _odds(p)
    allowed = odds >= odds[:, :1]  # a worse target than the root is never chosen: that link closes no cycle
    allowed[0] = False
    return forest(p, 0, allowed)


def forest(p: np.ndarray, threshold: float, allowed: np.ndarray | bool = True) -> Cells:
    """Return the likeliest graph without cycles in which a unit has one target at most.

    A link has to be likelier than `threshold`, and in an `allowed` cell (n, n). At a threshold of 0 as many
    units as possible have a target: the graph is a tree, whose root is found with it.
    """
    n = len(p)
    least = np.log(threshold / (1 - threshold)) if threshold else -200.0 * n  # more than any odds can make up
    gain = np.where(allowed & ~np.eye(n, dtype=bool), _odds(p).astype(float) - least, 0)
    greedy = [(i, int(gain[i].argmax())) for i in range(n) if gain[i].max() > 0]
    if nx.is_directed_acyclic_graph(nx.DiGraph(greedy)):
        return greedy
    graph = nx.DiGraph()
    graph.add_weighted_edges_from((j, i, float(gain[i, j])) for i, j in np.argwhere(gain > 0).tolist())
    return sorted((i, j) for j, i in nx.maximum_branching(graph).edges)


def _odds(p: np.ndarray) -> np.ndarray:
    """Return the log-odds (n, n) of a link."""
    return np.log(p[..., 1:].sum(-1) + 1e-30) - np.log(p[..., 0] + 1e-30)
