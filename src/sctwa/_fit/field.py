"""The field of one island: a linear regression round each landmark."""

from dataclasses import dataclass

import numpy as np

from sctwa._core.cloud import lengths, squared_lengths, unit
from sctwa._fit.landmarks import BRISK, Landmarks

SIZES = (12, 24, 48)  # landmarks in a regression; the one that predicts left-out arrows best is taken
RIDGE = 0.002  # of the squared radius of a regression: keeps a slope across a line of cells finite, and costs 3%
SLOW = 0.25  # of the arrows' length round it: where the field is slower, its direction counts for less
RESTING = 0.4  # of the island's brisk speed: the pancreas's mature cells have about 0.25


@dataclass(frozen=True)
class Field:
    """At each landmark: the velocity, its standard error, and its Jacobian [component, variable]."""

    positions: np.ndarray
    velocities: np.ndarray
    errors: np.ndarray
    jacobians: np.ndarray
    headings: np.ndarray  # the direction of the flow, shorter than 1 where that is in doubt
    radii: np.ndarray  # of the regressions
    size: int

    @classmethod
    def fit(cls, landmarks: Landmarks, around: np.ndarray, sizes: tuple[int, ...] = SIZES) -> "Field":
        """`around` lists each landmark and then its nearest neighbours."""
        return min((_regress(landmarks, around[:, :size]) for size in sizes), key=lambda fit: fit[1])[0]

    def at(self, places: np.ndarray, homes: np.ndarray) -> np.ndarray:
        """The velocity at places whose landmarks are known."""
        offsets = places - self.positions.take(homes, axis=0)
        return self.velocities.take(homes, axis=0) + np.einsum("nij,nj->ni", self.jacobians.take(homes, 0), offsets)

    @property
    def rest(self) -> np.ndarray:
        """From 0 where the flow is brisk to 1 where it has stopped."""
        speeds = lengths(self.velocities)
        return 1 / (1 + (speeds / (RESTING * np.quantile(speeds, BRISK) + 1e-150)) ** 2)

    @property
    def is_resting(self) -> np.ndarray:
        return self.rest > 0.5


def _regress(landmarks: Landmarks, around: np.ndarray) -> tuple[Field, float]:
    """Also the error in predicting each landmark's direction without it."""
    positions, arrows, d = landmarks.cloud.positions, landmarks.cloud.velocities, landmarks.cloud.dimensions
    offsets, near = positions.take(around, axis=0) - positions[:, None], arrows.take(around, axis=0)
    squares = np.einsum("lki,lki->lk", offsets, offsets)
    # A little beyond the farthest, so that it has some weight.
    radii = 1.1 * np.sqrt(squares.max(axis=1, keepdims=True)) + 1e-9
    # The root of the counts, so that a crowd does not outvote the sparse stream beside it.
    weights = (1 - squares / radii**2) ** 2 * np.sqrt(landmarks.counts)[around]
    weights /= weights.sum(axis=1, keepdims=True)
    design = np.ones((*around.shape, d + 1))
    design[..., 1:] = offsets / radii[..., None]
    weighted = design.swapaxes(1, 2) * weights[:, None]
    shares = np.linalg.inv(weighted @ design + RIDGE * np.diag(np.arange(d + 1) > 0)) @ weighted
    coefficients, own = shares @ near, shares[:, 0, 0]
    velocities, misses = coefficients[:, 0], design @ coefficients - near
    noise = np.einsum("lk,lk->l", weights, np.einsum("lki,lki->lk", misses, misses))
    # Misses understate the noise, the more so where a landmark fits itself; the floor keeps that finite.
    errors = np.sqrt(noise * squared_lengths(shares[:, 0]) / np.maximum(1 - 2 * own, 0.2))
    pace = np.sum(weights * squared_lengths(arrows)[around], axis=1)
    headings = velocities / np.sqrt(squared_lengths(velocities) + errors**2 + SLOW**2 * pace + 1e-300)[:, None]
    jacobians = coefficients[:, 1:].swapaxes(1, 2) / radii[..., None]
    field = Field(positions, velocities, errors, jacobians, headings, radii[:, 0], around.shape[1])
    return field, -np.sum(unit(velocities - own[:, None] * arrows) * unit(arrows))
