"""Many orbits of a tape at once, those of a flow each with its own steps of the Dormand–Prince method."""

import numpy as np
from numba import literal_unroll, njit

from sctwa._core.compiling import inlined
from sctwa._core.tape import LANES, Tape, new_registers, run

# Tuples, so that each stage is compiled with its own number of terms.
STAGES = (
    (1 / 5,),
    (3 / 40, 9 / 40),
    (44 / 45, -56 / 15, 32 / 9),
    (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729),
    (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656),
    (35 / 384, 0.0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84),
)
ERROR = (71 / 57600, 0.0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40)
ABSURD = 1e9  # times the allowed error


@inlined
def _slope(
    steps: np.ndarray, outputs: np.ndarray, registers: np.ndarray, floor: np.ndarray, slopes: np.ndarray, stage: int
) -> None:
    for k in range(len(floor)):
        if floor[k] > -np.inf:
            for i in range(registers.shape[1]):
                registers[k, i] = max(registers[k, i], floor[k])
    run(steps, registers)
    for k in range(len(floor)):
        output = outputs[k]
        for i in range(registers.shape[1]):
            slopes[stage, k, i] = registers[output, i]


@inlined
def _blend(out: np.ndarray, base: np.ndarray, step: np.ndarray, slopes: np.ndarray, weights: tuple[float, ...]) -> None:
    for k in range(len(base)):
        for i in range(len(step)):
            total = 0.0
            for stage in range(len(weights)):
                total += weights[stage] * slopes[stage, k, i]
            out[k, i] = base[k, i] + step[i] * total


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
    stop: np.ndarray,
) -> None:
    """Fill `paths` (orbits, times, variables) with the states after each `interval`, and `effort` with the steps tried.

    The rows of `limits` are the error allowed in a step, a floor below which the field is not asked, the lower and
    upper walls at which an orbit stops, and a hundred times its longest first move. An orbit is NaN once it meets no
    finite field or has used `most_steps`. Another thread may set `stop`, to abandon the work.
    """
    n, d = starts.shape
    lanes, floor = min(n, LANES), limits[1]
    registers, slopes = new_registers(tape, d, values, lanes), np.zeros((7, d, lanes))
    state, trial, miss, zero = np.empty((d, lanes)), np.empty((d, lanes)), np.empty((d, lanes)), np.zeros((d, lanes))
    step, left, taken = np.empty(lanes), np.empty(lanes), np.empty(lanes)
    error, steps = np.empty(lanes), np.empty(lanes)
    for first in range(0, n, LANES):
        for k in range(d):
            for i in range(lanes):
                state[k, i] = registers[k, i] = starts[min(first + i, n - 1), k]
        _slope(tape.steps, tape.outputs, registers, floor, slopes, 0)
        for i in range(lanes):
            step[i], steps[i] = interval / 4, 0
        for k in range(d):  # the estimate of the error can be fooled by a first step that is far too long
            for i in range(lanes):
                step[i] = min(step[i], 0.01 * limits[4, k] / abs(slopes[0, k, i]))
        for time in range(paths.shape[1]):
            for i in range(lanes):
                left[i] = interval
            while True:
                for k in range(d):
                    low, high = limits[2, k], limits[3, k]
                    for i in range(lanes):
                        left[i] = left[i] if (state[k, i] >= low) & (state[k, i] <= high) else 0.0
                moving = 0
                for i in range(lanes):
                    taken[i], error[i] = min(step[i], left[i]), 1e-4
                    moving += left[i] > 0
                if stop[0]:
                    return
                if moving == 0:
                    break
                for weights in literal_unroll(STAGES):
                    _blend(registers, state, taken, slopes, weights)
                    for k in range(d if len(weights) == len(STAGES) else 0):
                        for i in range(lanes):
                            trial[k, i] = registers[k, i]
                    _slope(tape.steps, tape.outputs, registers, floor, slopes, len(weights))
                _blend(miss, zero, taken, slopes, ERROR)
                for k in range(d):
                    scale = 1 / limits[0, k]
                    for i in range(lanes):
                        excess = abs(miss[k, i]) * scale
                        error[i] = max(error[i], excess if excess < ABSURD else ABSURD)
                for i in range(lanes):
                    growth = min(3.0, max(0.2, 0.8 / np.sqrt(np.sqrt(np.float32(error[i])))))
                    step[i] = step[i] if (error[i] <= 1) & (taken[i] < step[i]) else taken[i] * growth
                for i in range(lanes):
                    steps[i] += left[i] > 0
                    taken[i] = taken[i] if error[i] <= 1 else 0.0
                    left[i] -= taken[i]
                for i in range(lanes):
                    stuck = (left[i] > 0) & ((steps[i] >= most_steps) | (not step[i] > 1e-13 * interval))
                    error[i] = np.nan if stuck else 0.0
                for k in range(d):
                    for i in range(lanes):
                        state[k, i] = error[i] + (trial[k, i] if taken[i] > 0 else state[k, i])
                    for i in range(lanes):
                        slopes[0, k, i] = slopes[6, k, i] if taken[i] > 0 else slopes[0, k, i]
            for i in range(min(lanes, n - first)):
                effort[first + i] = steps[i]
                for k in range(d):
                    paths[first + i, time, k] = state[k, i]


@njit(cache=True, nogil=True, error_model="numpy")
def iterate(paths: np.ndarray, tape: Tape, values: np.ndarray, floor: np.ndarray, periods: np.ndarray) -> None:
    """Fill `paths` (orbits, times, variables) with the images of its first states. A period of 0 stands for none."""
    n, times, d = paths.shape
    registers, images = new_registers(tape, d, values, n), np.empty((1, d, n))
    for time in range(1, times):
        for k in range(d):
            for i in range(n):
                registers[k, i] = paths[i, time - 1, k]
        _slope(tape.steps, tape.outputs, registers, floor, images, 0)
        for k in range(d):
            for i in range(n):
                paths[i, time, k] = images[0, k, i] % periods[k] if periods[k] else images[0, k, i]
