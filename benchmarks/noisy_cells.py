"""Cells whose attractors are known. Each function returns positions and velocities."""

import anndata as ad
import numpy as np
import pandas as pd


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
