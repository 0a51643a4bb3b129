"""The linear algebra of periodic collocation: small systems, a cyclic one, and a product of matrices."""

import numpy as np
from numba import njit

from sctwa._core.compiling import inlined

LARGEST_FACTOR = 1e6  # a product beyond this would hide multipliers near 1 in its rounding


@inlined
def _subtract(systems: np.ndarray, j: int, row: int, pivot: int, first: int) -> None:
    factor = systems[j, row, pivot]
    if factor != 0:
        for k in range(np.uint64(first), np.uint64(systems.shape[2])):  # unsigned, so that no index wraps round
            systems[j, row, k] -= factor * systems[j, pivot, k]


@njit(cache=True, nogil=True, error_model="numpy")
def solve_small(systems: np.ndarray) -> None:
    """Each has its right-hand sides after its square, and they become its solutions. By elimination with pivots."""
    n, size, width = systems.shape
    for j in range(n):
        for c in range(size):
            pivot = c
            for r in range(c + 1, size):
                pivot = r if abs(systems[j, r, c]) > abs(systems[j, pivot, c]) else pivot
            inverse = 1 / systems[j, pivot, c]
            for k in range(c, width):
                systems[j, pivot, k], systems[j, c, k] = systems[j, c, k], systems[j, pivot, k] * inverse
            for r in range(c + 1, size):
                _subtract(systems, j, r, c, c + 1)
        for c in range(size - 1, 0, -1):
            for r in range(c):
                _subtract(systems, j, r, c, size)


@njit(cache=True, nogil=True, error_model="numpy")
def _triangulate(work: np.ndarray, columns: int, rows: int) -> None:
    """Clear the first columns below the diagonal: by rotations among the first rows, and by elimination in the others.

    Elimination throughout would lose as many digits as the cycle's largest multiplier has.
    """
    for c in range(columns):
        for r in range(c + 1, len(work)):
            top, low = work[c, c], work[r, c]
            if low == 0:
                continue
            if r < rows:
                size = np.sqrt(top * top + low * low)
                cosine, sine = top / size, low / size
                for k in range(c, work.shape[1]):
                    work[c, k], work[r, k] = (
                        cosine * work[c, k] + sine * work[r, k],
                        cosine * work[r, k] - sine * work[c, k],
                    )
            else:
                for k in range(c, work.shape[1]):
                    work[r, k] -= low / top * work[c, k]


@njit(cache=True, nogil=True, error_model="numpy")
def _substitute(rows: np.ndarray, unknowns: np.ndarray, first: int, count: int) -> None:
    """Solve triangular rows for `count` unknowns from `first`. The later rows of `unknowns` are known."""
    for c in range(count - 1, -1, -1):
        for side in range(2):
            total = 0.0
            for k in range(first + c + 1, rows.shape[1]):
                total += rows[c, k] * unknowns[k, side]
            unknowns[first + c, side] = -total / rows[c, first + c]


@njit(cache=True, nogil=True, error_model="numpy")
def solve_cycle(transfers: np.ndarray, borders: np.ndarray, ends: np.ndarray, out: np.ndarray) -> float:
    """Solve x[j + 1] = transfers[j] @ (x[j], a, b, 1) round the cycle, for the x and for two more unknowns a and b.

    Two equations close the system: Σ borders[i, j] @ x[j] + ends[i] @ (a, b) = 0. In a second problem the constants are
    left out and the last equation equals 1. `out[j]` becomes (x[j], a, b, the constant's weight) for each problem.
    Returns the sign of the determinant.
    """
    n, d = transfers.shape[:2]
    # The columns are the state to eliminate, the next state, the first state, a and b, and each problem's constant.
    work, kept = np.zeros((2 * d + 2, 3 * d + 4)), np.zeros((n, d, 3 * d + 4))
    for i in range(2):
        for k in range(d):
            work[2 * d + i, 2 * d + k] = borders[i, 0, k]
        work[2 * d + i, 3 * d], work[2 * d + i, 3 * d + 1] = ends[i, 0], ends[i, 1]
    work[2 * d + 1, 3 * d + 3] = -1
    for j in range(n):
        for i in range(d):
            for k in range(3 * d + 4):
                work[d + i, k] = 0
            for k in range(d):
                work[d + i, k if j else 2 * d + k] = transfers[j, i, k]
            for k in range(3):
                work[d + i, 3 * d + k] = transfers[j, i, d + k]
            work[d + i, d + i] = -1
        if j:
            for i in range(2):
                for k in range(d):
                    work[2 * d + i, k] += borders[i, j, k]
            _triangulate(work, d, 2 * d)
        for i in range(d):
            for k in range(3 * d + 4):
                kept[j, i, k], work[i, k] = work[i, k], work[d + i, k]
        for i in range(2 * d + 2):
            for k in range(d):
                work[i, k], work[i, d + k] = work[i, d + k], 0.0

    last = np.zeros((d + 2, d + 4))
    for i in range(d + 2):
        row = i if i < d else d + i
        for k in range(d + 4):
            last[i, k] = work[row, 2 * d + k] + (work[row, k] if k < d else 0.0)
    _triangulate(last, d + 2, d + 2)
    unknowns = np.zeros((3 * d + 4, 2))
    unknowns[3 * d + 2, 0] = unknowns[3 * d + 3, 1] = 1
    _substitute(last, unknowns[2 * d :], 0, d + 2)
    sign = 1.0
    for k in range(d + 2):
        sign *= np.sign(last[k, k])
    for j in range(n, 0, -1):
        if j < n:
            for k in range(d):
                sign *= np.sign(kept[j, k, k])
            _substitute(kept[j], unknowns, 0, d)
        for side in range(2):
            for k in range(d):
                out[j % n, k, side] = unknowns[d + k, side] = unknowns[k if j < n else 2 * d + k, side]
            for k in range(3):
                out[j % n, d + k, side] = unknowns[3 * d + k, side]
    return sign


@njit(cache=True, nogil=True, error_model="numpy")
def transverse_factors(transfers: np.ndarray, headings: np.ndarray, factors: np.ndarray) -> int:
    """Multiply the transfers into as few `factors` as rounding allows, and count them.

    The flow's own direction, `headings`, is projected out after each, which turns the trivial multiplier into zero.
    """
    n, d = headings.shape
    count, fresh, column = 0, True, np.zeros(d)
    for j in range(n):
        heading, largest = headings[(j + 1) % n], 0.0
        for c in range(d):
            along = 0.0
            for i in range(d):
                column[i] = transfers[j, i, c] if fresh else 0.0
                for k in range(0 if fresh else d):
                    column[i] += transfers[j, i, k] * factors[count, k, c]
                along += column[i] * heading[i]
            for i in range(d):
                factors[count, i, c] = column[i] - along * heading[i]
                largest = max(largest, abs(factors[count, i, c]))
        fresh = largest > LARGEST_FACTOR or j == n - 1
        count += fresh
    return count
