"""Random cubic fields, and the attractors that their zeros and orbits reveal."""

import numpy as np
from numba import njit
from numpy.random import Generator

from sctwa._regime.lattice.cubic import X_POWER, Y_POWER
from sctwa.train.draws import chance, log_uniform, sign, sometimes

_DAMPING = ((0, 6), (0, 8), (1, 7), (1, 9))  # terms that point inwards when negative


def random_cubic(rng: Generator) -> np.ndarray:
    """Complex coefficients of a field with a zero at the origin, often near a Hopf bifurcation."""
    terms = rng.standard_normal((2, 10)) * (rng.random((2, 10)) < rng.uniform(0.1, 0.5))
    terms[:, :3] = 0
    terms[:, 3:6] *= sometimes(rng, 0.6, 0, 1.2)
    terms[:, 6:] *= rng.random()
    for row, column in _DAMPING:
        terms[row, column] = -abs(terms[row, column])
    terms[_DAMPING[rng.integers(4)]] -= rng.uniform(0.2, 1)
    trace = sign(rng) * (log_uniform(rng, 0.01, 3) if chance(rng, 0.4) else 1.2 * rng.random())
    skew = trace / 2 * sign(rng) if chance(rng, 0.4) else sometimes(rng, 0.8, -1.3, 1.3)
    det = log_uniform(rng, 0.03, 1.5) * (1 if chance(rng, 0.9) else -1)
    a, d, b = trace / 2 + skew, trace / 2 - skew, log_uniform(rng, 0.5, 2)
    terms[:, 1:3] = [[a, b], [(a * d - det) / b, d]]
    if chance(rng, 0.25):  # what one variable loses, the other gains
        terms[0, 3:] -= terms[1, 3:] * rng.uniform(0.5, 1.2) * sign(rng)
    return terms[0] + 1j * terms[1]


@njit(cache=True, fastmath=True)
def _at(c: np.ndarray, z: complex) -> complex:
    x, y = z.real, z.imag
    return (
        x * (c[1] + x * (c[3] + x * c[6])) + y * (c[2] + y * (c[5] + y * c[9])) + x * y * (c[4] + x * c[7] + y * c[8])
    )


def evaluate(cubic: np.ndarray, z: np.ndarray) -> np.ndarray:
    xs, ys = ([1, w, w * w, w * w * w] for w in (z.real, z.imag))
    terms = (c * (xs[a] * ys[b]) for c, a, b in zip(cubic, X_POWER, Y_POWER, strict=True) if c)
    return sum(terms, np.zeros_like(z))


@njit(cache=True, error_model="numpy")
def find_zeros(cubic: np.ndarray, starts: np.ndarray) -> list[tuple[complex, float]]:
    """Zeros other than saddles, each with the trace of its Jacobian."""
    found = [(0j, 0.0)][:0]
    for z in starts:
        for _ in range(25):
            f = _at(cubic, z)
            dx, dy = (_at(cubic, z + 1e-7) - f) / 1e-7, (_at(cubic, z + 1e-7j) - f) / 1e-7
            det = dx.real * dy.imag - dy.real * dx.imag
            if abs(f) < 1e-10 or not abs(det) > 1e-9:
                break
            z -= complex((dy.imag * f.real - dy.real * f.imag) / det, (dx.real * f.imag - dx.imag * f.real) / det)
        known = False
        for other, _ in found:
            known |= abs(z - other) < 1e-3
        if abs(f) < 1e-10 and det > 1e-9 and not known:
            found.append((z, dx.real + dy.imag))
    return found


@njit(cache=True, error_model="numpy")
def laps(cubic: np.ndarray, start: complex, centre: complex) -> tuple[np.ndarray, float]:
    """Distances at which an orbit passes to the right of `centre`, and the reach of its last lap.

    There are none if the orbit escapes or comes to rest.
    """
    z, passes = start, [0.0][:0]
    reach = last_reach = 0.0
    for _ in range(6000):
        k1 = _at(cubic, z)
        if not abs(z) < 30 or abs(k1) < 1e-5:
            return np.empty(0), 0.0
        step = 0.08 / (1 + 0.25 * (z.real**2 + z.imag**2))
        k2 = _at(cubic, z + step / 2 * k1)
        ahead = z + step / 6 * (k1 + 4 * k2 + _at(cubic, z + step * (2 * k2 - k1)))
        a, b = z - centre, ahead - centre
        reach = max(reach, a.real**2 + a.imag**2)
        crossing = a.real + (b.real - a.real) * a.imag / (a.imag - b.imag)
        if a.imag * b.imag < 0 < crossing:
            passes.append(crossing)
            last_reach, reach = np.sqrt(reach), 0.0
        z = ahead
    return np.array(passes), last_reach
