"""Where cycling begins or ends along a covariate of single cells."""

from dataclasses import replace

import numpy as np

from sctwa._boundary.samples.changes import Change, find_changes
from sctwa._regime.labels import CYCLE

FEWEST_IN_BIN = 60  # cells; with fewer, a loop's chance gaps read as a horseshoe
MINGLING = 5  # cells that share a landmark, and so a regime


def changes_of_cycling(values: np.ndarray, probabilities: np.ndarray, rng: np.random.Generator) -> list[Change]:
    """Only where cycling begins or ends. The other side is named by its commonest regime nearby."""
    cycling = probabilities[:, CYCLE] > 0.5
    changes = []
    for change in find_changes(values, np.column_stack([cycling, ~cycling]).astype(float), rng):
        beyond = (values[:, 0] - change.point[0]) * (1 if change.after else -1)
        # A few cells, since the nearest alone may be a stray.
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
    # Many cuts do nearly as well where the two kinds mingle, and their mean is steadier than the best.
    cuts, weights = (levels[1:] + levels[:-1]) / 2, np.exp((agreeing[:-1] - agreeing.max()) / MINGLING) + 1e-300
    return replace(change, point=np.average(cuts, weights=weights, keepdims=True))
