"""Testing a loop that a window seemed to show, and finding all of its cells."""

from dataclasses import dataclass

import numpy as np

from sctwa._core.cloud import Cloud, NeighbourGraph, squared_lengths
from sctwa._regime.classifier import Classifier, Reading
from sctwa._regime.closure import drift, loop_radius, rides_a_stream
from sctwa._regime.labels import CYCLE, FEWEST_CELLS, POINT, REGIMES, UNDETERMINED
from sctwa._regime.loop import Axis, find_axis, out_of_plane
from sctwa._regime.verdict import judge
from sctwa._regime.view import MOST_CELLS, make_view
from sctwa._regime.windows import surroundings

FEWEST_HALVED = 200
FILLED = 0.05  # of the cells within half their median radius; an even disc has an eighth


@dataclass(frozen=True)
class ConfirmedLoop:
    cells: np.ndarray
    opinions: np.ndarray  # each cell's probabilities
    probabilities: np.ndarray  # of the loop: alone or amid its surroundings, whichever is more doubtful
    reading: Reading  # of these cells alone


@dataclass(frozen=True)
class LoopTester:
    classifier: Classifier
    cloud: Cloud
    graph: NeighbourGraph

    def _axis(self, cells: np.ndarray, reading: Reading) -> Axis:
        own = self.cloud[cells[:MOST_CELLS]]
        return find_axis(own, reading.view, reading.at(own.positions)[:, CYCLE])

    def _alone(self, cells: np.ndarray) -> tuple[np.ndarray, Reading] | None:
        """The cells, if they cycle by themselves.

        In many dimensions a stream can project onto the loop that it leaves. So cells that drift
        steadily are halved along the drift, and a half that does not cycle is dropped.
        """
        [reading] = judge(self.classifier, [self.cloud[cells]])
        if reading.probabilities[CYCLE] <= 0.5:
            return None
        if self.cloud.dimensions == 2 or len(cells) < FEWEST_HALVED:
            return cells, reading
        own, axis = self.cloud[cells], self._axis(cells, reading)
        steadiness, height = drift(own, axis.phase(own.positions))
        if not rides_a_stream(own, loop_radius(own, axis), steadiness):
            return cells, reading
        low, high = (self._alone(np.sort(half)) for half in np.array_split(cells[np.argsort(height)], 2))
        if low is None or high is None:
            return low or high
        return np.union1d(low[0], high[0]), reading

    def _in_its_plane(self, cells: np.ndarray, reading: Reading) -> np.ndarray:
        """Which of all cells lie with this loop in every dimension, and do not merely project onto it."""
        axis = self._axis(cells, reading)
        height, radius = out_of_plane(self.cloud.positions, cells, axis.matrix)
        level = squared_lengths(height) <= 2 * np.quantile(squared_lengths(height[cells]), 0.95) + (radius / 2) ** 2
        turning = self.graph.smooth(self.graph.smooth(axis.turning(self.cloud)))
        distance = np.abs(axis.offsets(self.cloud.positions))
        idle_within = (distance < np.median(distance[cells])) & (turning < 0.15 * np.quantile(turning[cells], 0.75))
        return level & ~idle_within

    def _amid_surroundings(self, cells: np.ndarray, alone: Reading) -> np.ndarray | None:
        """Probabilities for cells in and near the loop, zero elsewhere. None if it is an eddy of noise."""
        balls = surroundings(self.cloud.positions, cells)
        samples = [self.cloud[ball[:MOST_CELLS]] for ball in balls]
        views = [make_view(s.positions, s.velocities, alone.view.matrix, alone.view.searched) for s in samples]
        readings = self.classifier.read(views)
        if readings[-1].at(self.cloud.positions[cells])[:, UNDETERMINED].mean() > 0.6:
            return None
        sums, counts = np.zeros((len(self.cloud), len(REGIMES))), np.zeros((len(self.cloud), 1))
        for ball, reading in zip(balls, readings, strict=True):
            sums[ball] += reading.at(self.cloud.positions[ball])
            counts[ball] += 1
        return sums / np.maximum(counts, 1) * (counts >= len(balls) - 1)

    def _is_swirl(self, cells: np.ndarray, alone: Reading) -> bool:
        """Whether they are only the middle of a resting population that turns. Seen alone, that is a full disc."""
        if len(cells) > len(self.cloud) / 2:
            return False
        distance = np.abs(self._axis(cells, alone).offsets(self.cloud.positions[cells]))
        if np.mean(distance < np.median(distance) / 2) < FILLED:
            return False
        wide = self.cloud[surroundings(self.cloud.positions, cells)[-1][:MOST_CELLS]]
        view = make_view(wide.positions, wide.velocities, alone.view.matrix, alone.view.searched)
        return bool(self.classifier.read([view])[0].at(self.cloud.positions[cells])[:, POINT].mean() > 0.6)

    def confirm(self, candidate: np.ndarray, free: np.ndarray) -> ConfirmedLoop | None:
        """A loop must hold alone and amid its surroundings. It may grow into `free` cells."""
        if (found := self._alone(candidate)) is None or (opinions := self._amid_surroundings(*found)) is None:
            return None
        candidate, alone = found
        surest = opinions[candidate[opinions[candidate, CYCLE] >= np.median(opinions[candidate, CYCLE])]].mean(axis=0)
        if surest[CYCLE] < 0.55:
            return None
        # Given that there is a loop, a cell is on it if it has half the probability of the surest cells.
        belonging = opinions[:, CYCLE] / surest[CYCLE]
        belonging[candidate] = (belonging[candidate] + alone.at(self.cloud.positions[candidate])[:, CYCLE]) / 2
        looping = free & (belonging > 0.5)
        if self.cloud.dimensions > 2:
            looping &= self._in_its_plane(candidate, alone)
        own = [piece for piece in self.graph.pieces(np.flatnonzero(looping)) if np.isin(piece, candidate).mean() > 0.2]
        if sum(map(len, own)) < max(FEWEST_CELLS, len(candidate) / 2):
            return None
        if (found := self._alone(np.sort(np.concatenate(own)))) is None or self._is_swirl(*found):
            return None
        cells, reading = found
        both = (opinions[cells] + reading.at(self.cloud.positions[cells])) / 2
        return ConfirmedLoop(cells, both, min(surest, reading.probabilities, key=lambda p: p[CYCLE]), reading)
