"""Cells to a grid, in one pass over the cells."""

import numpy as np
from numba import njit

SIDE = 32
# Three vectors (x, then y) and three scalars.
DIRECTION, VELOCITY, BALANCED = slice(0, 2), slice(2, 4), slice(4, 6)
SPEED, DENSITY, COVERAGE = 6, 7, 8
N_CHANNELS = 9
LONGEST_ARROW = 2.5  # in typical speeds


@njit(cache=True)
def splat(xy: np.ndarray, values: np.ndarray, side: int, width: float) -> np.ndarray:
    """Sum each cell's values onto a grid over [-1, 1]², indexed [y, x], under a compact bell.

    `width` is the bell's radius in pixels, at least 1. Beyond it a cell adds exactly nothing.
    """
    grid = np.zeros((side, side, values.shape[1]))
    for i in range(len(xy)):
        if not (abs(xy[i, 0]) < 2 and abs(xy[i, 1]) < 2):
            continue
        x, y = (xy[i, 0] + 1) * side / 2 - 0.5, (xy[i, 1] + 1) * side / 2 - 0.5
        for row in range(max(0, int(np.ceil(y - width))), min(side, int(np.floor(y + width)) + 1)):
            for column in range(max(0, int(np.ceil(x - width))), min(side, int(np.floor(x + width)) + 1)):
                weight = 1 - ((row - y) ** 2 + (column - x) ** 2) / width**2
                if weight > 0:
                    for channel in range(values.shape[1]):
                        grid[row, column, channel] += weight * weight * values[i, channel]
    return grid


def clip_arrows(velocities: np.ndarray) -> np.ndarray:
    """Velocities in units of their typical speed, with the longest shortened."""
    speed = np.sqrt(np.einsum("ij,ij->i", velocities, velocities))
    rank = int(0.75 * len(speed))
    typical = np.partition(speed, rank)[rank] or speed.max() or 1.0
    return velocities / np.maximum(typical, speed / LONGEST_ARROW)[:, None]


def rasterize(positions: np.ndarray, velocities: np.ndarray) -> np.ndarray:
    """The (SIDE, SIDE, N_CHANNELS) picture of cells that lie in [-1, 1]². Empty pixels are zero."""
    n = len(positions)
    arrows = clip_arrows(velocities)
    speed = np.sqrt(np.einsum("ij,ij->i", arrows, arrows))
    # Whitening a thin cloud magnifies the noise across it. Whitened arrows keep the flow along it.
    variances, axes = np.linalg.eigh(arrows.T @ arrows / n)
    balance = axes / np.sqrt(np.maximum(variances, 0) + 1e-4 * variances[1] + 1e-30) @ axes.T

    values = np.ones((n, N_CHANNELS - 1))
    values[:, DIRECTION] = arrows / np.maximum(speed, 1e-30)[:, None]
    values[:, VELOCITY] = arrows
    values[:, BALANCED] = clip_arrows(arrows @ balance)
    values[:, SPEED] = speed
    width = max(1.6, 7.5 * n**-0.25)
    sums = splat(positions, values, SIDE, width)

    count = sums[..., DENSITY]
    picture = np.empty((SIDE, SIDE, N_CHANNELS), np.float32)
    picture[..., :DENSITY] = sums[..., :DENSITY] / (count[..., None] + 0.15)
    picture[..., DENSITY] = np.sqrt(count * (SIDE**2 / (4 * n * width**2)))
    picture[..., COVERAGE] = count / (count + 0.5)
    return picture


@njit(cache=True)
def interpolate(grid: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Bilinear values of a square [y, x, channel] grid over [-1, 1]²; the edge continues outwards."""
    side = len(grid)
    out = np.empty((len(xy), grid.shape[2]))
    for i in range(len(xy)):
        x = min(max((xy[i, 0] + 1) * side / 2 - 0.5, 0.0), side - 1.000001)
        y = min(max((xy[i, 1] + 1) * side / 2 - 0.5, 0.0), side - 1.000001)
        column, row = int(x), int(y)
        s, t = x - column, y - row
        for k in range(grid.shape[2]):
            below = (1 - s) * grid[row, column, k] + s * grid[row, column + 1, k]
            above = (1 - s) * grid[row + 1, column, k] + s * grid[row + 1, column + 1, k]
            out[i, k] = (1 - t) * below + t * above
    return out
