"""Where cycling begins or ends along a covariate of single cells."""

from dataclasses import replace

import numpy as np

from sctwa._boundary.samples.changes import Change, find_changes
from sctwa._regime.labels import CYCLE

FEWEST_IN_BIN = 60  # cells; with fewer, a loop's chance gaps read as a horseshoe


def changes_of_cycling(values: np.ndarray, probabilities: np.ndarray, rng: np.random.Generator) -> list[Change]:
    """Only where cycling begins or ends. The other side is named by its commonest regime nearby."""
    cycling = probabilities[:, CYCLE] > 0.5
    changes = []
    for change in find_changes(values, np.column_stack([cycling, ~cycling]).astype(float), rng):
        beyond = (values[:, 0] - change.point[0]) * (1 if change.after else -1)
        nearby = np.argsort(np.where(beyond > 0, beyond, np.inf))[: min(5, np.sum(beyond > 0))]
        other = 1 + int(probabilities[nearby, 1:].sum(axis=0).argmax())
        changes.append(replace(change, before=CYCLE if change.after else other, after=other if change.after else CYCLE))
    return changes


def sharpened(change: Change, values: np.ndarray, cycling: np.ndarray) -> Change:
    """The change, moved within its interval to the cut that best parts cycling cells from the others."""
    inside = np.flatnonzero((change.low <= values) & (values <= change.high))
    levels, level = np.unique(values[inside], return_inverse=True)
    if len(levels) < FEWEST_IN_BIN:
        return change
    agreeing = np.cumsum(np.bincount(level, np.where(cycling[inside] == (change.before == CYCLE), 1, -1)))
    best = agreeing[:-1].argmax()
    return replace(change, point=levels[best : best + 2].mean(keepdims=True))
