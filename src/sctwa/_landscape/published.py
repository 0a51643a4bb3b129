"""The published approximations, for comparison: DDGA, mean-field WSGA, and EGA."""

from dataclasses import replace

import numpy as np
from scipy.special import exprel

from sctwa._core.cloud import unit
from sctwa._core.cycles import Cycle
from sctwa._core.orbits import Dynamics
from sctwa._landscape.floquet import periodic_solution, pre_solution, resting_covariance, ring
from sctwa._landscape.mixture import Mixture, Shadow, outer

STRONGEST_SKEW = 1.35  # two Gaussians in these shares can have at most 1.5


def ddga(cycle: Cycle, diffusion: np.ndarray) -> Mixture:
    """Eqs. 5 to 9. Where the frozen transverse flow does not attract, negative variances are made positive."""
    tangents = unit(cycle.velocities)
    normals = np.linalg.svd(tangents[:, None])[2][:, 1:]
    frozen = zip(
        normals @ cycle.jacobians @ normals.swapaxes(1, 2), normals @ diffusion @ normals.swapaxes(1, 2), strict=True
    )
    variances, axes = np.linalg.eigh([resting_covariance(*pair) for pair in frozen])
    axes = normals.swapaxes(1, 2) @ axes
    along = np.sum(tangents @ diffusion * tangents, axis=1)[:, None] * tangents
    covariances = axes * np.abs(variances)[:, None] @ axes.swapaxes(1, 2) + outer(along, tangents)
    return ring(cycle, pre_solution(cycle, diffusion), covariances)


def _own_moment(rates: np.ndarray, sources: np.ndarray, durations: np.ndarray) -> np.ndarray:
    """The periodic solution of dm/dt = rate·m + source, for each variable alone."""
    if np.any(durations @ rates >= 0):
        raise ValueError(
            f"The mean-field variance of variable {np.argmax(durations @ rates) + 1} grows without bound, because it "
            "does not damp itself. Use method='floquet'."
        )
    exponents = (rates + np.roll(rates, -1, axis=0)) / 2 * durations[:, None]
    gained = (sources + np.roll(sources, -1, axis=0)) / 2 * durations[:, None] * exprel(exponents)
    ends = [
        periodic_solution(np.exp(a[::-1]), b[::-1].copy())[::-1] for a, b in zip(exponents.T, gained.T, strict=True)
    ]
    return np.roll(np.transpose(ends), 1, axis=0)


def wsga(cycle: Cycle, diffusion: np.ndarray) -> Mixture:
    """Equal weights in time, and no correlations. A point is a cycle of one state."""
    rates = np.diagonal(cycle.jacobians, axis1=1, axis2=2)
    variances = _own_moment(2 * rates, np.broadcast_to(2 * np.diag(diffusion), rates.shape), cycle.durations)
    return ring(cycle, cycle.dwell / cycle.period, variances[:, None] * np.eye(len(diffusion)))


def third_moments(dynamics: Dynamics, cycle: Cycle, mixture: Mixture) -> np.ndarray:
    """Of each variable alone, driven by the curvature of its own rate."""
    nudges = 1e-4 * np.diag(dynamics.widths)
    ahead, behind = (np.diagonal(dynamics.field(cycle.states[:, None] + s * nudges), axis1=1, axis2=2) for s in (1, -1))
    curvatures = np.nan_to_num((ahead + behind - 2 * cycle.velocities) / np.diag(nudges) ** 2)
    rates, variances = (np.diagonal(a, axis1=1, axis2=2) for a in (cycle.jacobians, mixture.covariances))
    return _own_moment(3 * rates, 3 * curvatures * variances**2, cycle.durations)


def skewed(shadow: Shadow, moments: np.ndarray) -> Shadow:
    """The EGA: each Gaussian split in two along each axis, to have these third moments and yet stay positive."""
    share = 0.2  # of the smaller half
    for axis in (0, 1):
        spread = np.sqrt(shadow.covariances[:, axis, axis])
        skew = np.clip(np.resize(moments[:, axis], len(spread)) / (spread**3 + 1e-300), -STRONGEST_SKEW, STRONGEST_SKEW)
        gap = np.cbrt(skew / (share * (1 - share) * (1 - 2 * share))) / (spread + 1e-300)
        apart = gap[:, None] * shadow.covariances[:, axis]
        covariances = shadow.covariances - share * (1 - share) * outer(apart, apart)
        halves = replace(shadow, covariances=covariances)
        shadow = Shadow(
            np.append(share * halves.weights, (1 - share) * halves.weights),
            np.vstack([halves.means + (1 - share) * apart, halves.means - share * apart]),
            *(np.concatenate([values, values]) for values in (halves.covariances, halves.drifts, halves.currents)),
        )
    return shadow
