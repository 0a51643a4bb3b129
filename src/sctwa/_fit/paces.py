"""The time that cells spend at each state of a route."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from sctwa._core.cloud import Cloud, lengths, squared_lengths, unit
from sctwa._fit.harmonics import COARSEST, FINEST, STATES, TURN, curve, slopes_of, steps_at

AGREEING = 0.8, 0.95  # correlations of slowness with crowding: chance gives an even ring the first
SLOWEST = 0.01  # of the usual speed or step: a noisy zero must not make a time infinite, or nothing
CROWD_BIAS = 0.2  # the relative error of crowding that no number of cells removes: cells divide, and are sorted


def mean_flow(cloud: Cloud, angles: np.ndarray, *, is_thin: bool) -> np.ndarray:
    """At each state of a route."""
    return curve(angles, cloud.velocities, range(1, FINEST if is_thin else COARSEST))


def advance(states: np.ndarray, tangents: np.ndarray) -> np.ndarray:
    """Of each step along these directions. Where the route wobbles across them, it is still given a little."""
    slopes = slopes_of(states)
    return np.maximum(np.sum(slopes * tangents, axis=1), SLOWEST * lengths(slopes)) + 1e-300


def _smoothed(steps: np.ndarray, values: np.ndarray | None, harmonics: int) -> np.ndarray:
    """The sum of the cells' values round each state, or their number."""
    sums, width = np.bincount(steps, values, STATES) + (1e-9 if values is None else 1e-300), STATES / TURN / harmonics
    return gaussian_filter1d(sums, width, mode="wrap") * width * 2 * np.pi**0.5


def crowding(angles: np.ndarray) -> np.ndarray:
    """The share of a thick loop's cells at each state."""
    counts = _smoothed(steps_at(angles), None, COARSEST - 1)
    return np.maximum(counts / counts.sum(), SLOWEST / STATES)


def thin_paces(cloud: Cloud, states: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Speed tells the time spent at each state, and so does crowding. Each counts by its precision."""
    flows, steps = mean_flow(cloud, angles, is_thin=True), steps_at(angles)
    # Arrows tell the direction of a thin loop better than the wobbles of its route do.
    tangents, speeds = unit(flows), np.maximum(lengths(flows), SLOWEST * lengths(flows).mean() + 1e-150)
    misses = np.sum((cloud.velocities - flows[steps]) * tangents[steps], axis=1)
    counts, squares = (_smoothed(steps, values, FINEST) for values in (None, misses**2))
    doubts = np.array([squares / (counts * speeds) ** 2 + 1e-12, 1 / counts + CROWD_BIAS**2])
    by_speed, by_crowd = np.log(advance(states, tangents) / speeds), np.log(counts)
    by_crowd += np.average(by_speed - by_crowd, weights=1 / doubts.sum(axis=0))
    return np.exp(np.average([by_speed, by_crowd], axis=0, weights=1 / doubts))


def thick_paces(cloud: Cloud, states: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Its cells are on many orbits, so an uneven pace is believed only as far as speed and crowding tell the same."""
    steps, slopes = steps_at(angles), slopes_of(states)
    ahead, room = np.sum(cloud.velocities * slopes[steps], axis=1), squared_lengths(slopes)[steps]
    rates = _smoothed(steps, ahead / (ahead.sum() or 1), 2) / _smoothed(steps, room / room.sum(), 2)
    counts = _smoothed(steps, None, 2)
    with np.errstate(all="ignore"):
        agreement = np.nan_to_num(np.corrcoef(-rates, np.log(counts))[0, 1])
    shares = counts ** np.interp(agreement, AGREEING, (0, 1))
    # Mean flux: each cell goes one step in the time of its state.
    return shares * np.sum(room / shares[steps]) / max(ahead.sum(), SLOWEST * np.abs(ahead).sum(), 1e-300)
