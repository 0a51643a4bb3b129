"""Many orbits of a tape at once, each with its own steps of the Dormand–Prince method of order five."""

import numpy as np
from numba import njit

from sctwa._fields.tape import LANES, Tape, new_registers, run

WEIGHTS = np.array(
    [
        [1 / 5, 0, 0, 0, 0, 0, 0],
        [3 / 40, 9 / 40, 0, 0, 0, 0, 0],
        [44 / 45, -56 / 15, 32 / 9, 0, 0, 0, 0],
        [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0, 0, 0],
        [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656, 0, 0],
        [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84, 0],
        [71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40],  # of the error
    ]
)


@njit(cache=True, nogil=True, error_model="numpy")
def _slope(tape: Tape, registers: np.ndarray, floor: np.ndarray, slopes: np.ndarray, stage: int) -> None:
    for k in range(len(floor)):
        if floor[k] > -np.inf:
            for i in range(registers.shape[1]):
                registers[k, i] = max(registers[k, i], floor[k])
    run(tape.steps, registers)
    for k in range(len(floor)):
        output = tape.outputs[k]
        for i in range(registers.shape[1]):
            slopes[stage, k, i] = registers[output, i]


@njit(cache=True, nogil=True, error_model="numpy", inline="always")
def _blend(slopes: np.ndarray, row: int, k: int, i: int) -> float:
    total = 0.0
    for stage in range(7):
        total += WEIGHTS[row, stage] * slopes[stage, k, i] if stage <= row else 0.0
    return total


@njit(cache=True, nogil=True, error_model="numpy")
def follow(
    starts: np.ndarray,
    paths: np.ndarray,
    effort: np.ndarray,
    tape: Tape,
    values: np.ndarray,
    interval: float,
    limits: np.ndarray,
    most_steps: int,
) -> None:
    """Fill `paths` (orbits, times, variables) with the states after each `interval`, and `effort` with the steps tried.

    The rows of `limits` are the error allowed in a step, a floor below which the field is not asked, and the lower and
    upper walls at which an orbit stops. An orbit is NaN once it meets no finite field or has used `most_steps`.
    """
    n, d = starts.shape
    lanes, floor = min(n, LANES), limits[1]
    registers, slopes = new_registers(tape, d, values, lanes), np.zeros((7, d, lanes))
    state, step, left = np.empty((d, lanes)), np.empty(lanes), np.empty(lanes)
    taken, error, steps = np.empty(lanes), np.empty(lanes), np.empty(lanes)
    for first in range(0, n, LANES):
        for i in range(lanes):
            step[i], steps[i] = interval / 8, 0
            for k in range(d):
                state[k, i] = registers[k, i] = starts[min(first + i, n - 1), k]
        _slope(tape, registers, floor, slopes, 0)
        for time in range(paths.shape[1]):
            for i in range(lanes):
                left[i] = interval
            while True:
                for k in range(d):
                    for i in range(lanes):
                        left[i] = left[i] if (state[k, i] >= limits[2, k]) & (state[k, i] <= limits[3, k]) else 0.0
                moving = 0
                for i in range(lanes):
                    taken[i], error[i] = min(step[i], left[i]), 1e-4
                    moving += left[i] > 0
                if moving == 0:
                    break
                for row in range(6):
                    for k in range(d):
                        for i in range(lanes):
                            registers[k, i] = state[k, i] + taken[i] * _blend(slopes, row, k, i)
                    _slope(tape, registers, floor, slopes, row + 1)
                for k in range(d):
                    scale = 1 / limits[0, k]
                    for i in range(lanes):
                        miss = abs(taken[i] * _blend(slopes, 6, k, i)) * scale
                        error[i] = max(error[i], miss if miss < 1e9 else 1e9)
                for i in range(lanes):
                    steps[i] += left[i] > 0
                    growth = min(5.0, max(0.2, 0.85 / np.sqrt(np.sqrt(error[i]))))
                    step[i] = step[i] if (error[i] <= 1) & (taken[i] < step[i]) else taken[i] * growth
                    step[i] = step[i] if step[i] > 0 else interval / 8
                    taken[i] = taken[i] if error[i] <= 1 else 0.0
                    left[i] -= taken[i]
                for k in range(d):
                    for i in range(lanes):
                        stuck = (left[i] > 0) & ((steps[i] >= most_steps) | (step[i] < 1e-13 * interval))
                        change = taken[i] * _blend(slopes, 5, k, i) if taken[i] > 0 else 0.0
                        state[k, i] += np.nan if stuck else change
                    for i in range(lanes):
                        slopes[0, k, i] = slopes[6, k, i] if taken[i] > 0 else slopes[0, k, i]
            for i in range(min(lanes, n - first)):
                effort[first + i] = steps[i]
                for k in range(d):
                    paths[first + i, time, k] = state[k, i]
