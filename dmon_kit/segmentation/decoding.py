"""From each word's scores to a sequence of tags that makes sense."""

import numpy as np

from dmon_kit.data.words import INSIDE, OUTSIDE, TAGS


def best_valid_tags(scores: np.ndarray) -> np.ndarray:
    """Map scores (words, 3) to the tags (words,) of highest sum in which every I follows a B or an I."""
    step = np.zeros((len(TAGS), len(TAGS)))  # from the row's tag to the column's
    step[OUTSIDE, INSIDE] = -np.inf
    best = np.where(np.arange(len(TAGS)) == OUTSIDE, 0.0, -np.inf)  # a text starts outside any unit
    came_from = np.zeros(scores.shape, int)
    for k, row in enumerate(scores):  # Viterbi
        paths = best[:, None] + step
        came_from[k], best = paths.argmax(0), paths.max(0) + row

    tags, tag = np.zeros(len(scores), int), best.argmax()
    for k in reversed(range(len(scores))):
        tags[k], tag = tag, came_from[k, tag]
    return tags
