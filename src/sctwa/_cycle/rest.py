"""States off the ring, at which cells rest or leave the cycle."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from sctwa._core.cloud import radius_of, squared_lengths
from sctwa._cycle.ring import GRID, WAVES, Ring
from sctwa._fit.angles import sectors_of
from sctwa._fit.harmonics import waves

STATES = 6  # the cycle's genes fade along one path, whatever else the cells become
ROUNDS = 6
FEWEST_AT_REST = 5  # cells, in a state
NEAREST = 4  # one in so many of the cells outside a loop show the way out of it
LEAVING = 2  # standard deviations; this takes one cell in 25 from a closed ring, which costs nothing
APART = 0.2  # radii of the ring; two harmonics miss a real ring by nearly as much


def are_leaving(scores: np.ndarray, angles: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """Which of a loop's cells stand out from its plane towards the nearest cells `outside` it.

    A loop takes in the start of the lineage that leaves it, and a ring would bend to hold those cells.
    """
    if len(outside) < NEAREST * FEWEST_AT_REST:
        return np.zeros(len(scores), bool)
    way = outside[np.argsort(squared_lengths(outside))[: len(outside) // NEAREST]].mean(axis=0)
    leaving = np.zeros(len(scores), bool)
    for _ in range(ROUNDS):  # they tilt the plane too, until they are left out of it
        sectors = sectors_of(angles[~leaving])
        roots = np.bincount(sectors)[sectors, None] ** -0.5
        slopes = (np.linalg.pinv(waves(angles[~leaving], 1) * roots) * roots.T)[1:] @ scores[~leaving]
        plane = np.linalg.qr(slopes.T)[0]
        heights = scores @ (way - plane @ (plane.T @ way))
        low, middle = np.quantile(
            heights[~leaving], (0.1, 0.4)
        )  # a standard deviation apart, and both below those that leave
        leaving = heights > middle + LEAVING * (middle - low)
    return leaving


@dataclass(frozen=True)
class Rest:
    """A mixture of the ring's states and then the resting ones, in the genes that `scales` keeps."""

    scales: np.ndarray
    means: np.ndarray
    shares: np.ndarray

    @classmethod
    def fit(cls, ring: Ring, genes: np.ndarray, scores: np.ndarray, suspected: np.ndarray) -> "Rest":
        """The states start among the `suspected` cells, and last while most of their cells are such."""
        scales = genes / np.sqrt(1 - ring.explained)
        route, places = WAVES @ ring.coefficients * scales, scores * scales

        def gaps(points: np.ndarray) -> np.ndarray:
            return squared_lengths(points) + np.min(squared_lengths(route) - 2 * points @ route.T, axis=1)

        beliefs, cells = np.zeros((len(scores), STATES), np.float32), np.flatnonzero(suspected)
        beliefs[
            cells, (np.sqrt(np.argsort(np.argsort(gaps(places[cells]))) / max(len(cells), 1)) * STATES).astype(int)
        ] = 1
        for _ in range(ROUNDS):
            counts = beliefs.sum(axis=0) + 1e-9
            means = beliefs.T @ places / counts[:, None]
            is_apart = gaps(means) - genes.sum() / counts > (APART * radius_of(route)) ** 2
            kept = is_apart & (counts >= FEWEST_AT_REST) & (suspected @ beliefs > counts / 2)
            shares = np.append(np.full(len(GRID), (len(scores) + 1 - counts[kept].sum()) / len(GRID)), counts[kept])
            beliefs = (rest := cls(scales, np.vstack([route, means[kept]]), shares)).beliefs(scores)
        return rest

    def beliefs(self, scores: np.ndarray) -> np.ndarray:
        """(cells, resting states)."""
        fits = scores @ (self.means * self.scales).T - squared_lengths(self.means) / 2 + np.log(self.shares)
        return softmax(fits, axis=1)[:, len(GRID) :]

    def holds(self, scores: np.ndarray) -> np.ndarray:
        return self.beliefs(scores).sum(axis=1) > 0.5
