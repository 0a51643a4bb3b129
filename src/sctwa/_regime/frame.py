"""A frame for a planar cloud of cells that any invertible linear change of coordinates leaves unchanged."""

import numpy as np
from numba import njit

TRIMMED_SHARE = 0.06  # of the cells; outliers must not set the frame
FAR = 3.0  # in radii of the trimmed cloud
FLATTEST = 1e-10  # ratio of variances below which a cloud is a line


@njit(cache=True)
def ranked(values: np.ndarray, rank: int) -> float:
    """The value at this place in sorted order. Numba's own partition takes seconds to compile."""
    values, low, high = values.copy(), 0, len(values) - 1
    while low < high:
        pivot, left, right = values[rank], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while pivot < values[right]:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        low, high = left if right < rank else low, right if rank < left else high
    return values[rank]


@njit(cache=True)
def inverse_root(xx: float, xy: float, yy: float, ridge: float) -> tuple[float, float, float]:
    """The symmetric inverse square root (a, b; b, c) of a 2 × 2 covariance with a ridge added."""
    xx, yy = xx + ridge, yy + ridge
    root_det = np.sqrt(xx * yy - xy * xy)
    scale = 1 / (root_det * np.sqrt(xx + yy + 2 * root_det))
    return (yy + root_det) * scale, -xy * scale, (xx + root_det) * scale


@njit(cache=True)
def _whitening(xy: np.ndarray, radius: np.ndarray, limit: float) -> tuple[float, float, float, float, float]:
    """Mean, and `inverse_root` of the covariance, of cells within the limit."""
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
    a, b, c = inverse_root(xx, xy_, yy, FLATTEST * (xx + yy))
    return mx, my, a, b, c


@njit(cache=True)
def _radii(xy: np.ndarray, whitening: tuple[float, float, float, float, float], out: np.ndarray) -> None:
    mx, my, a, b, c = whitening
    for i in range(len(xy)):
        dx, dy = xy[i, 0] - mx, xy[i, 1] - my
        out[i] = np.sqrt((a * dx + b * dy) ** 2 + (b * dx + c * dy) ** 2)


@njit(cache=True)
def _fit(positions: np.ndarray, velocities: np.ndarray) -> np.ndarray:
    """The origin, then the two rows of the matrix, each as a complex number."""
    n = len(positions)
    core = n - 1 - max(3, int(TRIMMED_SHARE * n))
    radius, limit = np.zeros(n), 0.0
    for reach in (1.0, 1.0, 1.0, FAR):
        _radii(positions, _whitening(positions, radius, limit), radius)
        limit = reach * ranked(radius, core) * (1 + 1e-9)
    mx, my, a, b, c = _whitening(positions, radius, limit)
    along_x, along_y = complex(a, b), complex(b, c)

    z = np.empty(n, np.complex128)
    near, skew, spin = 0, 0j, 0.0
    for i in range(n):
        if radius[i] <= limit:
            z[near] = place = (positions[i, 0] - mx) * along_x + (positions[i, 1] - my) * along_y
            arrow = velocities[i, 0] * along_x + velocities[i, 1] * along_y
            skew += (place.real**2 + place.imag**2) * place
            spin += (place.conjugate() * arrow).imag / (np.sqrt(arrow.real**2 + arrow.imag**2) + 1e-300)
            near += 1
    turn = skew.conjugate() / abs(skew) if skew != 0 else 1 + 0j
    xs, ys = np.empty(near), np.empty(near)
    for i in range(near):
        xs[i], ys[i] = (z[i] * turn).real, (z[i] * turn).imag
    low = complex(ranked(xs, near // 200), ranked(ys, near // 200))
    high = complex(ranked(xs, near - 1 - near // 200), ranked(ys, near - 1 - near // 200))
    middle, half_width = (low + high) / 2 / turn, 0.55 * max((high - low).real, (high - low).imag)

    frame = np.empty(3, np.complex128)
    shift = complex(c * middle.real - b * middle.imag, a * middle.imag - b * middle.real) / (a * c - b * b)
    frame[0] = complex(mx, my) + shift
    for row, along in ((1, along_x), (2, along_y)):
        turned = along * turn / (half_width if half_width > 0 else 1.0)
        frame[row] = turned if spin >= 0 else turned.conjugate()
    return frame


def fit_frame(positions: np.ndarray, velocities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `origin` and `matrix` such that `(positions - origin) @ matrix` fills the square [-1, 1]².

    The cloud is whitened without its far cells, turned so that its skew points along x, and mirrored
    so that its net rotation is anticlockwise.
    """
    frame = _fit(positions, velocities).view(np.float64).reshape(3, 2)
    return frame[0], frame[1:]
