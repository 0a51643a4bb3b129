"""A frame for a planar cloud of cells that any invertible linear change of coordinates leaves unchanged."""

import numpy as np
from numba import njit

TRIMMED_SHARE = 0.06
FAR = 3.0  # in radii of the trimmed cloud
FLATTEST = 1e-10  # ratio of variances below which a cloud is a line


@njit(cache=True)
def _whitening(xy: np.ndarray, radius: np.ndarray, limit: float) -> tuple[float, float, float, float, float]:
    """Mean, and symmetric inverse square root (a, b; b, c) of the covariance, of cells within the limit."""
    count = mx = my = 0.0
    for i in range(len(xy)):
        if radius[i] <= limit:
            count += 1
            mx += xy[i, 0]
            my += xy[i, 1]
    mx /= count
    my /= count
    xx = xy_ = yy = 0.0
    for i in range(len(xy)):
        if radius[i] <= limit:
            dx, dy = xy[i, 0] - mx, xy[i, 1] - my
            xx += dx * dx / count
            xy_ += dx * dy / count
            yy += dy * dy / count
    if xx + yy == 0:
        return mx, my, 1.0, 0.0, 1.0
    ridge = FLATTEST * (xx + yy)
    xx += ridge
    yy += ridge
    root_det = np.sqrt(xx * yy - xy_ * xy_)
    scale = 1 / (root_det * np.sqrt(xx + yy + 2 * root_det))
    return mx, my, (yy + root_det) * scale, -xy_ * scale, (xx + root_det) * scale


@njit(cache=True)
def _radii(xy: np.ndarray, whitening: tuple[float, float, float, float, float], out: np.ndarray) -> None:
    mx, my, a, b, c = whitening
    for i in range(len(xy)):
        dx, dy = xy[i, 0] - mx, xy[i, 1] - my
        out[i] = np.sqrt((a * dx + b * dy) ** 2 + (b * dx + c * dy) ** 2)


def fit_frame(positions: np.ndarray, velocities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `origin` and `matrix` such that `(positions - origin) @ matrix` fills the square [-1, 1]².

    The cloud is whitened without its far cells, turned so that its skew points along x, and mirrored
    so that its net rotation is anticlockwise.
    """
    n = len(positions)
    core = n - 1 - max(3, int(TRIMMED_SHARE * n))
    radius, limit = np.zeros(n), 0.0
    for reach in (1.0, 1.0, 1.0, FAR):
        _radii(positions, _whitening(positions, radius, limit), radius)
        limit = reach * np.partition(radius, core)[core] * (1 + 1e-9)
    mx, my, a, b, c = _whitening(positions, radius, limit)
    near = radius <= limit
    as_complex = np.array([a + 1j * b, b + 1j * c])
    z = (positions[near] - (mx, my)) @ as_complex
    skew = np.dot(z.real**2 + z.imag**2, z)
    turn = np.exp(-1j * np.angle(skew))
    spin = np.sum((z.conj() * np.exp(1j * np.angle(velocities[near] @ as_complex))).imag)
    flip = np.array([1.0, 1.0 if spin >= 0 else -1.0])
    matrix = (as_complex * turn).view(np.float64).reshape(2, 2) * flip

    ordered = np.sort((z * turn).view(np.float64).reshape(-1, 2) * flip, axis=0)
    low, high = ordered[len(z) // 200], ordered[-1 - len(z) // 200]
    half_width = 0.55 * np.max(high - low) or 1.0
    return np.array([mx, my]) + np.linalg.solve(matrix.T, (low + high) / 2), matrix / half_width
