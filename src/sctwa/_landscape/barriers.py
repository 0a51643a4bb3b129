"""Barriers between attractors, as the least action of a path that noise drives from one to the other.

Far from its attractor a Gaussian says nothing: between the wells of x − x³ it makes the barrier four times too high.
"""

from itertools import permutations

import numpy as np
from scipy import sparse
from scipy.linalg import expm
from scipy.sparse.linalg import spsolve

from sctwa._core.attractors.kinds import Attractor
from sctwa._core.orbits import Dynamics
from sctwa._landscape.mixture import principal_spreads

STEPS, ITERATIONS = 300, 60
RELAXATIONS, MOST_LAPS = 8, 12  # the time that a path is first given
DOUBLINGS, SETTLED = 4, 0.03
HORIZON = 1e7  # relaxation times, after which the weights of attractors are taken


def _on_route(attractor: Attractor, times: np.ndarray) -> np.ndarray:
    laps = np.arange(len(attractor.route)) / len(attractor.route)
    return np.transpose(
        [np.interp(np.nan_to_num(times / attractor.period), laps, own, period=1) for own in attractor.route.T]
    )


def _least_in_time(
    dynamics: Dynamics, source: Attractor, target: Attractor, diffusion: np.ndarray, steps: int, step: float
) -> float:
    """The minimum of ∫ (ẋ − F)·D⁻¹(ẋ − F) dt / 4, by damped Gauss–Newton steps."""
    d, whitening = len(diffusion), np.linalg.inv(principal_spreads(diffusion, dynamics.widths))
    times = step * (np.arange(steps + 1) - steps / 2)
    share = (np.tanh(4 * times / times[-1])[:, None] / np.tanh(4) + 1) / 2
    path = (1 - share) * _on_route(source, times) + share * _on_route(target, times)

    def forcing(states: np.ndarray) -> np.ndarray:
        return ((np.diff(states, axis=0) / step - dynamics.field((states[1:] + states[:-1]) / 2)) @ whitening.T).ravel()

    misses, damping = forcing(path), 1e-3
    blocks = np.repeat(np.arange(steps), 2) + np.tile([0, 1], steps), 2 * np.arange(steps + 1)
    for _ in range(ITERATIONS):
        half = np.nan_to_num(dynamics.jacobian((path[1:] + path[:-1]) / 2))[:, None] / 2
        parts = whitening @ (np.array([-1, 1])[:, None, None] * np.eye(d) / step - half)
        slopes = sparse.bsr_array((parts.reshape(-1, d, d), *blocks)).tocsc()[:, d:-d]
        normal, trial = slopes.T @ slopes, path.copy()
        shift = damping * (step * source.rate) ** 2 * sparse.diags_array(normal.diagonal())
        trial[1:-1] -= spsolve(sparse.csc_array(normal + shift), slopes.T @ misses).reshape(-1, d)
        fresh = forcing(trial)
        if not (gain := 1 - (fresh @ fresh) / (misses @ misses)) > 0:
            damping *= 10
            continue
        path, misses, damping = trial, fresh, damping / 4
        if gain < 1e-5:
            break
    return float(misses @ misses * step / 4)


def least_action(dynamics: Dynamics, source: Attractor, target: Attractor, diffusion: np.ndarray) -> float:
    """A path that is hurried past a slow saddle costs too much, so its time is doubled for as long as that pays."""
    duration = np.nanmin(
        [RELAXATIONS * (1 / source.rate + 1 / target.rate), MOST_LAPS * source.period, MOST_LAPS * target.period]
    )
    least = np.inf
    for doubling in range(DOUBLINGS + 1):
        action = _least_in_time(dynamics, source, target, diffusion, STEPS << doubling, duration / STEPS)
        if not action < (1 - SETTLED) * least:
            return float(np.fmin(action, least))
        least = action
    return least


def barrier_matrix(dynamics: Dynamics, attractors: list[Attractor], diffusion: np.ndarray) -> np.ndarray:
    """[i, j]: in units of the potential, from attractor i to j."""
    barriers = np.full((len(attractors),) * 2, np.inf)
    with np.errstate(all="ignore"):
        for i, j in permutations(range(len(attractors)), 2):
            barriers[i, j] = least_action(dynamics, attractors[i], attractors[j], diffusion)
    return np.nan_to_num(barriers, nan=np.inf, posinf=np.inf)


def settled_weights(shares: np.ndarray, barriers: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """The `shares` of the basins, after noise has had `HORIZON` to carry states over the barriers.

    `heights` are the logarithms of each attractor's own greatest density: a narrow well is left more often.
    """
    rates = np.exp(heights[:, None] - heights.mean() - barriers) * HORIZON
    return np.maximum(shares @ expm(rates - np.diag(rates.sum(axis=1))), 1e-300)
