"""What measurement and velocity software do to a clean flow."""

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from sctwa.train.draws import chance, heading, log_uniform, normal, smooth_field, sometimes


def as_columns(z: np.ndarray) -> np.ndarray:
    return np.column_stack([z.real, z.imag])


def _neighbours(z: np.ndarray, k: int) -> np.ndarray:
    points = as_columns(z)
    return KDTree(points).query(points, max(2, min(k, len(z))))[1]


def _unit(v: np.ndarray) -> np.ndarray:
    return v / (np.abs(v) + 1e-30)


def _along_neighbours(z: np.ndarray, v: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Arrows as averages of the directions to neighbours, which lays them along thin structures."""
    return v + v.conj() * (_unit(z[neighbours] - z[:, None]) ** 2).mean(axis=1)


def _clump_means(values: np.ndarray, clump: np.ndarray) -> np.ndarray:
    sums = np.bincount(clump, values.real) + 1j * np.bincount(clump, values.imag)
    return sums[clump] / np.bincount(clump)[clump]


def smoothed_noise(rng: Generator, z: np.ndarray) -> np.ndarray:
    """Arrows with no dynamics behind them: white, or averaged over a small part of the population."""
    n, kind = len(z), rng.random()
    v = normal(rng, n)
    if kind < 0.15:
        return v
    if kind < 0.4 or n > 900:
        v = smooth_field(rng, z, z.std() * log_uniform(rng, 0.05, 0.3), modes=64)
    else:
        # Software smooths over about 30 cells, which is much of a small cluster.
        most = min(35, n / 3) if chance(rng, 0.25) else min(70, n / 5 + 2)
        neighbours = _neighbours(z, round(rng.uniform(max(2, most / 6), most)))
        v = v[neighbours].mean(axis=1)
        if neighbours.shape[1] < n / 12 and chance(rng, 0.4):
            v = v[neighbours].mean(axis=1)
    v = v + (log_uniform(rng, 0.1, 2) if chance(rng, 0.65) else 0) * v.std() * normal(rng, n)
    if n > 150 and chance(rng, 0.35):
        # Smoothing expression, but not its noise, makes cells seem to drift towards the average cell.
        inward = z.mean() + 0.4 * z.std() * normal(rng, 1) - z
        v = v / v.std() + 0.48 * rng.random() ** 0.6 * inward / np.sqrt(np.mean(np.abs(inward) ** 2))
    if chance(rng, 0.4):
        # Among at most 150 of the cells, so that neighbourhoods are wider than a thin track.
        few = z[rng.permutation(n)[:150]]
        nearest = KDTree(as_columns(few)).query(as_columns(z), min(len(few), 12))[1].reshape(n, -1)
        v = v + v.conj() * (_unit(few[nearest] - z[:, None]) ** 2).mean(axis=1)
    return v


def measure(rng: Generator, z: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positions and velocities as an experiment would report them."""
    n, size = len(z), z.std()
    speed = np.abs(v)
    scale = np.median(speed) if chance(rng, 0.65) else speed
    v = v + sometimes(rng, 0.85, 0, 1.15) ** rng.choice([1, 1.5]) * scale * normal(rng, n)
    if chance(rng, 0.4):
        v = v + rng.uniform(0, 0.45) * scale * smooth_field(rng, z, size * log_uniform(rng, 0.08, 0.5))
    if chance(rng, 0.15) and 60 < n < 900:
        neighbours = _neighbours(z, int(rng.integers(3, min(30, n // 10))))
        v = v[neighbours].mean(axis=1)
        if chance(rng, 0.5):
            v = _along_neighbours(z, v, neighbours)
    if chance(rng, 0.1):
        lost = rng.random(n) < rng.uniform(0, 0.25)
        v = np.where(lost, np.abs(v) * _unit(normal(rng, n)), v)
    if chance(rng, 0.3):
        v = _unit(v)
    if chance(rng, 0.4):
        patches = smooth_field(rng, z, size * rng.uniform(0.3, 1), modes=8).real
        v = v * np.exp(rng.uniform(0, 0.8) * patches + rng.uniform(0, 0.5) * rng.standard_normal(n))
    if chance(rng, 0.08) and n > 60:  # embeddings such as t-SNE draw cells into small clumps
        clump = KDTree(as_columns(z[:: rng.integers(2, 6)])).query(as_columns(z))[1]
        z = z + rng.uniform(0.6, 1) * (_clump_means(z, clump) - z)
        v = v + rng.random() * (_clump_means(v, clump) - v)
    z = z + sometimes(rng, 0.3, 0, 0.05) * size * normal(rng, n)
    if chance(rng, 0.12):
        z, v, strays = z.copy(), v.copy(), rng.integers(n, size=rng.integers(1, 2 + n // 60))
        z[strays] = z.mean() + size * log_uniform(rng, 0.7, 30) * normal(rng, len(strays))
        v[strays] *= log_uniform(rng, 1, 100) * heading(rng)
    return z, v


def patchy(rng: Generator, z: np.ndarray) -> np.ndarray:
    """Which cells an uneven sampling keeps."""
    field = smooth_field(rng, z, z.std() * log_uniform(rng, 0.15, 0.8), modes=12).real
    return rng.random(len(z)) < np.exp(rng.uniform(0.2, 0.8) * (field - 0.7))
