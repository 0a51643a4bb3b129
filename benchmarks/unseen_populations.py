"""Populations from named systems and plain shapes. They share no code with the training data."""

import numpy as np


def _euler(field, points, duration, rng=None, diffusion=0.0, step=0.005):
    """Run each point for its own duration."""
    points = points.copy()
    duration = np.broadcast_to(duration, len(points))
    for time in np.arange(0, duration.max(), step):
        kick = np.sqrt(2 * diffusion * step) * rng.standard_normal(points.shape) if diffusion else 0
        points += (time < duration)[:, None] * (step * field(points) + kick)
    return points


def _planar(equations):
    return lambda p: np.column_stack(np.broadcast_arrays(*equations(p[:, 0], p[:, 1])))


def _on_cycle(equations, start):
    def make(rng, n):
        u = rng.random()
        x, y, orbit = *start, []
        for _ in range(24_000):
            dx, dy = equations(x, y, u)
            x, y = x + 0.005 * dx, y + 0.005 * dy
            orbit.append((x, y))
        orbit = np.array(orbit[12_000:])
        cells = rng.choice(orbit, n) + rng.uniform(0.03, 0.12) * orbit.std(0) * rng.standard_normal((n, 2))
        return cells, _planar(lambda x, y: equations(x, y, u))(cells)

    return make


def _at_rest(equations, starts, diffusion):
    def make(rng, n):
        u = rng.random()
        field = _planar(lambda x, y: equations(x, y, u))
        cells = _euler(field, rng.choice(np.array(starts, float), n), 8.0, rng, diffusion, step=0.02)
        return cells, field(cells)

    return make


def _track(curve, width, span=(0, 1)):
    def make(rng, n):
        t, u = rng.uniform(*span, n), rng.random()
        at = _planar(lambda t, _: curve(t, u))
        here, ahead = (at(np.column_stack([s, s])) for s in (t, t + 1e-5))
        return here + rng.uniform(0.4, 1) * width * rng.standard_normal((n, 2)), (ahead - here) / 1e-5

    return make


def _cloud(equations, spread="normal"):
    def make(rng, n):
        u = rng.random()
        cells = rng.standard_normal((n, 2))
        if spread == "disc":
            cells *= (np.sqrt(rng.random(n)) / np.linalg.norm(cells, axis=1))[:, None]
        return cells, _planar(lambda x, y: equations(x, y, u))(cells)

    return make


def _mixed(*parts):
    def make(rng, n):
        sizes = np.diff(np.round(n * np.cumsum([0] + [share for share, _ in parts])).astype(int))
        drawn = [part(rng, size) for size, (_, part) in zip(sizes, parts, strict=True)]
        return tuple(np.concatenate(column) for column in zip(*drawn, strict=True))

    return make


def _idle(shape, smooth):
    def make(rng, n):
        cells, arrows = shape(rng, n)
        if not smooth:
            return cells, rng.permutation(arrows) - arrows.mean(0)
        order = np.linalg.norm(cells[:, None] - cells, axis=2).argsort(axis=1)
        return cells, rng.standard_normal((n, 2))[order[:, : max(2, min(30, n // 10))]].mean(axis=1)

    return make


def _square(t, u):
    radius = (np.cos(t) ** 6 + np.sin(t) ** 6) ** (-1 / 6)
    return radius * np.cos(t), radius * np.sin(t)


def _bean(t, u):
    radius = 1 + (0.2 + 0.25 * u) * np.cos(t) + 0.15 * np.cos(2 * t)
    return radius * np.cos(t), radius * np.sin(t)


FULL = (0, 2 * np.pi)
_ring = _track(lambda t, u: (np.cos(t), np.sin(t)), 0.15, FULL)
_line = _track(lambda t, u: (t, 0 * t), 0.08)
_blob = _cloud(lambda x, y, u: (y, -x))

POPULATIONS = {
    "cycle": {
        "van der Pol": _on_cycle(lambda x, y, u: (y, (0.3 + 1.7 * u) * (1 - x * x) * y - x), (2, 0)),
        "Brusselator": _on_cycle(
            lambda x, y, u: (1 - (3.2 + 0.6 * u) * x + x * x * y, (2.2 + 0.6 * u) * x - x * x * y), (1, 1)
        ),
        "FitzHugh-Nagumo": _on_cycle(
            lambda x, y, u: (x - x**3 / 3 - y + 0.6 + 0.4 * u, 0.2 * (x + 0.7 - 0.8 * y)), (0, 0)
        ),
        "Lotka-Volterra": _on_cycle(lambda x, y, u: (x * (1 - y), (0.5 + u) * y * (x - 1)), (1.6, 1)),
        "ring with no pull": _ring,
        "rounded square": _track(_square, 0.12, FULL),
        "bean": _track(_bean, 0.12, FULL),
        "slow spiral": _cloud(lambda x, y, u: (-0.12 * u * x - y, x - 0.12 * u * y), "disc"),
        "leaking ring": _mixed((0.75, _ring), (0.25, _track(lambda t, u: (1 + t, 0.8 * t), 0.1, (0, 1.5)))),
    },
    "point": {
        "node": _cloud(lambda x, y, u: (-x, -(1 + 2 * u) * y)),
        "focus": _cloud(lambda x, y, u: (-(0.5 + u) * x - y, x - (0.5 + u) * y)),
        "double well": _at_rest(lambda x, y, u: (x - x**3, -(1 + u) * y), [(-1, 0), (1, 0)], 0.04),
        "toggle switch": _at_rest(
            lambda x, y, u: ((3 + u) / (1 + y * y) - x, (3 + u) / (1 + x * x) - y), [(3, 0.3)], 0.02
        ),
        "damped pendulum": _at_rest(lambda x, y, u: (y, -np.sin(x) - (1 + u) * y), [(0, 0)], 0.1),
    },
    "transient": {
        "line": _line,
        "S-curve": _track(lambda t, u: (t, (0.3 + u) * np.sin(t)), 0.25, (-3, 3)),
        "horseshoe": _track(lambda t, u: (np.cos(t), np.sin(t)), 0.12, (0, 1.5 * np.pi)),
        "half ring": _track(lambda t, u: (np.cos(t), (1 + u) * np.sin(t)), 0.15, (0, np.pi)),
        "fork": _mixed(
            (0.4, _line),
            (0.3, _track(lambda t, u: (1 + t, (0.4 + u) * t), 0.08)),
            (0.3, _track(lambda t, u: (1 + t, -(0.4 + u) * t), 0.08)),
        ),
        "saddle": _cloud(lambda x, y, u: (x, -(0.5 + u) * y)),
        "source": _cloud(lambda x, y, u: (x, (0.5 + u) * y)),
        "spiral source": _cloud(lambda x, y, u: ((0.5 + u) * x - y, x + (0.5 + u) * y), "disc"),
    },
    "undetermined": {
        "white noise": _idle(_blob, smooth=False),
        "shuffled ring": _idle(_ring, smooth=False),
        "smoothed noise": _idle(_blob, smooth=True),
        "smoothed noise on a ring": _idle(_ring, smooth=True),
        "smoothed noise on a line": _idle(_line, smooth=True),
    },
}


def unseen_populations(per_regime, seed=0):
    """Yield regime, kind, positions and velocities: 30 to 600 cells, noise up to the median speed.

    The noise's root-mean-square length is uniform between 0 and 100% of the median speed.
    """
    rng = np.random.default_rng(seed)
    for regime, kinds in POPULATIONS.items():
        for index in range(per_regime):
            kind = list(kinds)[index % len(kinds)]
            n = int(30 * 20 ** rng.random())
            cells, arrows = kinds[kind](rng, n)
            noise = rng.random() * np.median(np.linalg.norm(arrows, axis=1)) / np.sqrt(2)
            arrows = arrows + noise * rng.standard_normal(arrows.shape)
            turn = np.linalg.qr(rng.standard_normal((2, 2)))[0] * rng.choice([-1, 1], 2)
            yield regime, kind, cells @ turn, arrows @ turn
