"""The interval extension of a tape: boxes that contain every value that the equations take on other boxes.

Each result is moved outwards by more than its rounding error. The platform's elementary functions are taken to be
right to 3 units in the last place. A root, power or logarithm is enclosed on the part of its argument where it is
defined, and is NaN if there is none.
"""

import numpy as np
from numba import njit

from sctwa._core import tape as op
from sctwa._core.tape import LANES, Tape, apply, new_registers

ARITHMETIC, ELEMENTARY = 2.0**-52, 2.0**-50  # relative errors
UNDERFLOW = 1e-290
LARGEST = float(np.finfo(float).max)


@njit(cache=True, nogil=True)
def _meets(low: float, high: float, offset: float, period: float) -> bool:
    """Whether the interval may hold offset + k·period for some integer k."""
    slack = 1e-14 * (1 + abs(low) + abs(high))
    return np.ceil((low - offset) / period - slack) <= (high - offset) / period + slack


@njit(cache=True, nogil=True, error_model="numpy")
def _over_corners(operation: int, a: float, b: float, c: float, d: float) -> tuple[float, float]:
    p, q, r, s = apply(operation, a, c), apply(operation, a, d), apply(operation, b, c), apply(operation, b, d)
    return np.minimum(np.minimum(p, q), np.minimum(r, s)), np.maximum(np.maximum(p, q), np.maximum(r, s))


@njit(cache=True, nogil=True, error_model="numpy")
def _power(a: float, b: float, c: float, d: float) -> tuple[float, float]:
    if c != d or c != np.floor(c):
        if a < -1e-200 and np.ceil(c) <= d:
            return -np.inf, np.inf  # negative bases have powers at the integers among the exponents
        return _over_corners(op.POWER, max(a, 0.0), b, c, d)
    low, high = _over_corners(op.POWER, a, b, c, d)
    if c == 0 or a > 0 or b < 0:
        return low, high
    if c < 0:
        return (low, np.inf) if c % 2 == 0 else (-np.inf, np.inf)
    return (0.0 if c % 2 == 0 else low), high


@njit(cache=True, nogil=True, error_model="numpy")
def _elementary(operation: int, a: float, b: float, c: float, d: float) -> tuple[float, float]:
    """Of [a, b], and of [c, d] if the operation takes two arguments."""
    if operation == op.EXP:
        return np.exp(a), np.exp(b)
    if np.isnan(a) or np.isnan(b) or np.isnan(c) or np.isnan(d):
        return np.nan, np.nan
    if operation == op.DIVIDE:
        if c <= 0 <= d:
            return -np.inf, np.inf
        a, b = max(a, -LARGEST) if np.isinf(c) else a, min(b, LARGEST) if np.isinf(c) else b
        c, d = max(c, -LARGEST), min(d, LARGEST)
        return min(a / c, a / d, b / c, b / d), max(a / c, a / d, b / c, b / d)
    if operation == op.SQUARE or operation == op.ABS or operation == op.COSH:
        a, b = max(a, -b, 0.0), max(-a, b)
        if operation != op.COSH:
            return (a, b) if operation == op.ABS else (a * a, b * b)
    elif operation == op.FIXED_POWER or operation == op.POWER:
        return _power(a, b, c, d)
    elif operation == op.ATAN2:
        return (-np.pi, np.pi) if a <= 0 <= b and c <= 0 else _over_corners(operation, a, b, c, d)
    elif operation == op.LOG or operation == op.SQRT:
        a = max(a, 0.0)
    elif operation == op.ASIN or operation == op.ACOS:
        a, b = max(a, -1.0), min(b, 1.0)
    elif operation == op.TAN and _meets(a, b, np.pi / 2, np.pi):
        return -np.inf, np.inf
    p, q = apply(operation, a, c), apply(operation, b, d)
    low, high = np.minimum(p, q), np.maximum(p, q)
    if operation == op.SIN or operation == op.COS:
        peak = np.pi / 2 if operation == op.SIN else 0.0
        return -1.0 if _meets(a, b, peak + np.pi, 2 * np.pi) else low, 1.0 if _meets(a, b, peak, 2 * np.pi) else high
    return low, high


@njit(cache=True, nogil=True, error_model="numpy")
def _run(steps: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    first, lanes = len(low) - len(steps), low.shape[1]
    for step in range(len(steps)):
        operation, a, b, out = steps[step, 0], steps[step, 1], steps[step, 2], first + step
        if operation == op.ADD:
            for i in range(lanes):
                low[out, i] = low[a, i] + low[b, i]
            for i in range(lanes):
                high[out, i] = high[a, i] + high[b, i]
        elif operation == op.SUBTRACT:
            for i in range(lanes):
                low[out, i] = low[a, i] - high[b, i]
            for i in range(lanes):
                high[out, i] = high[a, i] - low[b, i]
        elif operation == op.MULTIPLY:
            for i in range(lanes):
                p, q = low[a, i] * low[b, i], low[a, i] * high[b, i]
                r, s = high[a, i] * low[b, i], high[a, i] * high[b, i]
                unknown = np.isnan(p) | np.isnan(q) | np.isnan(r) | np.isnan(s)
                low[out, i] = np.nan if unknown else min(min(p, q), min(r, s))
                high[out, i] = np.nan if unknown else max(max(p, q), max(r, s))
        else:
            for i in range(lanes):
                low[out, i], high[out, i] = _elementary(operation, low[a, i], high[a, i], low[b, i], high[b, i])
        error = ARITHMETIC if operation <= op.SQUARE else ELEMENTARY
        for i in range(lanes):
            finite = LARGEST if low[out, i] > LARGEST else low[out, i]  # an overflow stands for a finite number
            low[out, i] = finite - (abs(finite) * error + UNDERFLOW)
        for i in range(lanes):
            finite = -LARGEST if high[out, i] < -LARGEST else high[out, i]
            high[out, i] = finite + (abs(finite) * error + UNDERFLOW)


@njit(cache=True, nogil=True)
def enclose(boxes: np.ndarray, tape: Tape, ranges: np.ndarray) -> np.ndarray:
    """`boxes` is (boxes, 2, variables) and `ranges` is (2, parameters), each with its low ends and its high ends."""
    n, _, d = boxes.shape
    low, high = new_registers(tape, d, ranges[0], min(n, LANES)), new_registers(tape, d, ranges[1], min(n, LANES))
    for k in range(len(tape.constants)):
        constant = tape.constants[k]  # a decimal such as 0.1 lies between two floats
        error = 0.0 if constant == np.floor(constant) and abs(constant) < 2.0**53 else abs(constant) * ELEMENTARY
        for i in range(low.shape[1]):
            low[d + ranges.shape[1] + k, i], high[d + ranges.shape[1] + k, i] = constant - error, constant + error
    images = np.empty((n, 2, len(tape.outputs)))
    for start in range(0, n, LANES):
        lanes = min(LANES, n - start)
        for k in range(d):
            for i in range(lanes):
                low[k, i], high[k, i] = boxes[start + i, 0, k], boxes[start + i, 1, k]
        _run(tape.steps, low, high)
        for k in range(len(tape.outputs)):
            for i in range(lanes):
                images[start + i, 0, k], images[start + i, 1, k] = low[tape.outputs[k], i], high[tape.outputs[k], i]
    return images
