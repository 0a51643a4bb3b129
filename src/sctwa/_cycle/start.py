"""Where the fit of a cycle starts: from markers, from a loop of the flow, or from both."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sctwa._core.cloud import Cloud
from sctwa._cycle.levels import Levels
from sctwa._cycle.markers import FEWEST_MARKERS, QUIESCENT, activity_weights, rough_angles
from sctwa._cycle.ring import go_together
from sctwa._cycle.sample import in_blocks

SEARCHED = 10_000  # cells whose markers are read; if one in 500 cycles, there are still 20
SAMPLED = 1200  # cycling cells, and as many others; the waves then err far less than a cell does
FEWEST_CYCLING = 10


@dataclass(frozen=True)
class Loop:
    """What the flow says of every cell."""

    cloud: Cloud
    angles: np.ndarray  # NaN off the largest loop
    outside: np.ndarray  # of all loops
    stopped: np.ndarray

    @cached_property
    def carried(self) -> np.ndarray:
        return np.isfinite(self.angles) & ~self.stopped

    def floor(self, rows: np.ndarray, activities: np.ndarray) -> float:
        """The markers' activity in the typical cell off the loop."""
        return float(np.median(np.append(activities[self.outside[rows]], 0)))

    def holds(self, rows: np.ndarray, activities: np.ndarray) -> np.ndarray:
        """Splicing models can make all of S look still, so a member whose markers are clearly on need not move."""
        return self.carried[rows] | (np.isfinite(self.angles[rows]) & (activities > 2 * self.floor(rows, activities)))


def _marker_weights(levels: Levels, rows: np.ndarray, peaks: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
    """For all genes, those of `activity_weights`; and the markers' levels in these cells."""
    markers, weights = np.flatnonzero(peaks >= 0), np.zeros(len(peaks), np.float32)
    if len(markers) < FEWEST_MARKERS:
        return None, np.zeros(0)
    parts = [(one[:, markers].toarray(), (one > 0).sum(axis=1)) for one in map(levels, in_blocks(np.sort(rows)))]
    values, detected = (np.concatenate(own)[np.argsort(np.argsort(rows))] for own in zip(*parts, strict=True))
    if (own := activity_weights(values, np.log1p(detected), peaks[markers])) is None:
        return None, values
    weights[markers] = own
    return (weights if np.sum(values @ own > QUIESCENT) >= FEWEST_CYCLING else None), values


@dataclass(frozen=True)
class Start:
    """Cells that surely cycle, and a first guess of their angles."""

    seeds: np.ndarray
    angles: np.ndarray
    activity: np.ndarray | None  # the markers' weights, if they show this cycle
    loop: Loop | None  # if it is this cycle

    @classmethod
    def find(cls, levels: Levels, order: np.ndarray, peaks: np.ndarray, loop: Loop | None) -> "Start | None":
        activity, values = _marker_weights(levels, searched := order[:SEARCHED], peaks)
        if activity is None:
            if loop is None:
                return None
            seeds = order[loop.carried[order]][:SAMPLED]
            return cls(seeds, loop.angles[seeds], None, loop) if len(seeds) >= FEWEST_CYCLING else None

        def angles_of(cells: np.ndarray) -> np.ndarray:
            logs = np.log1p(values[cells])
            return rough_angles((logs - logs.mean(axis=0)) / (logs.std(axis=0) + 1e-9), peaks[peaks >= 0])

        active = np.flatnonzero((activities := values @ activity[peaks >= 0]) > QUIESCENT)
        # Where the markers' floor is high, as with ambient RNA, a loop tells better than they do which cells cycle.
        if loop and len(both := active[loop.holds(searched, activities)[active]][:SAMPLED]) >= FEWEST_CYCLING:
            along, angles = loop.angles[searched[both]], angles_of(both)
            if go_together(along, angles) or go_together(-along, angles):
                return cls(searched[both], angles, activity, loop)
        return cls(searched[active[:SAMPLED]], angles_of(active[:SAMPLED]), activity, None)
