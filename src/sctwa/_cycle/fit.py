"""The cycle of one population, started from markers or from a loop of its flow, and refined on all its genes."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array
from tqdm.auto import tqdm

from sctwa._core.cloud import Cloud
from sctwa._counts.normalising import FEWEST_DETECTIONS
from sctwa._cycle.levels import Levels
from sctwa._cycle.markers import FEWEST_MARKERS, G2, QUIESCENT, Stages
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
    mean_angles,
)
from sctwa._cycle.sample import Sample, Scorer, in_blocks
from sctwa._cycle.start import FEWEST_CYCLING, SAMPLED, Loop, Start
from sctwa._fit.harmonics import TURN

MOST_GENES = 1200
CLEAR = 5  # times the variance that chance explains, in a gene that is taken to oscillate
ENTERING = 0.3  # of their peak, by which the markers of replication exceed their floor in late G1
FULLY_ON = 0.75  # the quantile of the markers' activity in cycling cells, which one that has just left may still reach
FEWEST_OSCILLATING = 10  # genes; with fewer, the loop's own coordinates tell the phase better


def _chosen_genes(sample: Sample, peaks: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """The markers, and the genes that best follow these angles of the seeds."""
    genes = np.flatnonzero(((sample.levels[: sample.n_seeds] > 0).sum(axis=0) >= FEWEST_DETECTIONS) | (peaks >= 0))
    scores = sample.scored(genes, sample.seeds, np.ones((1, len(genes))), only=True)[1]
    ranks = np.argsort(-fit_waves(scores, beliefs_near(angles))[1] - (peaks[genes] >= 0), kind="stable")
    return genes[ranks[:MOST_GENES]]


@dataclass(frozen=True)
class Cycle:
    """A cell cycles if its markers are on or the flow carries it round, unless it is in a state of `rest`."""

    levels: Levels
    batches: np.ndarray  # of every cell
    activity: np.ndarray | None  # the markers' weights, if they show this cycle
    needed: np.ndarray  # the activity above which each cell cycles
    entry: np.ndarray  # weights that add up to over 1 in a cell that is on its way into S
    scorer: Scorer
    ring: Ring
    ranked: np.ndarray  # genes, by the clearness of their waves
    n_clear: int
    clock: np.ndarray  # the phase at each angle of the ring's grid
    rest: Rest | None = None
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
        if (start := Start.find(levels, order, peaks, loop)) is None:
            return None
        loop, activity, angles = start.loop, start.activity, evened(start.angles)
        peaks = np.full_like(peaks, -1) if activity is None else peaks
        sample = Sample.of(levels, start.seeds, order[: SAMPLED if loop or batches.any() else 0], batches)
        if len(genes := _chosen_genes(sample, peaks, angles)) < FEWEST_MARKERS:
            return None
        factors, marks, staying = sample.batch_factors(genes, angles), peaks[genes], sample.seeds
        entry = np.zeros(len(peaks), np.float32)
        if loop:
            scores = sample.scored(genes, staying, factors)[1]
            staying[: len(angles)] = ~are_leaving(scores[staying], start.angles, scores[loop.outside[sample.rows]])
            if activity is not None:  # late G1 lies towards the way out too, but its markers of replication have risen
                entry = activity * (peaks < G2)
                entry /= ENTERING + loop.floor(sample.rows, sample.levels @ entry)
                staying |= sample.seeds & (sample.levels @ entry > 1)
        scorer, scores = sample.scored(genes, staying, factors)
        ring, beliefs = fit_ring(scores[staying], beliefs_near(evened(angles[staying[: len(angles)]])), marks >= 0)
        is_clear = ring.explained * staying.sum() > CLEAR * BY_CHANCE
        if activity is None and is_clear.sum() < FEWEST_OSCILLATING:
            return None

        needed = np.full(len(batches), QUIESCENT)
        if loop:  # mid-G1 cells have few markers and move slowly, so on the loop only the quietest are in G0
            needed[np.isfinite(loop.angles)], needed[loop.carried] = QUIESCENT / 2, -1
        ranked = genes[np.argsort(-ring.explained)]
        cycle = cls(levels, batches, activity, needed, entry, scorer, ring, ranked, is_clear.sum(), GRID)
        if loop is None:
            return cycle._timed(beliefs, scores[staying], marks, None)

        fair, suspected = np.isin(sample.rows, order[:SAMPLED]), loop.outside[sample.rows] | (sample.seeds & ~staying)
        if activity is None:
            suspected |= loop.stopped[sample.rows]
        else:  # a cell with the markers fully on cycles, even if the flow has missed it
            suspected &= (own := sample.levels @ activity) < np.quantile(own[staying], FULLY_ON)
        rest = Rest.fit(ring, is_clear if activity is None else marks >= 0, scores[fair], suspected[fair])
        cycling = (cycle := replace(cycle, rest=rest))._cycles(sample.rows, sample.levels, scores)
        # Time is shared among all that cycle; but where those are few, the seeds are the better sample.
        cycling &= fair if np.sum(cycling & fair) > SAMPLED / 2 or fair.all() else sample.seeds
        cycling = cycling if cycling.sum() >= FEWEST_CYCLING else staying
        cloud = loop.cloud[sample.rows[cycling]].in_doubles()
        return cycle._timed(ring.beliefs(scores[cycling]), scores[cycling], marks, cloud)

    def _timed(self, beliefs: np.ndarray, scores: np.ndarray, peaks: np.ndarray, cloud: Cloud | None) -> "Cycle":
        """Without markers, zero is where the clearest gene peaks."""
        phases = mean_angles(beliefs, clock := clock_of(mean_angles(beliefs), cloud))
        if self.activity is None:
            return replace(self, clock=clock - np.angle(scores[:, self.ring.explained.argmax()] @ np.exp(1j * phases)))
        stages = Stages.of(scores[:, peaks >= 0], peaks[peaks >= 0], phases)
        return replace(self, clock=clock - stages.division, starts=stages.starts)

    def _cycles(self, rows: np.ndarray, levels: csr_array, scores: np.ndarray) -> np.ndarray:
        cycling = levels.sum(axis=1) > 0 if self.activity is None else levels @ self.activity > self.needed[rows]
        is_entering = (self.needed[rows] < QUIESCENT) & (levels @ self.entry > 1)
        return cycling & (is_entering | ~self.rest.holds(scores)) if self.rest else cycling

    def place(self, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        """The phase that each cell has if it cycles, its standard error, and whether it does cycle."""
        parts, steps = [], np.diff(self.clock, append=self.clock[0]) % TURN
        for block in tqdm(in_blocks(rows), "Placing cells", delay=3, leave=False):
            beliefs = self.ring.beliefs(scores := self.scorer(levels := self.levels(block), self.batches[block]))
            means = beliefs @ np.exp(1j * self.clock)
            errors = np.sqrt(-2 * np.log(np.clip(np.abs(means), 1e-3, 1)) + beliefs @ steps**2 / 12)
            parts.append((np.angle(means) % TURN, errors, self._cycles(block, levels, scores)))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))
