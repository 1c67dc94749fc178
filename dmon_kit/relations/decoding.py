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
    n = len(p)
    odds = np.log(p[..., 1:].sum(-1) + 1e-30) - np.log(p[..., 0] + 1e-30)
    np.fill_diagonal(odds, -np.inf)
    greedy = [(i, int(odds[i].argmax())) for i in range(1, n)]
    if nx.is_directed_acyclic_graph(nx.DiGraph(greedy)):
        return greedy
    # A target worse than the root is never chosen, since a link to the root closes no cycle.
    graph = nx.DiGraph()
    graph.add_weighted_edges_from(
        (j, i, float(odds[i, j] - odds[i, 0]) + 1)
        for i in range(1, n)
        for j in range(n)
        if odds[i, j] >= odds[i, 0]
    )
    return sorted((i, j) for j, i in nx.maximum_branching(graph).edges)
