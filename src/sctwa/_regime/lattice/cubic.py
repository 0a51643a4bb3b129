"""A cubic field fitted to the directions of a lattice about one of its zeros."""

import numpy as np
from numba import njit

X_POWER = np.array([0, 1, 0, 2, 1, 0, 3, 2, 1, 0])
Y_POWER = np.array([0, 0, 1, 0, 1, 2, 0, 1, 2, 3])
TERMS = 10
N_MEASURES = 9
ITERATIONS = 4


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _solve(matrix: np.ndarray, rhs: np.ndarray) -> None:
    """Overwrite `rhs` with the solution of a positive definite system, whose upper triangle is consumed."""
    n = len(rhs)
    for k in range(n):
        for i in range(k + 1, n):
            factor = matrix[k, i] / matrix[k, k]
            for j in range(n):
                matrix[i, j] -= factor * matrix[k, j]
            rhs[i] -= factor * rhs[k]
    for k in range(n - 1, -1, -1):
        for j in range(k + 1, n):
            rhs[k] -= matrix[k, j] * rhs[j]
        rhs[k] /= matrix[k, k]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _row_sums(
    u: np.ndarray, v: np.ndarray, x: np.ndarray, y: float, cubic: np.ndarray, first: bool, work: np.ndarray
) -> tuple[np.float32, np.float32]:
    """Fill `work` with one row's weights and residuals. Return its sums of weight and of agreement."""
    one, tiny = np.float32(1), np.float32(1e-12)
    p, q = cubic[:TERMS], cubic[TERMS:]
    p0, p1 = np.float32(p[0] + y * (p[2] + y * (p[5] + y * p[9]))), np.float32(p[1] + y * (p[4] + y * p[8]))
    q0, q1 = np.float32(q[0] + y * (q[2] + y * (q[5] + y * q[9]))), np.float32(q[1] + y * (q[4] + y * q[8]))
    p2, p3, q2, q3 = np.float32(p[3] + y * p[7]), np.float32(p[6]), np.float32(q[3] + y * q[7]), np.float32(q[6])
    yy, mass, agreement = np.float32(y * y), np.float32(0), np.float32(0)
    for i in range(len(x)):
        squared = x[i] * x[i] + yy
        length = u[i] * u[i] + v[i] * v[i]
        weight = max(one - squared, np.float32(0)) * min(length * np.float32(1e6), one)
        fx, fy = p0 + x[i] * (p1 + x[i] * (p2 + x[i] * p3)), q0 + x[i] * (q1 + x[i] * (q2 + x[i] * q3))
        size = fx * fx + fy * fy + tiny
        inverse = one / np.sqrt(size)
        tx, ty = fx * inverse, fy * inverse
        mass += weight
        agreement += weight * (u[i] * tx + v[i] * ty)
        if first:  # plain least squares, as if speed grew with the distance from the zero
            scale = weight / (squared + np.float32(0.05))
            work[0, i], work[1, i], work[2, i] = scale, 0, scale
            work[3, i], work[4, i] = scale * u[i] * np.sqrt(squared), scale * v[i] * np.sqrt(squared)
        else:  # Gauss-Newton on the angle; the small isotropic part holds the speed, which angles leave free
            scale = weight / (size + np.float32(0.004) + np.float32(0.01) * squared)
            hold = np.float32(0.004)
            work[0, i], work[1, i], work[2, i] = scale * (ty * ty + hold), -scale * tx * ty, scale * (tx * tx + hold)
            turn = scale * (tx * v[i] - ty * u[i]) * size * inverse
            work[3, i], work[4, i] = -turn * ty, turn * tx
    return mass, agreement


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _add_moments(work: np.ndarray, powers: np.ndarray, y: float, moments: np.ndarray) -> None:
    for kind in range(5):
        for a in range(7 if kind < 3 else 4):
            total = np.float32(0)
            for i in range(powers.shape[1]):
                total += work[kind, i] * powers[a, i]
            term = np.float64(total)
            for b in range(7 - a):
                moments[kind, a, b] += term
                term *= y


@njit(cache=True, nogil=True, error_model="numpy")
def _zero(cubic: np.ndarray) -> tuple[float, float, np.ndarray]:
    """The zero that damped Newton steps reach from the origin, and the Jacobian there.

    `_core.newton` takes 90 times as long, and the network was trained on what these eight steps leave.
    """
    x = y = 0.0
    state, xs, ys = np.empty((2, 3)), np.zeros(5), np.zeros(5)
    for _ in range(8):
        xs[1], xs[2], xs[3], xs[4], ys[1], ys[2], ys[3], ys[4] = 1, x, x * x, x**3, 1, y, y * y, y**3
        state[:] = 0
        for k in range(2 * TERMS):
            a, b, row = X_POWER[k % TERMS], Y_POWER[k % TERMS], k // TERMS
            state[row, 0] += cubic[k] * a * xs[a] * ys[b + 1]
            state[row, 1] += cubic[k] * b * xs[a + 1] * ys[b]
            state[row, 2] += cubic[k] * xs[a + 1] * ys[b + 1]
        det = state[0, 0] * state[1, 1] - state[0, 1] * state[1, 0]
        det = det if abs(det) > 1e-12 else 1e-12
        dx = (state[0, 1] * state[1, 2] - state[1, 1] * state[0, 2]) / det
        dy = (state[1, 0] * state[0, 2] - state[0, 0] * state[1, 2]) / det
        damping = max(1.0, np.hypot(dx, dy) / 0.15)
        x, y = x + dx / damping, y + dy / damping
    return x, y, state


@njit(cache=True, nogil=True, error_model="numpy")
def fit_cubic(field: np.ndarray, centre: np.ndarray, radius: float, measures: np.ndarray) -> None:
    """Fit within `radius` of `centre`, on a (2, ny, nx) lattice of directions over [-1, 1]².

    `measures` receives the zero (x, y), the Jacobian's four entries there, the speed left at the
    zero, the mean cosine between fit and data, and the weight of the data.
    """
    _, ny, nx = field.shape
    left = min(max(0, int((centre[0] - radius + 1) / 2 * (nx - 1))), nx - 1)
    right = max(min(nx, int((centre[0] + radius + 1) / 2 * (nx - 1)) + 2), left + 1)
    powers, work = np.ones((7, right - left), np.float32), np.empty((5, right - left), np.float32)
    for a in range(1, 7):
        for i in range(right - left):
            powers[a, i] = powers[a - 1, i] * (2 * (left + i) / (nx - 1) - 1 - centre[0]) / radius
    cubic, step = np.zeros(2 * TERMS), np.empty(2 * TERMS)
    moments, normal = np.empty((5, 7, 7)), np.empty((2 * TERMS, 2 * TERMS))
    for iteration in range(ITERATIONS + 1):
        moments[:] = 0
        mass = agreement = 1e-9
        for row in range(ny):
            y = (2 * row / (ny - 1) - 1 - centre[1]) / radius
            if abs(y) < 1:
                u, v = field[0, row, left:right], field[1, row, left:right]
                weight, agreed = _row_sums(u, v, powers[1], y, cubic, iteration == 0, work)
                mass, agreement = mass + np.float64(weight), agreement + np.float64(agreed)
                _add_moments(work, powers, y, moments)
        # Noisy directions average to short arrows, and would otherwise give short steps.
        gain = 1 / max(agreement / mass, 0.5)
        for i in range(2 * TERMS):
            a, b = X_POWER[i % TERMS], Y_POWER[i % TERMS]
            step[i] = gain * moments[3 + i // TERMS, a, b]
            for j in range(2 * TERMS):
                normal[i, j] = moments[i // TERMS + j // TERMS, a + X_POWER[j % TERMS], b + Y_POWER[j % TERMS]]
            normal[i, i] += 1e-3 + 1e-5 * normal[i, i]
        _solve(normal, step)
        for i in range(2 * TERMS):
            cubic[i] += step[i] if iteration else step[i] / 2
    x, y, state = _zero(cubic)
    measures[0], measures[1] = centre[0] + radius * x, centre[1] + radius * y
    measures[2], measures[3], measures[4], measures[5] = state[0, 0], state[0, 1], state[1, 0], state[1, 1]
    measures[6], measures[7], measures[8] = np.hypot(state[0, 2], state[1, 2]), agreement / mass, mass
