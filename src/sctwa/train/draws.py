"""Random numbers and random smooth functions. Points of the plane are complex numbers."""

import numpy as np
from numpy.random import Generator

TURN = 2 * np.pi


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def chance(rng: Generator, probability: float) -> bool:
    return bool(rng.random() < probability)


def sometimes(rng: Generator, probability: float, low: float, high: float) -> float:
    """Uniform in [low, high] with this probability, otherwise zero."""
    return rng.uniform(low, high) if chance(rng, probability) else 0.0


def sign(rng: Generator) -> float:
    return 1.0 if chance(rng, 0.5) else -1.0


def heading(rng: Generator) -> complex:
    return complex(np.exp(1j * TURN * rng.random()))


def normal(rng: Generator, n: int) -> np.ndarray:
    """Standard normal in both coordinates."""
    return rng.standard_normal(2 * n).view(np.complex128)


def wave(rng: Generator, angle: np.ndarray, harmonics: int = 3) -> np.ndarray:
    """A random periodic function of about unit size."""
    k = np.arange(1, harmonics + 1)
    return np.cos(angle[:, None] * k + TURN * rng.random(harmonics)) @ (rng.standard_normal(harmonics) / k)


def smooth_field(rng: Generator, z: np.ndarray, length: float, modes: int = 32) -> np.ndarray:
    """A Gaussian random field with about this correlation length and unit variance in each coordinate."""
    frequencies = rng.standard_normal((2, modes)) / length
    phases = np.column_stack([z.real, z.imag]) @ frequencies + TURN * rng.random(modes)
    return np.cos(phases.astype(np.float32)) @ normal(rng, modes) * np.sqrt(2 / modes)


def from_density(rng: Generator, grid: np.ndarray, density: np.ndarray, n: int) -> np.ndarray:
    """Draw n values in the range of an evenly spaced grid."""
    cumulative = np.concatenate([[0], np.cumsum(density[1:] + density[:-1])])
    return np.interp(rng.random(n) * cumulative[-1], cumulative, grid)


def widest_gap(angle: np.ndarray) -> float:
    """The widest arc, in degrees, that holds none of these angles."""
    if len(angle) == 0:
        return 360.0
    ordered = np.sort(angle % TURN)
    return float(np.degrees(np.max(np.diff(ordered, append=ordered[0] + TURN))))
