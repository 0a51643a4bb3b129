"""A mixture of Gaussians, each with the linear flow about its mean, and its shadow on a plane."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import TypeVar

import numpy as np

MERGED_LENGTH, MERGED_CHANGE = 0.7, 0.25  # of a group of neighbours: in their standard deviations, and of their shape


def outer(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a[:, :, None] * b[:, None, :]


@dataclass(frozen=True)
class Mixture:
    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray
    drifts: np.ndarray
    slopes: np.ndarray

    @property
    def covariance(self) -> np.ndarray:
        offsets = self.means - self.weights @ self.means
        return np.tensordot(self.weights, self.covariances, 1) + offsets.T * self.weights @ offsets

    def entropy_production(self, diffusion: np.ndarray) -> float:
        """The mean of F·D⁻¹F + div F. NaN if some direction has no noise."""
        if np.linalg.matrix_rank(diffusion, hermitian=True) < len(diffusion):
            return np.nan
        inverse = np.linalg.inv(diffusion)
        rates = np.sum(self.drifts @ inverse * self.drifts, axis=1) + np.trace(self.slopes, axis1=1, axis2=2)
        return float(
            self.weights @ (rates + np.sum((inverse @ self.slopes) * (self.slopes @ self.covariances), axis=(1, 2)))
        )

    def shadow(self, plane: np.ndarray, diffusion: np.ndarray) -> "Shadow":
        """`plane` is (variables, 2)."""
        spread = self.covariances @ plane
        currents = plane.T @ self.slopes @ spread + plane.T @ diffusion @ plane
        return Shadow(self.weights, self.means @ plane, plane.T @ spread, self.drifts @ plane, currents)


@dataclass(frozen=True)
class Shadow:
    """A Gaussian's flux at an offset x from its mean is its density times `drift + current @ covariance⁻¹ @ x`."""

    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray
    drifts: np.ndarray
    currents: np.ndarray

    def __getitem__(self, chosen: np.ndarray) -> "Shadow":
        return Shadow(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def blurred(self, step: np.ndarray) -> "Shadow":
        """As its mean over cells of this size. No Gaussian is left thinner than half a cell, lest it slip between."""
        variances, axes = np.linalg.eigh(self.covariances / np.outer(step, step))
        widened = axes * np.maximum(variances + 1 / 12, 1 / 4)[:, None] @ axes.swapaxes(1, 2) * np.outer(step, step)
        if not (self.means[:, 1].any() or self.covariances[:, 1, 1].any()):
            widened[:, 1, 1] = 1 / (2 * np.pi)  # a missing second variable, whose density is 1 where it is 0
        return replace(self, covariances=widened)

    def merged(self) -> "Shadow":
        """With runs of Gaussians that nearly coincide replaced by one of the same moments."""
        precisions, steps = np.linalg.inv(self.covariances[1:]), np.diff(self.means, axis=0)
        changes = precisions @ np.diff(self.covariances, axis=0)
        lengths = np.sqrt(np.einsum("ki,kij,kj->k", steps, precisions, steps)) / MERGED_LENGTH
        lengths += np.sqrt(np.abs(np.einsum("kij,kji->k", changes, changes))) / MERGED_CHANGE
        groups = np.append(0, np.cumsum(np.minimum(lengths, 1))).astype(int)
        starts = np.flatnonzero(np.diff(groups, prepend=-1))
        weights = np.add.reduceat(self.weights + 1e-300, starts)
        shares = (self.weights + 1e-300) / weights[groups]

        def mean(values: np.ndarray) -> np.ndarray:
            return np.add.reduceat((values.T * shares).T, starts)

        means = mean(self.means)
        offsets = self.means - means[groups]
        covariances, currents = self.covariances + outer(offsets, offsets), self.currents + outer(self.drifts, offsets)
        return Shadow(weights, means, mean(covariances), mean(self.drifts), mean(currents))


Parts = TypeVar("Parts", Mixture, Shadow)


def joined(parts: Sequence[Parts], shares: Sequence[float] | np.ndarray) -> Parts:
    scaled = [replace(part, weights=share * part.weights) for part, share in zip(parts, shares, strict=True)]
    if len(scaled) == 1:
        return scaled[0]
    return type(parts[0])(*(np.concatenate([getattr(one, field.name) for one in scaled]) for field in fields(parts[0])))
