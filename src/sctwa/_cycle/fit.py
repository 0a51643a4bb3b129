"""The cycle of one population, started from markers or from a loop of its flow, and refined on all its genes."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array
from tqdm.auto import tqdm

from sctwa._counts.normalising import FEWEST_DETECTIONS
from sctwa._cycle.levels import Levels
from sctwa._cycle.markers import FEWEST_MARKERS, QUIESCENT, Stages, activity_weights, rough_angles
from sctwa._cycle.rest import Rest, are_leaving
from sctwa._cycle.ring import (
    BY_CHANCE,
    GRID,
    Ring,
    beliefs_near,
    clock_of,
    evened,
    fit_ring,
    fit_waves,
    go_together,
    mean_angles,
)
from sctwa._cycle.sample import Sample, Scorer, in_blocks
from sctwa._fit.harmonics import TURN

SEARCHED = 10_000  # cells whose markers are read; if one in 500 cycles, there are still 20
SAMPLED = 1200  # cycling cells, and as many others; the waves then err far less than a cell does
MOST_GENES = 1200
FEWEST_CYCLING = 10
CLEAR = 5  # times the variance that chance explains, in a gene that is taken to oscillate
FEWEST_OSCILLATING = 10  # genes; with fewer, the loop's own coordinates tell the phase better


@dataclass(frozen=True)
class Loop:
    """What the flow says of every cell."""

    angles: np.ndarray  # NaN off the largest loop
    outside: np.ndarray  # of all loops
    stopped: np.ndarray


def _marker_weights(levels: Levels, rows: np.ndarray, peaks: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
    """For all genes, those of `activity_weights`; and the activities of these cells."""
    markers, weights = np.flatnonzero(peaks >= 0), np.zeros(len(peaks), np.float32)
    if len(markers) < FEWEST_MARKERS:
        return None, np.zeros(len(rows))
    parts = [(one[:, markers].toarray(), (one > 0).sum(axis=1)) for one in map(levels, in_blocks(rows))]
    values, detected = map(np.concatenate, zip(*parts, strict=True))
    if (own := activity_weights(values, np.log1p(detected), peaks[markers])) is None:
        return None, np.zeros(len(rows))
    weights[markers] = own
    return (weights if np.sum((activities := values @ own) > QUIESCENT) >= FEWEST_CYCLING else None), activities


def _chosen_genes(sample: Sample, peaks: np.ndarray, angles: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The markers and the genes that best follow these angles of the seeds, or else the markers' own; and the angles."""
    seen = (sample.levels[: sample.n_seeds] > 0).sum(axis=0) >= FEWEST_DETECTIONS
    genes = np.flatnonzero(seen | (peaks >= 0))
    scores, marks = sample.scored(genes, sample.seeds, np.ones((1, len(genes))), only=True)[1], peaks[genes]
    angles = evened(rough_angles(scores[:, marks >= 0], marks[marks >= 0]) if angles is None else angles)
    return genes[
        np.argsort(-fit_waves(scores, beliefs_near(angles))[1] - (marks >= 0), kind="stable")[:MOST_GENES]
    ], angles


@dataclass(frozen=True)
class Cycle:
    """A cell cycles if its markers are on or the flow carries it round, unless it is in a state of `rest`."""

    levels: Levels
    batches: np.ndarray  # of every cell
    activity: np.ndarray | None  # the markers' weights, if they show this cycle
    carried: np.ndarray  # for every cell
    rest: Rest | None
    scorer: Scorer
    ring: Ring
    oscillating: np.ndarray  # genes, the clearest first
    clock: np.ndarray  # the phase at each angle of the ring's grid
    starts: np.ndarray | None = None  # of the stages

    @classmethod
    def fit(
        cls,
        read: Callable[[np.ndarray], csr_array],
        order: np.ndarray,
        peaks: np.ndarray,
        batches: np.ndarray,
        loop: Loop | None,
    ) -> "Cycle | None":
        """Every leading part of the cells in this `order` is a fair sample. None if the genes show no cycle."""
        levels = Levels.of(read, order[:SAMPLED], peaks >= 0)
        activity, activities = _marker_weights(levels, order[:SEARCHED], peaks)
        if activity is not None:
            seeds, angles = order[:SEARCHED][activities > QUIESCENT][:SAMPLED], None
        elif loop is not None:
            seeds, peaks = order[np.isfinite(loop.angles[order]) & ~loop.stopped[order]][:SAMPLED], 0 * peaks - 1
            angles = loop.angles[seeds]
        if (activity is None and (loop is None or len(peaks) < FEWEST_OSCILLATING)) or len(seeds) < FEWEST_CYCLING:
            return None
        sample = Sample.of(levels, seeds, order[: SAMPLED if loop or batches.any() else 0], batches)
        genes, angles = _chosen_genes(sample, peaks, angles)
        if len(genes) < FEWEST_MARKERS:
            return None
        factors, marks, leaving = sample.batch_factors(genes, angles), peaks[genes], np.zeros(len(sample.rows), bool)
        if loop:
            scores = sample.scored(genes, sample.seeds, factors)[1]
            outside = scores[loop.outside[sample.rows] & ~sample.seeds]
            leaving[sample.seeds] = are_leaving(scores[sample.seeds], angles, outside)
        scorer, scores = sample.scored(genes, staying := sample.seeds & ~leaving, factors)
        ring, beliefs = fit_ring(scores[staying], beliefs_near(evened(angles[staying[sample.seeds]])), marks >= 0)
        is_clear = ring.explained * staying.sum() > CLEAR * BY_CHANCE
        if activity is None and is_clear.sum() < FEWEST_OSCILLATING:
            return None

        rest, carried = None, np.full(len(batches), activity is None)
        if loop:
            fair, suspected = np.isin(sample.rows, order[:SAMPLED]), loop.outside[sample.rows] | leaving
            if activity is None:
                telling, allowed = is_clear, (suspected := suspected | loop.stopped[sample.rows])
            else:  # a cell with the markers on cycles, even if the flow has missed it or is slow there
                telling, allowed = marks >= 0, sample.levels @ activity < 2 * QUIESCENT
            rest = Rest.fit(ring, telling, scores[fair], (suspected & allowed)[fair], allowed[fair])
            along = loop.angles[sample.rows[staying]]
            if go_together(along[np.isfinite(along)], mean_angles(beliefs)[np.isfinite(along)]):
                carried |= np.isfinite(loop.angles) & ~loop.stopped
        oscillating = genes[np.argsort(-ring.explained)[: is_clear.sum()]]
        cycle = cls(levels, batches, activity, carried, rest, scorer, ring, oscillating, GRID)
        if loop:  # time is shared among all that cycle; but where those are few, the seeds are the better sample
            cycling = cycle._cycles(sample.rows, sample.levels, scores)
            cycling &= fair if np.sum(cycling & fair) > SAMPLED / 2 or fair.all() else sample.seeds
            staying = cycling if cycling.sum() >= FEWEST_CYCLING else staying
            beliefs = ring.beliefs(scores[staying])
        return cycle._timed(beliefs, scores[staying], marks)

    def _timed(self, beliefs: np.ndarray, scores: np.ndarray, peaks: np.ndarray) -> "Cycle":
        """Without markers, zero is where the clearest gene peaks."""
        phases = mean_angles(beliefs, clock := clock_of(mean_angles(beliefs)))
        if self.activity is None:
            return replace(self, clock=clock - np.angle(scores[:, self.ring.explained.argmax()] @ np.exp(1j * phases)))
        stages = Stages.of(scores[:, peaks >= 0], peaks[peaks >= 0], phases)
        return replace(self, clock=clock - stages.division, starts=stages.starts)

    def _cycles(self, rows: np.ndarray, levels: csr_array, scores: np.ndarray) -> np.ndarray:
        cycling = self.carried[rows] & (levels.sum(axis=1) > 0)
        if self.activity is not None:
            cycling |= levels @ self.activity > QUIESCENT
        return cycling & ~self.rest.holds(scores) if self.rest else cycling

    def place(self, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        """The phase that each cell has if it cycles, its standard error, and whether it does cycle."""
        parts, steps = [], np.diff(self.clock, append=self.clock[0]) % TURN
        for block in tqdm(in_blocks(rows), "Placing cells", delay=3, leave=False):
            beliefs = self.ring.beliefs(scores := self.scorer(levels := self.levels(block), self.batches[block]))
            means = beliefs @ np.exp(1j * self.clock)
            errors = np.sqrt(-2 * np.log(np.clip(np.abs(means), 1e-3, 1)) + beliefs @ steps**2 / 12)
            parts.append((np.angle(means) % TURN, errors, self._cycles(block, levels, scores)))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))
