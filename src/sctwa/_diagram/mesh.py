"""A closed curve as a polynomial on each interval of its period, held by its values at the points of collocation."""

import math

import numpy as np
from numpy.polynomial import legendre

DEGREE = 5  # collocation is then of order nine or ten at the ends of the intervals
# The last coefficient of the slope of exp(zt) is about z^(DEGREE − 1) times the first, divided by this.
_DECAY = math.factorial(2 * DEGREE - 2) / math.factorial(DEGREE - 1)
_POWERS = np.arange(DEGREE, -1, -1)
QUIET = 0.01  # of the fastest variable's speed: a slower one need not be resolved for its own sake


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
        # values close enough together to show the extremes.
        self.slopes, self.end = legendre.legval(roots, self._slope_series).T, to_series.sum(axis=0)
        self.mean = np.append(0, np.linalg.inv(legendre.legvander(roots, DEGREE - 1))[0])
        self.fine = self._basis(np.linspace(0, 1, 24, endpoint=False))

    def _basis(self, shares: np.ndarray) -> np.ndarray:
        return shares[:, None] ** _POWERS @ self._to_powers

    def times(self, mesh: np.ndarray) -> np.ndarray:
        return mesh[:-1, None] + (mesh[1:] - mesh[:-1])[:, None] * self.nodes

    def sample(self, mesh: np.ndarray, values: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Times are in periods, from 0 to 1."""
        flat = times.ravel()
        which = mesh[1:-1].searchsorted(flat, "right")
        shares = (flat - mesh[which]) / (mesh[which + 1] - mesh[which])
        return (self._basis(shares)[:, None] @ values[which]).reshape(*times.shape, -1)

    def roughness(self, values: np.ndarray) -> np.ndarray:
        """For each interval, its length times the rate of the exponential that would be as hard to fit.

        It is relative to the speed there, so that the slow passage by a saddle is resolved as well as a spike is.
        """
        series = np.abs(self._slope_series @ values)
        speeds = series[:, 0] + series[:, 1] + series[:, 2]
        fastest = speeds.max(axis=1, keepdims=True)
        shares = series[:, -1] / (speeds + QUIET * fastest + 1e-9 * fastest.max())
        return (_DECAY * shares.max(axis=1)) ** (1 / (DEGREE - 1))


# Gauss's points follow a repelling slow manifold however stiff it is, but they hardly damp a stiff direction, which
# then spoils the multipliers of the others. A plane has no others. Radau's points do damp it.
GAUSS, RADAU = Scheme([0] * DEGREE + [1]), Scheme([0] * (DEGREE - 1) + [-1, 1])


def divided(mesh: np.ndarray, parts: np.ndarray, fewest: int) -> np.ndarray:
    """A mesh that has about so many intervals in place of each."""
    counts = np.append(0, np.cumsum(parts))
    return np.interp(np.linspace(0, counts[-1], max(fewest, math.ceil(counts[-1])) + 1), counts, mesh)
