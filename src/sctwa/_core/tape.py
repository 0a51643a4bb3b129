"""Equations as a list of arithmetic steps, which one compiled interpreter runs on many states at a time.

No system has machine code of its own, so a new system costs no compilation, in this process or in a worker.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from sctwa._core.compiling import in_threads

(ADD, SUBTRACT, MULTIPLY, DIVIDE, SQUARE, FIXED_POWER, POWER, MIN, MAX, ATAN2) = range(10)
(EXP, LOG, SQRT, ABS, SIGN, SIN, COS, TAN, ASIN, ACOS, ATAN, SINH, COSH, TANH) = range(10, 24)
LANES = 128  # states at a time: enough to hide the cost of interpreting, few enough to stay in the cache


class Tape(NamedTuple):
    """Registers hold the variables, then the parameters, then `constants`, then the result of each step."""

    steps: np.ndarray  # (steps, 3): the operation, and the registers of its two arguments
    constants: np.ndarray
    outputs: np.ndarray  # registers


@njit(cache=True, nogil=True)
def new_registers(tape: Tape, variables: int, values: np.ndarray, lanes: int) -> np.ndarray:
    registers = np.zeros((variables + len(values) + len(tape.constants) + len(tape.steps), lanes))
    for k in range(len(values) + len(tape.constants)):
        for i in range(lanes):
            registers[variables + k, i] = values[k] if k < len(values) else tape.constants[k - len(values)]
    return registers


@njit(cache=True, nogil=True, error_model="numpy")
def apply(operation: int, x: float, y: float) -> float:
    """The operations that no processor does for several lanes at once."""
    if operation == EXP:
        return np.exp(x)
    if operation <= POWER:
        return x**y
    if operation == MIN:
        return np.minimum(x, y)
    if operation == MAX:
        return np.maximum(x, y)
    if operation == ATAN2:
        return np.arctan2(x, y)
    if operation == LOG:
        return np.log(x)
    if operation == SQRT:
        return np.sqrt(x)
    if operation == SIGN:
        return np.sign(x)
    if operation == SIN:
        return np.sin(x)
    if operation == COS:
        return np.cos(x)
    if operation == TAN:
        return np.tan(x)
    if operation == ASIN:
        return np.arcsin(x)
    if operation == ACOS:
        return np.arccos(x)
    if operation == ATAN:
        return np.arctan(x)
    if operation == SINH:
        return np.sinh(x)
    return np.cosh(x) if operation == COSH else np.tanh(x)


@njit(cache=True, nogil=True, error_model="numpy")
def run(steps: np.ndarray, r: np.ndarray) -> None:
    """Fill the registers `r` that follow the constants."""
    first, lanes = len(r) - len(steps), r.shape[1]
    for step in range(len(steps)):
        operation, a, b, out = steps[step, 0], steps[step, 1], steps[step, 2], first + step
        if operation in (MULTIPLY, SQUARE):
            for i in range(lanes):
                r[out, i] = r[a, i] * r[b, i]
        elif operation == ADD:
            for i in range(lanes):
                r[out, i] = r[a, i] + r[b, i]
        elif operation == SUBTRACT:
            for i in range(lanes):
                r[out, i] = r[a, i] - r[b, i]
        elif operation == DIVIDE:
            for i in range(lanes):
                r[out, i] = r[a, i] / r[b, i]
        elif operation == ABS:
            for i in range(lanes):
                r[out, i] = abs(r[a, i])
        elif operation == FIXED_POWER and 2 <= r[b, 0] <= 12 and r[b, 0] == int(r[b, 0]):
            for i in range(lanes):
                r[out, i] = r[a, i] * r[a, i]
            for _ in range(int(r[b, 0]) - 2):
                for i in range(lanes):
                    r[out, i] *= r[a, i]
        else:
            for i in range(lanes):
                r[out, i] = apply(operation, r[a, i], r[b, i])


@njit(cache=True, nogil=True)
def _evaluate(states: np.ndarray, out: np.ndarray, tape: Tape, values: np.ndarray) -> None:
    n, d = states.shape
    registers = new_registers(tape, d, values, min(n, LANES))
    for start in range(0, n, LANES):
        lanes = min(LANES, n - start)
        for k in range(d):
            for i in range(lanes):
                registers[k, i] = states[start + i, k]
        run(tape.steps, registers)
        for i in range(lanes):
            for k in range(len(tape.outputs)):
                out[start + i, k] = registers[tape.outputs[k], i]


def evaluate(tape: Tape, states: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The outputs at states of shape (..., variables)."""
    flat = np.require(states, float, ["C", "W"]).reshape(-1, states.shape[-1])
    out = np.empty((len(flat), len(tape.outputs)))
    in_threads(_evaluate, (flat, out), tape, values, grain=50_000)
    return out.reshape(*states.shape[:-1], len(tape.outputs))


@njit(cache=True, nogil=True)
def evaluate_one(
    state: np.ndarray, values: np.ndarray, steps: np.ndarray, constants: np.ndarray, outputs: np.ndarray
) -> np.ndarray:
    """For solvers, which overshoot zero by a rounding error, where roots and fractional powers are undefined."""
    registers = new_registers(Tape(steps, constants, outputs), len(state), values, 1)
    out = np.empty(len(outputs))
    for floor in (-np.inf, 0.0):
        for k in range(len(state)):
            registers[k, 0] = np.maximum(state[k], floor)
        run(steps, registers)
        for k in range(len(outputs)):
            out[k] = registers[outputs[k], 0]
        if not np.isnan(out.sum()):
            break
    return out
