"""Each gene's wave round the cycle, and from those each cell's angle, by expectation–maximisation.

A cell at angle θ has log expression Σₖ wavesₖ(θ)·cₖ + noise. The noise has a variance for each gene, and a few factors
that genes share, such as quality or cell type.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from sctwa._core.cloud import Cloud
from sctwa._fit.harmonics import COARSEST, EVEN, FINEST, TURN, curve, waves
from sctwa._fit.paces import SLOWEST, thin_paces

GRID = np.arange(72) * TURN / 72
HARMONICS = 2  # with a third, the ring takes in more of the differences between cell types
WAVES = waves(GRID, HARMONICS).astype(np.float32)
FACTORS = 3
BY_CHANCE = 1.5 * 2 * HARMONICS  # over the number of cells: the share of variance from which a gene's wave counts
SEED_SHARPNESS = 4  # of the first belief about each angle, which is then good to about 30°
SAME_ORDER = 0.3  # the mean cosine between two rough sets of angles of one cycle; an unrelated order gives none
SPEEDS_SAY = 2  # the most that speeds change a stretch's time; scVelo's are wrong by a hundredfold in the pancreas
SETTLED = 0.005  # radians that the mean cell moves in a round
ROUNDS = 8  # after that the ring only drifts towards clusters


def evened(angles: np.ndarray) -> np.ndarray:
    """The same order, spread evenly round the circle."""
    if not len(angles):
        return angles
    turned = (angles - (middle := np.angle(np.exp(1j * angles).sum())) + np.pi) % TURN
    return (np.argsort(np.argsort(turned)) + 0.5) * TURN / len(angles) + middle - np.pi


def agreement(first: np.ndarray, second: np.ndarray) -> complex:
    """Its size is 1 if they put the cells in one circular order. Its angle is from the first to the second."""
    return np.exp(1j * (evened(second) - evened(first))).mean() if len(first) else 0


def go_together(first: np.ndarray, second: np.ndarray) -> bool:
    return abs(agreement(first, second)) > max(SAME_ORDER, 2 / (len(first) + 1) ** 0.5)


def beliefs_near(angles: np.ndarray) -> np.ndarray:
    return softmax(SEED_SHARPNESS * np.cos(angles[:, None] - GRID), axis=1).astype(np.float32)


def mean_angles(beliefs: np.ndarray, angles: np.ndarray = GRID) -> np.ndarray:
    return np.arctan2(beliefs @ np.sin(angles), beliefs @ np.cos(angles)) % TURN


@dataclass(frozen=True)
class Ring:
    """The precision of the noise is diag(`scales`) (I − `factors` `factors`ᵀ) diag(`scales`)."""

    coefficients: np.ndarray  # (waves, genes)
    explained: np.ndarray  # the share of each gene's variance
    scales: np.ndarray  # zero for genes that have no wave
    factors: np.ndarray

    def log_likelihoods(self, scores: np.ndarray) -> np.ndarray:
        """(cells, `GRID`), apart from a term for each cell that no angle changes."""
        scaled = self.coefficients * self.scales
        pulls = (scaled - scaled @ self.factors @ self.factors.T) * self.scales
        return scores @ pulls.T @ WAVES.T - np.sum(WAVES @ (pulls @ self.coefficients.T) * WAVES, axis=1) / 2

    def beliefs(self, scores: np.ndarray) -> np.ndarray:
        return softmax(self.log_likelihoods(scores), axis=1)


def fit_waves(scores: np.ndarray, beliefs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The coefficients, the share of variance that they explain, and the inverse of the waves' Gram matrix."""
    inverse = np.linalg.pinv((WAVES.T * beliefs.sum(axis=0)) @ WAVES, 1e-5)
    coefficients = inverse @ (moments := (beliefs @ WAVES).T @ scores)
    return coefficients, np.clip(np.sum(coefficients * moments, axis=0) / len(scores), 1e-9, 0.98), inverse


def _round(
    scores: np.ndarray, squares: np.ndarray, beliefs: np.ndarray, trusted: np.ndarray, ways: np.ndarray
) -> tuple[Ring, np.ndarray, np.ndarray]:
    """The `ways` of the shared noise take one step of subspace iteration."""
    (coefficients, explained, inverse), expected = fit_waves(scores, beliefs), beliefs @ WAVES
    weights = np.where(trusted, 1, np.maximum(0, 1 - BY_CHANCE / (len(scores) * explained)))
    scales = np.sqrt(weights / (1 - explained)).astype(np.float32)

    def misses(along: np.ndarray) -> np.ndarray:
        along = along * scales[:, None]
        return scores @ along - expected @ (coefficients @ along)

    shared = np.linalg.qr(misses(ways))[0]
    loadings = scales[:, None] * (scores.T @ shared - coefficients.T @ (expected.T @ shared))
    ways, sizes, _ = np.linalg.svd(loadings, full_matrices=False)
    ring = Ring(coefficients, explained, scales, (ways * np.sqrt(1 - (sizes[-1] / (sizes + 1e-30)) ** 2))[:, :-1])

    # A cell has helped to fit the waves, and among many genes that alone would hold it where it is.
    pulls = coefficients * scales**2
    own = squares @ scales**2 + np.sum(expected * (expected @ (pulls @ coefficients.T) - 2 * scores @ pulls.T), axis=1)
    own -= np.sum(misses(ring.factors) ** 2, axis=1)
    return ring, softmax(ring.log_likelihoods(scores) - own[:, None] * (expected @ inverse @ WAVES.T), axis=1), ways


def fit_ring(scores: np.ndarray, beliefs: np.ndarray, trusted: np.ndarray) -> tuple[Ring, np.ndarray]:
    """`scores` are standardised, and `beliefs` are each cell's over the `GRID`. They are returned, improved.

    `trusted` genes count in full. The others count by how far their waves exceed chance.
    """
    squares = scores * scores
    # A start that does not depend on the order of cells or genes.
    ways = scores.T @ np.cos(
        np.outer(
            (own := (scores + squares).mean(axis=1)) / (own.std() + 1e-9), np.arange(FACTORS + 1, dtype=np.float32) + 1
        )
    )
    for _ in range(ROUNDS):
        before = mean_angles(beliefs)
        ring, beliefs, ways = _round(scores, squares, beliefs, trusted, ways)
        if np.mean(np.abs(np.angle(np.exp(1j * (mean_angles(beliefs) - before))))) < SETTLED:
            break
    return ring, beliefs


def clock_of(angles: np.ndarray, cloud: Cloud | None) -> np.ndarray:
    """The phase at each angle of the `GRID`, such that it grows evenly in time.

    Time shows in how cycling cells crowd, of which each harmonic is believed as far as it exceeds chance; and in the
    speeds of their `cloud`, which tell a slow stretch from one where cells are leaving.
    """
    orders = np.arange(1, FINEST // 2)
    moments = np.exp(-1j * orders[:, None] * angles).mean(axis=1)
    moments *= np.maximum(0, 1 - 2 / (len(angles) * np.abs(moments) ** 2 + 1e-9))
    crowding = np.maximum(1 + 2 * (np.exp(1j * GRID[:, None] * orders) @ moments).real, SLOWEST)
    if cloud is not None:
        paces = thin_paces(cloud, curve(angles, cloud.positions, range(1, COARSEST + 1)), angles)
        by_speed = np.interp(GRID, EVEN, paces) / crowding
        crowding *= np.clip(
            by_speed / np.exp(np.average(np.log(by_speed), weights=crowding)), 1 / SPEEDS_SAY, SPEEDS_SAY
        )
    return TURN * (np.cumsum(crowding) - crowding / 2) / crowding.sum()
