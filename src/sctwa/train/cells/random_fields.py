"""Cells in random nonlinear fields, labelled by what the field's orbits do."""

import numpy as np
from numba import njit
from numpy.random import Generator

from sctwa._regime.labels import CYCLE, POINT, TRANSIENT
from sctwa.train.cells.scene import Scene, scene
from sctwa.train.draws import TURN, chance, log_uniform, normal, sometimes

_STEP = 0.03


@njit(cache=True, fastmath=True)
def _velocity(z: complex, terms: np.ndarray, slowness: float) -> complex:
    """Row 0: a linear field and a cubic wall. Other rows: a wave's amplitude, frequency and phase."""
    v = terms[0, 0] * z + terms[0, 1] * z.conjugate()
    v -= terms[0, 2].real * z.real**3 + 1j * terms[0, 2].imag * z.imag**3
    for k in range(1, len(terms)):
        v += terms[k, 0] * np.sin((terms[k, 1] * z).real + terms[k, 2].real)
    return v.real + 1j * v.imag * slowness


@njit(cache=True)
def _velocities(z: np.ndarray, terms: np.ndarray, slowness: float) -> np.ndarray:
    return np.array([_velocity(point, terms, slowness) for point in z])


@njit(cache=True)
def _orbit(z: complex, terms: np.ndarray, slowness: float, kicks: np.ndarray) -> np.ndarray:
    path = np.empty(len(kicks), np.complex128)
    for i in range(len(kicks)):
        z += _STEP * _velocity(z + _STEP / 2 * _velocity(z, terms, slowness), terms, slowness) + kicks[i]
        path[i] = z
    return path


def _last_lap(path: np.ndarray) -> np.ndarray | None:
    """The final lap of an orbit that has settled on a limit cycle."""
    tail = path[len(path) // 2 :]
    turned = np.abs(np.cumsum(np.angle(np.diff(tail)[1:] * np.diff(tail)[:-1].conj())[::-1]))
    lap = tail[-np.argmax(turned > TURN) - 2 :]
    size = lap.std()
    return lap if turned[-1] > 1.2 * TURN and size > 0.3 and abs(lap[0] - lap[-1]) < 0.05 * size else None


def _pull_over_turn(point: complex, terms: np.ndarray, slowness: float) -> float:
    here, right, up = _velocities(point + np.array([0, 1e-6, 1e-6j]), terms, slowness)
    rate = np.linalg.eigvals(np.array([right - here, up - here]).view(np.float64).reshape(2, 2))[0]
    return float(-rate.real / (abs(rate.imag) + 1e-12))


def _attempt(rng: Generator, n: int, regime: int) -> Scene | None:
    terms = np.column_stack([0.35 * rng.random() * normal(rng, 5), 1.2 * normal(rng, 5), TURN * rng.random(5)])
    growth = rng.uniform(0.05, 1) if regime == CYCLE else rng.uniform(-1, 0.3)
    walls = rng.uniform(0.2, 1.2) + 1j * sometimes(rng, 0.6, 0, 1)
    terms[0] = growth + 1j * rng.uniform(0.4 if regime == CYCLE else 0, 2), growth * rng.random(), walls
    slowness = log_uniform(rng, 0.08, 1) if chance(rng, 0.4) else 1.0
    start = complex(normal(rng, 1)[0])
    path = _orbit(start, terms, slowness, np.zeros(500 if regime == TRANSIENT else 2400, complex))
    if not np.abs(path).max() < 5:
        return None
    jitter = log_uniform(rng, 0.02, 0.3) * normal(rng, n)
    if regime == CYCLE:
        if (lap := _last_lap(path)) is None:
            return None
        centre = complex(np.average(lap[1:], weights=np.abs(np.diff(lap))))
        z = rng.choice(lap, n)
        if chance(rng, 0.25):  # cells all over the neighbourhood of the cycle
            box = np.ptp(lap.real) * rng.uniform(-1, 1, n) + 1j * np.ptp(lap.imag) * rng.uniform(-1, 1, n)
            z = centre + rng.uniform(0.5, 0.8) * box
        z = z + lap.real.std() * jitter.real + 1j * lap.imag.std() * jitter.imag
    elif regime == POINT:
        centre = path[-1]
        if abs(centre - path[-100]) > 1e-3 or _pull_over_turn(centre, terms, slowness) < 0.28:
            return None
        kicks = log_uniform(rng, 0.003, 0.04) * normal(rng, 6000)
        z = rng.choice(_orbit(centre, terms, slowness, kicks), n)
        if not np.abs(z).max() < 50:
            return None
        z = z + z.std() * jitter
        if abs(z.mean() - centre) > 0.5 * z.std():
            return None
    else:
        steps = np.diff(path)
        bent = np.abs(np.cumsum(np.angle(steps[1:] * steps[:-1].conj()))) > rng.uniform(1, 4.3)
        slowed = np.abs(steps[1:]) < 0.2 * np.maximum.accumulate(np.abs(steps[1:]))
        track = path[: np.argmax(bent | slowed)]
        if len(track) < 20:
            return None
        centre, z = 0j, np.interp(rng.random(n) * (len(track) - 1), np.arange(len(track)), track)
        z = z + 0.5 * track.std() * jitter
    middle, size = z.mean(), z.std()
    return scene((z - middle) / size, _velocities(z, terms, slowness), regime, z - centre)


def in_random_field(rng: Generator, n: int, regime: int) -> Scene:
    """Cells on a limit cycle, about a stable point, or on their way, in a field drawn until it has one."""
    while (cells := _attempt(rng, n, regime)) is None:
        pass
    return cells
