"""The likeliest path by which noise drives a flow from one attractor to another: that of least action."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from sctwa._core.attractors.kinds import Attractor
from sctwa._core.orbits import Dynamics

STEPS, ITERATIONS = 300, 60
RELAXATIONS, MOST_LAPS = 8, 12  # the time that a path is first given
DOUBLINGS, SETTLED = 4, 0.03


def principal_spreads(covariance: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Columns A with AAᵀ = `covariance`, but none so thin, in widths of the box, that A has no inverse."""
    variances, axes = np.linalg.eigh(covariance / np.outer(widths, widths))
    return widths[:, None] * axes * np.sqrt(np.maximum(variances, 1e-4 * variances.max()))


def _on_route(attractor: Attractor, times: np.ndarray) -> np.ndarray:
    laps = np.arange(len(attractor.route)) / len(attractor.route)
    return np.transpose(
        [np.interp(np.nan_to_num(times / attractor.period), laps, own, period=1) for own in attractor.route.T]
    )


def _least_in_time(
    dynamics: Dynamics,
    source: Attractor,
    target: Attractor,
    diffusion: np.ndarray,
    steps: int,
    step: float,
    bend: np.ndarray,
) -> tuple[float, np.ndarray]:
    """The minimum of ∫ (ẋ − F)·D⁻¹(ẋ − F) dt / 4, by damped Gauss–Newton steps; and its path."""
    d, whitening = len(diffusion), np.linalg.inv(principal_spreads(diffusion, dynamics.widths))
    times = step * (np.arange(steps + 1) - steps / 2)
    share = (np.tanh(4 * times / times[-1])[:, None] / np.tanh(4) + 1) / 2
    path = (1 - share) * _on_route(source, times) + share * _on_route(target, times)
    path += np.sin(np.pi * share) * bend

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
    return float(misses @ misses * step / 4), path


def least_action(
    dynamics: Dynamics, source: Attractor, target: Attractor, diffusion: np.ndarray, bend: np.ndarray | float = 0
) -> tuple[float, np.ndarray]:
    """The action and the path, from a first guess that is straight but for a `bend` in its middle.

    A path that is hurried past a slow saddle costs too much, so its time is doubled for as long as that pays.
    """
    duration = np.nanmin(
        [RELAXATIONS * (1 / source.rate + 1 / target.rate), MOST_LAPS * source.period, MOST_LAPS * target.period]
    )
    least = np.inf, np.vstack([source.route[:1], target.route[:1]])
    for doubling in range(DOUBLINGS + 1):
        found = _least_in_time(
            dynamics, source, target, diffusion, STEPS << doubling, duration / STEPS, np.asarray(bend)
        )
        if not found[0] < (1 - SETTLED) * least[0]:
            return found if found[0] < least[0] else least
        least = found
    return least
