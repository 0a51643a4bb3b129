"""The field of one island: local linear regressions round anchors, blended.

The neighbourhoods hold a fixed share of the cells, so they are small where cells are dense. Refits to resampled
cells give the uncertainty.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from sctwa._core.cloud import Cloud, nearest, squared_lengths
from sctwa._fit.gaps import SPACING_NEIGHBOUR, reaches
from sctwa._fit.landmarks import Landmarks

MOST_DIMENSIONS = 3
MOST_ANCHORS, BLENDED = 500, 8
REFITS = 20
PATCH = 6  # landmarks
GROWTH_PENALTY = 0.02
RIDGE = 1e-3  # keeps a slope across a line of cells finite


def _frame(landmarks: Landmarks) -> tuple[np.ndarray, np.ndarray]:
    """The centre, and the map onto the leading principal axes, with the second at least half as wide as the first."""
    positions, velocities = landmarks.cloud.positions, landmarks.cloud.velocities
    origin = np.average(positions, axis=0, weights=landmarks.counts)
    offsets = positions - origin
    variances, axes = np.linalg.eigh(offsets.T * landmarks.counts @ offsets / landmarks.counts.sum())
    spreads, axes = np.sqrt(np.maximum(variances[::-1], 0)), axes[:, ::-1]
    floor = np.median(spreads[2:]) if len(spreads) > 4 else 0.0  # of noise
    kept = 2 + int(len(spreads) > 2 and spreads[2] > max(0.3 * spreads[1], 0.05 * spreads[0], 1.5 * floor))
    first = spreads[0] or 1.0
    others = min(first, 2 * spreads[1]) if spreads[1] > 1e-7 * first else first
    matrix = axes[:, :kept] / [first, others, others][:kept]
    skew = np.sum((offsets @ matrix) ** 3, axis=0) + 1e-9 * np.sum(velocities @ matrix, axis=0) / (
        np.abs(velocities @ matrix).mean() or 1
    )
    return origin, matrix * np.where(skew < 0, -1, 1)


def _kernel(distances: np.ndarray) -> np.ndarray:
    """Falls to zero at the last column."""
    return (1 - (distances / (distances[:, -1:] * 1.0001 + 1e-9)) ** 2) ** 2


def _regress(design: np.ndarray, weights: np.ndarray, arrows: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """For each anchor, the value there and then the slopes. `weights` is (anchors, fits, neighbours)."""
    anchors, _, terms = design.shape
    products = (design[..., None] * np.concatenate([design, arrows], axis=2)[:, :, None]).reshape(
        anchors, design.shape[1], -1
    )
    sums = (weights @ products).reshape(anchors, weights.shape[1], terms, -1)
    ridge = (sums[..., :1, :1] * RIDGE * (radii**2)[:, None, None, None] + 1e-12) * np.diag([1e-9, *np.ones(terms - 1)])
    return np.linalg.solve(sums[..., :terms] + ridge, sums[..., terms:])


@dataclass(frozen=True)
class Island:
    """Everything but `origin` and `matrix` is in the island's own frame, `(position - origin) @ matrix`."""

    origin: np.ndarray
    matrix: np.ndarray
    landmarks: Landmarks
    anchors: KDTree
    coefficients: np.ndarray  # (anchors, 1 + d, 1 + REFITS, d): value and slopes, of the fit and of each refit
    noise: np.ndarray  # at each anchor, the root-mean-square distance of arrows from the field
    pace: np.ndarray  # and their root-mean-square length
    radii: np.ndarray  # of the anchors' neighbourhoods

    @classmethod
    def fit(cls, landmarks: Landmarks, rng: np.random.Generator) -> "Island":
        origin, matrix = _frame(landmarks)
        places, arrows = (landmarks.cloud.positions - origin) @ matrix, landmarks.cloud.velocities @ matrix
        stretch = np.sum(matrix**2) / len(matrix)
        own = Landmarks(Cloud(places, arrows), landmarks.counts, landmarks.moving, landmarks.scatter * stretch)
        evidence = own[own.moving > 0] if own.moving.any() else own
        places, arrows, n = evidence.cloud.positions, evidence.cloud.velocities, len(evidence)
        anchors, fewest = places[:MOST_ANCHORS], max(40, int(1.4 * n**0.5))
        distances, around = KDTree(places).query(anchors, np.arange(min(n, 4 * fewest)) + 1)
        offsets = places[around] - anchors[:, None]
        design = np.concatenate([np.ones_like(offsets[..., :1]), offsets], axis=2)

        def fit_within(size: int, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            weights = _kernel(distances[:, :size]) * evidence.moving[around[:, :size]]
            fits = _regress(
                design[:, :size], weights[:, None] * draws, arrows[around[:, :size]], distances[:, :size][:, -1]
            )
            return fits, weights

        def error_of(size: int) -> float:
            """In predicting each anchor's own arrow without it."""
            others = around[:, None, :size] != np.arange(len(anchors))[:, None, None]
            misses = squared_lengths(fit_within(size, others)[0][:, 0, 0] - arrows[: len(anchors)])
            return np.mean(misses / (np.mean(np.sum(arrows[around[:, :fewest]] ** 2, axis=2), axis=1) + 1e-300))

        # Smoothed arrows predict each other too well, so the neighbourhoods may only grow.
        size = min((fewest, 2 * fewest, 4 * fewest), key=lambda size: error_of(size) * size**GROWTH_PENALTY)
        # For the same reason, patches of neighbours are resampled together.
        patch = nearest(places[: n // PATCH + 1], places)
        draws = np.column_stack([np.ones(n), rng.exponential(size=(n // PATCH + 1, REFITS))[patch]])
        fits, weights = fit_within(size, draws[around[:, :size]].swapaxes(1, 2))
        weights, near = weights / (weights.sum(axis=1, keepdims=True) + 1e-300), around[:, :size]
        misses = np.sum((design[:, :size] @ fits[:, 0] - arrows[near]) ** 2, axis=2)
        noise, pace = (
            np.sqrt(np.sum(weights * (squares + evidence.scatter[near]), axis=1))
            for squares in (misses, squared_lengths(arrows)[near])
        )
        return cls(
            origin,
            matrix,
            own,
            KDTree(anchors),
            np.ascontiguousarray(fits.swapaxes(1, 2)),
            noise,
            pace,
            distances[:, :size][:, -1],
        )

    @property
    def dimensions(self) -> int:
        return self.matrix.shape[1]

    @cached_property
    def inverse(self) -> np.ndarray:
        return np.linalg.pinv(self.matrix)

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.landmarks.cloud.positions)

    @cached_property
    def reach(self) -> np.ndarray:
        places = self.landmarks.cloud.positions
        return reaches(places, self.tree.query(places, np.arange(min(len(places), SPACING_NEIGHBOUR + 1)) + 1)[0])

    @cached_property
    def axes(self) -> np.ndarray:
        """Orthonormal columns that span the frame: its axes without their stretching."""
        return self.matrix / np.linalg.norm(self.matrix, axis=0)

    def unstretched(self, jacobians: np.ndarray) -> np.ndarray:
        """From the frame to `axes`."""
        stretch = np.linalg.norm(self.matrix, axis=0)
        return jacobians * stretch / stretch[:, None]

    def to_basis(self, places: np.ndarray) -> np.ndarray:
        return self.origin + places @ self.inverse

    def at(self, places: np.ndarray) -> "Blend":
        distances, around = self.anchors.query(places, np.arange(min(self.anchors.n, BLENDED + 1)) + 1)
        weights = _kernel(distances) + 1e-12
        return Blend(self, places, around, weights / weights.sum(axis=1, keepdims=True))

    def __call__(self, places: np.ndarray) -> np.ndarray:
        return self.at(places.reshape(-1, self.dimensions)).velocities(0).reshape(places.shape)


@dataclass(frozen=True)
class Blend:
    """The anchors' shares in the field at some places."""

    island: Island
    places: np.ndarray
    around: np.ndarray
    weights: np.ndarray

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Of something that each anchor has."""
        return np.einsum("pa,pa...->p...", self.weights, values[self.around])

    def velocities(self, fits: int | slice) -> np.ndarray:
        """Fit 0 is to the cells as they are."""
        coefficients = self.island.coefficients[:, :, fits]
        anchors, terms = coefficients.shape[:2]
        offsets = self.places[:, None] - self.island.anchors.data[self.around]
        shares = np.concatenate([self.weights[..., None], self.weights[..., None] * offsets], axis=2)
        columns = self.around[..., None] * terms + np.arange(terms)
        starts = np.arange(len(shares) + 1) * shares.shape[1] * terms
        matrix = csr_array((shares.ravel(), columns.ravel(), starts), shape=(len(shares), anchors * terms))
        return (matrix @ coefficients.reshape(anchors * terms, -1)).reshape(len(shares), *coefficients.shape[2:])

    def jacobians(self) -> np.ndarray:
        """The fitted slopes, which are steadier than the derivative of the blend. [place, component, variable]."""
        return self.mean(self.island.coefficients[:, 1:, 0]).swapaxes(1, 2)
