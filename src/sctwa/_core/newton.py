"""Zeros of a function from many guesses at once."""

from collections.abc import Callable

import numpy as np

Function = Callable[[np.ndarray], np.ndarray]
STEPS = 30


def value_and_slope(function: Function, states: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By forward differences, with states and values both in units of `scale`."""
    nudges = 1e-5 * np.eye(len(scale) + 1, len(scale), -1) * scale
    values = function(states[:, None] + nudges) / scale
    return values[:, 0], (values[:, 1:] - values[:, :1]).swapaxes(1, 2) / 1e-5


def find_zeros(function: Function, guesses: np.ndarray, scale: np.ndarray, longest: float) -> np.ndarray:
    """The distinct zeros that Newton's method reaches, in steps no longer than `longest` in units of `scale`."""
    states, found = guesses, [guesses[:0]]
    with np.errstate(all="ignore"):
        for _ in range(STEPS):
            values, slopes = value_and_slope(function, states, scale)
            usable = np.abs(np.linalg.det(slopes)) > 0
            found.append(states[~usable & (values == 0).all(axis=1)])
            moves = np.linalg.solve(slopes[usable], values[usable, :, None])[..., 0]
            lengths = np.abs(moves).max(axis=1)
            states = states[usable] - moves * scale / np.maximum(1, lengths / longest)[:, None]
            found.append(states[lengths < 1e-4])
            if len(states := states[lengths >= 1e-4]) == 0:
                break
    zeros = np.vstack(found)
    alike = (np.abs(zeros[:, None] - zeros) < 1e-2 * scale).all(axis=2)
    return zeros[~np.tril(alike, -1).any(axis=1)]
