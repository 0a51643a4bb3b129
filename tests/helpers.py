import anndata as ad
import numpy as np
import pandas as pd

import sctwa


def cells(positions, velocities, **obs):
    frame = pd.DataFrame({"all": "all", **obs}, np.arange(len(positions)).astype(str))
    return ad.AnnData(obs=frame, obsm={"X_umap": np.asarray(positions), "velocity_umap": np.asarray(velocities)})


def groups(adata, groupby=None, **options):
    sctwa.tl.dynamic_regime(adata, groupby, **options)
    return adata.uns["regime"]["groups"]


def verdict(positions, velocities, **options):
    return groups(cells(positions, velocities), "all", **options).iloc[0]


def quarter_turn(points):
    return points @ [[0.0, 1.0], [-1.0, 0.0]]


def ring(n=400, seed=0, *, arc=2 * np.pi, noise=0.2):
    """Anticlockwise round the unit circle. Returns positions, velocities and phases."""
    rng = np.random.default_rng(seed)
    phase = rng.uniform(0, arc, n)
    circle = np.column_stack([np.cos(phase), np.sin(phase)])
    scatter = rng.standard_normal((2, n, 2))
    return circle + 0.08 * scatter[0], quarter_turn(circle) + noise * scatter[1], phase


def agreement(phase, truth):
    return abs(np.mean(np.exp(1j * (np.asarray(phase) - truth))))
