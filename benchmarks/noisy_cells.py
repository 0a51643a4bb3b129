"""Cells whose attractors are known. Each function returns positions and velocities."""

import anndata as ad
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import sctwa


def as_anndata(positions, velocities, **obs):
    frame = pd.DataFrame(obs, np.arange(len(positions)).astype(str))
    return ad.AnnData(obs=frame, obsm={"X_sim": positions, "velocity_sim": velocities})


def _with_noise(positions, velocities, noise, rng):
    """On each component, as a share of the median speed."""
    return positions, velocities + noise * np.median(np.hypot(*velocities.T)) * rng.standard_normal(velocities.shape)


def noisy_ring(seed, n=1500, noise=0.5):
    rng = np.random.default_rng(seed)
    phase, radius = rng.uniform(0, 2 * np.pi, n), 1 + 0.12 * rng.standard_normal((n, 1))
    positions = radius * np.column_stack([np.cos(phase), np.sin(phase)])
    return _with_noise(positions, positions @ [[0, 1], [-1, 0]] + (1 - radius**2) * positions, noise, rng)


def noisy_wells(seed, n=1500, noise=0.5):
    """The basins are x < 0 and x > 0."""
    rng = np.random.default_rng(seed)
    x, y = rng.choice([-1, 1], n) + 0.4 * rng.standard_normal(n), 0.4 * rng.standard_normal(n)
    return _with_noise(np.column_stack([x, y]), np.column_stack([x - x**3, -y]), noise, rng)


def noisy_fan(seed, tips):
    """A stream that parts into up to four, of random widths, lengths and shares. Also each cell's branch, or 0."""
    rng = np.random.default_rng(seed)
    n, angles = rng.choice([600, 2000, 6000]), np.linspace(-0.53, 0.53, tips) * (tips - 1) + rng.normal(0, 0.08, tips)
    ways = np.vstack([[1, 0], rng.uniform(0.9, 1.8, (tips, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])])
    shares = rng.dirichlet(np.full(tips + 1, 3)) + 0.06
    branch = rng.choice(tips + 1, n, p=shares / shares.sum())
    along = (rng.random(n) - (branch == 0))[:, None] * ways[branch]
    headings = ways[branch] / np.linalg.norm(ways[branch], axis=1, keepdims=True)
    positions = along + rng.uniform(0.04, 0.13) * rng.standard_normal((n, 2))
    return *_with_noise(positions, headings, rng.uniform(0.1, 0.5), rng), branch


def diffusing_cells(system, diffusion, seed, n=3000, noise=0.3, blur=0.0, *, arrows_at_blurred=False):
    """Cells that have diffused round a system's cycle. Returns positions, velocities, true phases and the period.

    `blur` is the noise of measuring a position. The true phase is that of the orbit with which a cell converges.
    """
    rng, result = np.random.default_rng(seed), sctwa.model.dynamic_regime(system).uns["regime"]
    route, period = result["routes"][0], result["attractors"]["period"].iloc[0]
    states, step = route[rng.integers(len(route), size=n)], period / 1000

    def advance(states, kick):
        ahead = states + step * system(states) + kick
        return states + step * (system(states) + system(ahead)) / 2 + kick

    for _ in range(2000):
        states = advance(states, np.sqrt(2 * diffusion * step) * rng.standard_normal(states.shape))
    later = states
    for _ in range(2000):
        later = advance(later, 0)
    positions = states + blur * rng.standard_normal(states.shape)
    velocities = system(positions if arrows_at_blurred else states)
    velocities += noise * np.median(np.linalg.norm(velocities, axis=1)) * rng.standard_normal(states.shape)
    return positions, velocities, KDTree(route).query(later)[1] * 2 * np.pi / len(route), period


def dose_series(seed, threshold, doses=range(8), replicates=3, n=200, wobble=0.3):
    """Samples of a Hopf oscillator that cycles below the `threshold` dose. Each feels its dose give or take `wobble`.

    Cells sit on the limit cycle or at the stable focus, with scatter, and their arrows have noise of 30%.
    """
    rng, parts = np.random.default_rng(seed), []
    given = np.repeat(list(doses), replicates)
    for dose in given:
        growth = 0.5 * (threshold - dose - wobble * rng.standard_normal())
        growth = np.clip(growth, -1, 1)
        turn = np.exp(2j * np.pi * rng.random(n))
        z = np.sqrt(max(growth, 0)) * turn + 0.1 * rng.standard_normal((n, 2)) @ [1, 1j]
        arrows = (growth - np.abs(z) ** 2 + 1j) * z
        parts.append(_with_noise(np.c_[z.real, z.imag], np.c_[arrows.real, arrows.imag], 0.3, rng))
    samples = np.repeat([f"sample {k}" for k in range(len(given))], n)
    return as_anndata(*map(np.vstack, zip(*parts, strict=True)), sample=samples, dose=np.repeat(given, n))
