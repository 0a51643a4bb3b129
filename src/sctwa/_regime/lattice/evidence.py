"""What the lattice network is shown: the whole field, a close-up of its main zero, and fits about it."""

from functools import lru_cache

import numpy as np
from numba import njit

from sctwa._regime.lattice.cubic import N_MEASURES, fit_cubic

SIDE = 16
LARGEST = 80  # finer lattices are averaged down to this many points a side
RADII = np.array([0.55, 0.28, 1.2])  # of the fits, in half-widths; the first locates the zero
N_FEATURES = 11 * len(RADII) + 4
_SEARCH_SIDE = 24


@lru_cache
def _blur(points: int, pixels: int, width: float, tail: float = 0.0) -> np.ndarray:
    """Weights (pixels, points) of a Gaussian blur; `tail` lets it reach across holes."""
    offsets = np.linspace(-1, 1, pixels)[:, None] - np.linspace(-1, 1, points)
    weights = np.exp(-0.5 * (offsets / max(width, 0.8 / points)) ** 2) + tail * np.exp(-2 * offsets**2)
    weights[weights < 1e-9] = 0  # subnormal numbers are slow
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _blurred(fields: np.ndarray, shape: tuple[int, int], width: float, tail: float = 0.0) -> np.ndarray:
    ny, nx = fields.shape[-2:]
    rows = (fields.reshape(-1, nx) @ _blur(nx, shape[1], width, tail).T).reshape(*fields.shape[:-1], -1)
    return _blur(ny, shape[0], width, tail) @ rows


@njit(cache=True, nogil=True, error_model="numpy")
def _directions(vectors: np.ndarray) -> np.ndarray:
    """(n, ny, nx, 2) vectors to (n, 3, ny, nx): the unit direction, and 1 where there is one."""
    n, ny, nx, _ = vectors.shape
    out = np.zeros((n, 3, ny, nx), np.float32)
    for k in range(n):
        for row in range(ny):
            for column in range(nx):
                u, v = np.float64(vectors[k, row, column, 0]), np.float64(vectors[k, row, column, 1])
                speed = np.sqrt(u * u + v * v)
                if 0 < speed < np.inf:
                    out[k, 0, row, column], out[k, 1, row, column], out[k, 2, row, column] = u / speed, v / speed, 1
    return out


def _turned(fields: np.ndarray, symmetry: int) -> np.ndarray:
    across, up = (-1 if symmetry & 1 else 1), (-1 if symmetry & 2 else 1)
    fields = fields[..., ::up, ::across] * np.array([across, up, 1], np.float32)[:, None, None]
    return fields[:, [1, 0, 2]].swapaxes(2, 3) if symmetry & 4 else fields


def _upright(fields: np.ndarray) -> np.ndarray:
    """Of each field's eight orientations, the one that best matches a fixed, irregular pattern."""
    ny, nx = fields.shape[2:]
    if ny > nx:
        return _upright(np.ascontiguousarray(_turned(fields, 4)))
    pattern = np.sin(np.arange(3 * 5 * 5) ** 2.0).reshape(3, 5, 5)
    small = _blurred(fields, (5, 5), 0.3)
    scores = [np.tensordot(_turned(small, symmetry), pattern, 3) for symmetry in range(8 if ny == nx else 4)]
    best = np.argmax(scores, axis=0)
    for symmetry in set(best) - {0}:
        fields[best == symmetry] = _turned(fields[best == symmetry], symmetry)
    return fields


def _main_zeros(fields: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The most isolated place that the blurred flow winds round, or else its slowest. Also the count."""
    smooth = _blurred(fields, (_SEARCH_SIDE, _SEARCH_SIDE), 0.075, 1e-3)
    angle = np.arctan2(smooth[:, 1], smooth[:, 0])
    across, up = (np.rint(np.diff(angle, axis=axis) / np.float32(2 * np.pi)) for axis in (2, 1))
    winding = across[:, 1:] - across[:, :-1] + up[:, :, :-1] - up[:, :, 1:]
    # A zero and a saddle side by side are noise, and cancel here.
    net = _blurred(winding, winding.shape[1:], 0.2)
    coherence = np.hypot(smooth[:, 0], smooth[:, 1]) / (smooth[:, 2] + 1e-20)
    slow = -(coherence[:, 1:, 1:] + coherence[:, :-1, :-1] + coherence[:, 1:, :-1] + coherence[:, :-1, 1:])
    score = np.where(winding > 0, 10 + net, slow).reshape(len(fields), -1)
    row, column = np.divmod(score.argmax(axis=1), _SEARCH_SIDE - 1)
    return (np.column_stack([column, row]) + 0.5) * 2 / (_SEARCH_SIDE - 1) - 1, np.abs(winding).sum(axis=(1, 2))


@njit(cache=True, nogil=True, error_model="numpy")
def _fit_all(fields: np.ndarray, centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Fit at each radius. The first fit moves `centres` onto its zero, if that is near."""
    measures = np.empty((len(fields), len(radii), N_MEASURES))
    for k in range(len(fields)):
        for scale in range(len(radii)):
            found = measures[k, scale]
            fit_cubic(fields[k], centres[k], radii[scale], found)
            if scale == 0 and found[6] < 0.01 and np.hypot(found[0] - centres[k, 0], found[1] - centres[k, 1]) < 0.4:
                centres[k, 0], centres[k, 1] = min(max(found[0], -1.0), 1.0), min(max(found[1], -1.0), 1.0)
    return measures


@njit(cache=True, nogil=True, error_model="numpy")
def _close_ups(fields: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Mean directions in a fisheye view, which gives the neighbourhood of the zero most of the pixels."""
    n, _, ny, nx = fields.shape
    out = np.zeros((n, SIDE, SIDE, 3), np.float32)
    rows, columns = np.empty(ny, np.int64), np.empty(nx, np.int64)
    for k in range(n):
        for pixels, centre in ((columns, centres[k, 0]), (rows, centres[k, 1])):
            for i in range(len(pixels)):
                offset = 2 * i / (len(pixels) - 1) - 1 - centre
                pixel = int(np.floor(SIDE / 2 + np.sign(offset) * 4 * np.log1p(abs(offset) / 0.17)))
                pixels[i] = min(max(pixel, 0), SIDE - 1)
        for row in range(ny):
            for column in range(nx):
                for channel in range(3):
                    out[k, rows[row], columns[column], channel] += fields[k, channel, row, column]
    return out


def _features(measures: np.ndarray, centres: np.ndarray) -> np.ndarray:
    x, y, a, b, c, d, left, agreement, mass = np.moveaxis(measures, -1, 0)
    size = np.sqrt(a * a + b * b + c * c + d * d) + 1e-12
    det = (a * d - b * c) / size**2
    growth = (a + d) / size
    noise = np.sqrt(np.maximum(1 - agreement.max(axis=1, keepdims=True), 1e-4) / (mass + 1))
    columns = [
        growth,
        np.arcsinh(40 * growth) / 3,
        np.tanh(growth / (12 * noise)),
        np.arcsinh(40 * det) / 3,
        np.abs(b - c) / size,
        np.tanh(50 * left),
        np.tanh(10 * np.hypot(x - centres[:, :1], y - centres[:, 1:])),
        np.tanh(15 * (np.maximum(np.abs(x), np.abs(y)) - 1)),
        np.log(np.maximum(1 - agreement, 1e-5)) / 4 + 1,
        np.tanh((agreement.max(axis=1, keepdims=True) - agreement) / (1.01 - agreement) * 4),
        np.log1p(mass) / 3 - 1.5,
    ]
    return np.nan_to_num(np.concatenate(columns, axis=1))


def gather_evidence(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For (n, ny, nx, 2) vectors over a square: whole pictures, close-ups, and features."""
    fields = _directions(vectors)
    if max(shape := fields.shape[2:]) > LARGEST:
        fields = _blurred(fields, (LARGEST, LARGEST), 0.7 / LARGEST)
    fields = _upright(fields)
    centres, zeros = _main_zeros(fields)
    measures = _fit_all(fields, centres, np.maximum(RADII, RADII * 22 / min(shape)))
    whole = _blurred(fields, (SIDE, SIDE), 0.045).transpose(0, 2, 3, 1)
    close = _close_ups(fields, centres)
    close /= np.maximum(close[..., 2:], 1)
    size = np.full(len(fields), np.log(min(*shape, LARGEST) / 40))
    overall = np.column_stack([np.log1p(zeros) / 2, size, np.sort(np.abs(centres), axis=1)])
    return whole, close, np.hstack([_features(measures, centres), overall]).astype(np.float32)
