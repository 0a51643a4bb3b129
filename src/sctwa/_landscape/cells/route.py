"""The route of a loop: the mean of its cells, and not an orbit, so that one which leaks or spirals has a route too."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from sctwa._landscape.cells.harmonics import evaluate, fit_waves

THICK = 0.17  # of the cells' median distance from the route to its radius
FINE = np.arange(2048) * 2 * np.pi / 2048


def _polar(positions: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """The rows of `frame` are a centre, and the directions of the angles 0 and π/2."""
    x, y = ((positions - frame[0]) @ np.linalg.pinv(frame[1:])).T
    return np.arctan2(y, x) % (2 * np.pi)


@dataclass(frozen=True)
class Route:
    """On a thin loop a cell's angle is that of the nearest state. A thick one has a `frame` of polar coordinates."""

    coefficients: np.ndarray
    frame: np.ndarray | None = None

    @classmethod
    def fit(cls, positions: np.ndarray, angles: np.ndarray) -> "Route":
        """The `angles` go once round the loop, along the flow."""
        rough = fit_waves(angles, positions, range(1, 5))
        states = evaluate(rough, FINE)[:, 0]
        if np.median(KDTree(states).query(positions)[0]) > THICK * np.sqrt(states.var(axis=0).sum()):
            frame = np.vstack([positions.mean(axis=0), rough[1:3, 0]])
            return cls(fit_waves(_polar(positions, frame), positions, range(1, 4)), frame)
        # Half by rank and half by length, so that both crowded and sparse stretches get their share of the harmonics.
        lengths = np.cumsum(np.linalg.norm(states - np.roll(states, 1, axis=0), axis=1))
        angles = np.pi * (np.argsort(np.argsort(angles)) / len(angles) + np.interp(angles, FINE, lengths / lengths[-1]))
        return cls(fit_waves(angles, positions, range(1, min(14, 3 + len(angles) // 100))))

    @property
    def is_thin(self) -> bool:
        return self.frame is None

    def at(self, angles: np.ndarray, *, slope: bool = False) -> np.ndarray:
        return evaluate(self.coefficients, angles, slope=slope)[:, 0]

    def angles_of(self, positions: np.ndarray) -> np.ndarray:
        if self.frame is not None:
            return _polar(positions, self.frame)
        return FINE[KDTree(self.at(FINE)).query(positions, workers=-1)[1]]
