"""One step of Newton's method on the equations of collocation. Each interval's inner nodes are eliminated first."""

import numpy as np
from numba import njit

from sctwa._diagram.elimination import solve_cycle, solve_small
from sctwa._diagram.mesh import DEGREE, Scheme

SMALL = 8  # variables, up to which LAPACK's overhead for each interval would cost more than its speed gains
BATCH = 2e9  # operations in one call of LAPACK, which Ctrl-C cannot interrupt


@njit(cache=True, nogil=True, error_model="numpy")
def _assemble(
    differences: np.ndarray,
    durations: np.ndarray,
    nodes: np.ndarray,
    rates: np.ndarray,
    slopes: np.ndarray,
    systems: np.ndarray,
) -> None:
    """The columns are the inner nodes; and then, with the opposite sign, the first, log period, parameter, and 1."""
    d = nodes.shape[2]
    size = DEGREE * d
    for j in range(len(nodes)):
        for i in range(DEGREE):
            for a in range(d):
                row, rate = systems[j, i * d + a], durations[j] * rates[j, i + 1, a]
                row[size + a], row[size + d], row[size + d + 2] = -differences[i, 0], rate, rate
                row[size + d + 1] = durations[j] * slopes[j, i + 1, a, d]
                for k in range(DEGREE):
                    row[k * d + a] = differences[i, k + 1]
                    row[size + d + 2] -= differences[i, k + 1] * (nodes[j, k + 1, a] - nodes[j, 0, a])
                for b in range(d):
                    row[i * d + b] -= durations[j] * slopes[j, i + 1, a, b]


@njit(cache=True, nogil=True, error_model="numpy")
def _link(end: np.ndarray, nodes: np.ndarray, systems: np.ndarray, transfers: np.ndarray) -> None:
    """From the first node of each interval to that of the next."""
    n, _, d = nodes.shape
    for j in range(n):
        for a in range(d):
            transfers[j, a, a] += end[0]
            transfers[j, a, d + 2] += nodes[j, 0, a] - nodes[(j + 1) % n, 0, a]
            for i in range(DEGREE):
                transfers[j, a, d + 2] += end[i + 1] * (nodes[j, i + 1, a] - nodes[j, 0, a])
                for k in range(d + 3):
                    transfers[j, a, k] += end[i + 1] * systems[j, i * d + a, DEGREE * d + k]


@njit(cache=True, nogil=True, error_model="numpy")
def _expand(systems: np.ndarray, outer: np.ndarray, solved: np.ndarray) -> None:
    n, size, d = len(systems), systems.shape[1], outer.shape[1] - 3
    for side in range(2):
        for j in range(n):
            for a in range(d):
                solved[side, j * (size + d) + a] = outer[j, a, side]
            for row in range(size):
                total = 0.0
                for k in range(d + 3):
                    total += systems[j, row, size + k] * outer[j, k, side]
                solved[side, j * (size + d) + d + row] = total
        solved[side, -2], solved[side, -1] = outer[0, d, side], outer[0, d + 1, side]


@njit(cache=True, nogil=True, error_model="numpy")
def relative_size(correction: np.ndarray, rates: np.ndarray, scales: np.ndarray, period: float) -> float:
    """Against the local speed, which sets the directions that the multipliers are measured across. NaN stays NaN."""
    n, nodes, d = rates.shape
    size = max(abs(correction[-2]), abs(correction[-1]))
    for j in range(n):
        speed, moved = 1e-4, 0.0
        for a in range(d):
            speed = max(speed, abs(rates[j, 0, a]) * period / scales[a])
            moved = max(moved, abs(correction[j * nodes * d + a]) / scales[a])
        size = max(size, moved / min(speed, 1.0))
    for value in correction:
        size += 0 * value
    return size


def newton_step(
    scheme: Scheme,
    durations: np.ndarray,
    nodes: np.ndarray,
    field: tuple[np.ndarray, np.ndarray],
    borders: tuple[np.ndarray, np.ndarray],
    push: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray, float]:
    """The correction and the tangent as two rows, the transfers between intervals, and the determinant's sign.

    `field` is the rates and their derivatives at the nodes, and `borders` are as `solve_cycle` takes them.
    A `push` is added to the gaps between the intervals.
    """
    n, _, d = nodes.shape
    size = DEGREE * d
    systems, transfers = np.zeros((n, size, size + d + 3)), np.zeros((n, d, d + 3))
    _assemble(scheme.slopes, durations, nodes, field[0], field[1], systems)
    if d <= SMALL:
        solve_small(systems)
    else:
        for batch in np.array_split(systems, min(int(n * size**3 / BATCH) + 1, n)):
            try:
                batch[..., size:] = np.linalg.solve(batch[..., :size], batch[..., size:])
            except np.linalg.LinAlgError:
                batch[:] = np.nan
    _link(scheme.end, nodes, systems, transfers)
    if push is not None:
        transfers[..., -1] += push
    outer, solved = np.empty((n, d + 3, 2)), np.empty((2, nodes.size + 2))
    sign = solve_cycle(transfers, borders[0], borders[1], outer)
    _expand(systems, outer, solved)
    return solved, transfers, sign
