"""A closed curve as a polynomial on each interval of its period, held by its values at the points of collocation."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numba import njit
from numpy.polynomial import legendre

Sampler = Callable[[np.ndarray], np.ndarray]

DEGREE = 5  # collocation is then of order nine or ten at the ends of the intervals
# The last coefficient of the slope of exp(zt) is about z^(DEGREE − 1) times the first, divided by this.
_DECAY = math.factorial(2 * DEGREE - 2) / math.factorial(DEGREE - 1)
_POWERS = np.arange(DEGREE, -1, -1)
QUIET = 0.01  # of the fastest variable's speed: a slower one need not be resolved for its own sake


@njit(cache=True, nogil=True, error_model="numpy")
def _roughness(series: np.ndarray) -> np.ndarray:
    n, _, d = series.shape
    fastest, rough, overall = np.zeros(n), np.zeros(n), 0.0
    for j in range(n):
        for a in range(d):
            fastest[j] = max(fastest[j], series[j, 0, a] + series[j, 1, a] + series[j, 2, a])
        overall = max(overall, fastest[j])
    for j in range(n):
        for a in range(d):
            speed = series[j, 0, a] + series[j, 1, a] + series[j, 2, a] + QUIET * fastest[j] + 1e-9 * overall
            rough[j] = max(rough[j], series[j, -1, a] / speed)
        rough[j] = (_DECAY * rough[j]) ** (1 / (DEGREE - 1))
    return rough


class Scheme:
    """The `nodes` of an interval are its start and the roots of a series of Legendre's polynomials.

    Values are (intervals, nodes, any).
    """

    def __init__(self, series: list[int]) -> None:
        roots = legendre.legroots(series)
        self.nodes = np.append(0, (roots + 1) / 2)
        to_series = np.linalg.inv(legendre.legvander(2 * self.nodes - 1, DEGREE))
        self._to_powers, self._slope_series = np.linalg.inv(np.vander(self.nodes)), 2 * legendre.legder(to_series)
        # From the values at the nodes: to the slopes at the roots, to the value at the end, to the mean, and to
        # so many values at even times.
        self.slopes, self.end = legendre.legval(roots, self._slope_series).T, to_series.sum(axis=0)
        self.mean = np.append(0, np.linalg.inv(legendre.legvander(roots, DEGREE - 1))[0])
        self.evenly = cache(lambda count: self._basis(np.arange(count) / count))

    def _basis(self, shares: np.ndarray) -> np.ndarray:
        return shares[:, None] ** _POWERS @ self._to_powers

    def times(self, mesh: np.ndarray) -> np.ndarray:
        return mesh[:-1, None] + (mesh[1:] - mesh[:-1])[:, None] * self.nodes

    def sampler(self, mesh: np.ndarray, times: np.ndarray) -> Sampler:
        """From the values at the nodes to those at these times, which are in periods from 0 to 1."""
        flat = times.ravel()
        which = mesh[1:-1].searchsorted(flat, "right")
        basis = self._basis((flat - mesh[which]) / (mesh[which + 1] - mesh[which]))[:, None]
        return lambda values: (basis @ values[which]).reshape(*times.shape, -1)

    def roughness(self, values: np.ndarray) -> np.ndarray:
        """For each interval, its length times the rate of the exponential that would be as hard to fit.

        It is relative to the speed there, so that the slow passage by a saddle is resolved as well as a spike is.
        """
        return _roughness(np.abs(self._slope_series @ values))


# Gauss's points follow a repelling slow manifold however stiff it is, but they hardly damp a stiff direction, which
# then spoils the multipliers of the others. A plane has no others. Radau's points do damp it.
GAUSS, RADAU = Scheme([0] * DEGREE + [1]), Scheme([0] * (DEGREE - 1) + [-1, 1])


def divided(mesh: np.ndarray, parts: np.ndarray, fewest: int) -> np.ndarray:
    """About so many intervals in place of each. With an even count, a symmetric cycle has a symmetric one."""
    counts = np.append(0, np.cumsum(parts))
    return np.interp(np.linspace(0, counts[-1], max(fewest, 2 * math.ceil(counts[-1] / 2)) + 1), counts, mesh)
