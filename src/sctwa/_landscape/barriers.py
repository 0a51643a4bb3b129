"""Barriers between attractors, as the least action of a path that noise drives from one to the other.

Far from its attractor a Gaussian says nothing: between the wells of x − x³ it makes the barrier four times too high.
"""

from itertools import permutations

import numpy as np
from scipy.linalg import expm

from sctwa._core.action import least_action
from sctwa._core.attractors.kinds import Attractor
from sctwa._core.orbits import Dynamics

HORIZON = 1e7  # relaxation times, after which the weights of attractors are taken


def barrier_matrix(dynamics: Dynamics, attractors: list[Attractor], diffusion: np.ndarray) -> np.ndarray:
    """[i, j]: in units of the potential, from attractor i to j."""
    barriers = np.full((len(attractors),) * 2, np.inf)
    with np.errstate(all="ignore"):
        for i, j in permutations(range(len(attractors)), 2):
            barriers[i, j] = least_action(dynamics, attractors[i], attractors[j], diffusion)[0]
    return np.nan_to_num(barriers, nan=np.inf, posinf=np.inf)


def settled_weights(shares: np.ndarray, barriers: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """The `shares` of the basins, after noise has had `HORIZON` to carry states over the barriers.

    `heights` are the logarithms of each attractor's own greatest density: a narrow well is left more often.
    """
    rates = np.exp(heights[:, None] - heights.mean() - barriers) * HORIZON
    return np.maximum(shares @ expm(rates - np.diag(rates.sum(axis=1))), 1e-300)
