"""Planes through a cloud of many dimensions in which its flow may be judged."""

import numpy as np

from sctwa._core.cloud import squared_lengths
from sctwa._fit.axes import CELLS_PER_DIMENSION
from sctwa._regime.raster import clip_arrows

ROTATION_PLANES = 2
FAINTEST = 1e-9  # share of the largest variance below which a direction is rounding error


def _without_far_cells(positions: np.ndarray) -> np.ndarray:
    near = np.ones(len(positions), bool)
    core = len(positions) - 1 - max(3, len(positions) // 16)
    for reach in (1, 1, 9):
        squared = squared_lengths(positions - positions[near].mean(axis=0))
        near = squared <= reach * np.partition(squared, core)[core]
    return near


def candidate_planes(positions: np.ndarray, velocities: np.ndarray) -> tuple[list[np.ndarray], int]:
    """Projections (d, 2): the principal plane, then planes of rotation. Also the dimensions searched.

    A plane of rotation is a complex coordinate c = u·x that makes Im E[c̄ ċ] large beside
    E|c|² + E|ċ|², with time scaled so that the two terms are alike: a Hermitian eigenproblem.
    """
    if positions.shape[1] == 2:
        return [np.eye(2)], 2
    near = _without_far_cells(positions)
    x, v = positions[near] - positions[near].mean(axis=0), clip_arrows(velocities[near])
    variances, axes = np.linalg.eigh(x.T @ x / len(x))
    spanned = int(np.sum(variances > FAINTEST * variances[-1]))
    searched = max(2, min(spanned, max(3, len(x) // CELLS_PER_DIMENSION)))
    axes = axes[:, ::-1][:, :searched]
    if searched == 2:
        return [axes], 2

    x, v = x @ axes, v @ axes
    spread, motion = x.T @ x, v.T @ v
    momentum = 0.5j * (x.T @ v - v.T @ x)
    # The ridge prefers a wide loop to its faint harmonics, which turn just as steadily.
    spread, motion = (m + (0.05 * np.median(np.diag(m)) + 1e-30) * np.eye(searched) for m in (spread, motion))
    pace = np.sqrt(np.trace(motion) / np.trace(spread))
    for _ in range(3):
        root = np.linalg.inv(np.linalg.cholesky(spread * pace + motion / pace))
        coordinates = root.T @ np.linalg.eigh(root @ momentum @ root.T)[1][:, ::-1]
        best = coordinates[:, 0]
        pace = np.sqrt((best.conj() @ motion @ best).real / (best.conj() @ spread @ best).real)
    turning = coordinates.T[: min(ROTATION_PLANES, searched // 2)]
    return [axes[:, :2], *(axes @ np.column_stack([u.real, u.imag]) for u in turning)], searched
