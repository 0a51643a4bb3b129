"""Random diffeomorphisms of the plane, and the fields that they push forward."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from sctwa.train.draws import TURN, chance, heading, log_uniform

Warp = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Spline:
    """A monotone rational-quadratic spline (Durkan et al. 2019); the identity outside its knots."""

    x: np.ndarray
    y: np.ndarray
    slopes: np.ndarray

    @classmethod
    def random(cls, rng: Generator, bound: float, strength: float, bins: int = 5) -> "Spline":
        sizes = np.exp(strength * rng.standard_normal((2, bins)))
        x, y = bound * (2 * np.cumsum(np.pad(sizes, ((0, 0), (1, 0))), axis=1) / sizes.sum(1)[:, None] - 1)
        return cls(x, y, np.exp(np.pad(strength * rng.standard_normal(bins - 1), 1)))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        inside = np.minimum(np.maximum(points, self.x[0]), self.x[-1])
        k = np.searchsorted(self.x[1:-1], inside)
        width, height = self.x[k + 1] - self.x[k], self.y[k + 1] - self.y[k]
        t, chord = (inside - self.x[k]) / width, height / width
        bow = t * (1 - t)
        rise = (chord * t * t + self.slopes[k] * bow) / (
            chord + (self.slopes[k] + self.slopes[k + 1] - 2 * chord) * bow
        )
        return self.y[k] + height * rise + (points - inside)


def _splines(rng: Generator, strength: float, bound: float = 2.5) -> Warp:
    along_x, along_y = (Spline.random(rng, bound, 0.4 * strength) for _ in range(2))
    return lambda z: along_x(z.real) + 1j * along_y(z.imag)


def _bend(rng: Generator, strength: float) -> Warp:
    frequency, phase = rng.uniform(0.5, 2), TURN * rng.random()
    amplitude = strength * rng.uniform(0.2, 0.9) / frequency
    return lambda z: z + 1j * amplitude * np.sin(frequency * z.real + phase)


def _swirl(rng: Generator, strength: float) -> Warp:
    centre, twist = rng.random() * heading(rng), 0.7 * strength * rng.standard_normal()
    return lambda z: centre + (z - centre) * np.exp(1j * twist * np.exp(-(np.abs(z - centre) ** 2) / 2))


def _taper(rng: Generator, strength: float) -> Warp:
    rate = strength * rng.uniform(0.1, 0.7)
    return lambda z: z.real + 1j * z.imag * np.exp(rate * np.tanh(z.real))


def _stretch(rng: Generator, strength: float) -> Warp:
    factor = log_uniform(rng, 1, 2.5) ** strength
    return lambda z: z.real * factor**0.5 + 1j * z.imag / factor**0.5


def random_warp(rng: Generator, strength: float = 1.0) -> Warp:
    """A composition of splines, bends, swirls and stretches, for clouds of about unit radius."""
    kinds = (_splines, _bend, _swirl, _taper, _bend, _stretch)
    steps = [(heading(rng), kind(rng, strength)) for kind in kinds if chance(rng, 0.5)]

    def warp(z: np.ndarray) -> np.ndarray:
        for turn, step in steps:
            z = step(z * turn)
        return z

    return warp


def spline_warp(rng: Generator) -> Warp:
    """A wide spline along each axis, which moves a unit window far and stretches it unevenly."""
    return _splines(rng, rng.uniform(0.5, 2), bound=4)


def pull_back(warp: Warp, z: np.ndarray) -> tuple[np.ndarray, Warp]:
    """Return h(z), and the map Dh(z)⁻¹ that carries a field's values there back to z."""
    here, right, up = np.split(warp(np.concatenate([z, z + 1e-7, z + 1e-7j])), 3)
    along_x, along_y = (right - here).conj() / 1e-7, (up - here).conj() / 1e-7
    det = (along_x * along_y.conj()).imag
    return here, lambda v: (1j * (along_x * v).imag - (along_y * v).imag) / det


def push_forward(warp: Warp, z: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return h(z) and Dh(z)·v. Unlike moving the arrows unchanged, this keeps every orbit's fate."""
    step = 1e-7 / np.maximum(np.abs(v), 1e-12)
    here, ahead = np.split(warp(np.concatenate([z, z + step * v])), 2)
    return here, (ahead - here) / step
