"""Spliced and unspliced counts of co-regulated genes, at rest or cycling, taken through scVelo."""

import anndata as ad
import numpy as np
import scanpy as sc
import scvelo as scv

SHAPES = ("blob", "ring", "line", "clusters")
GENES, MODULES = 300, 10


def _module_activity(rng, shape, n):
    t = 2 * np.pi * rng.random((n, 1))
    if shape == "blob":
        return 0.5 * rng.standard_normal((n, 3)) @ rng.standard_normal((3, MODULES)) / 3**0.5
    if shape == "clusters":
        return 0.6 * rng.standard_normal((3, MODULES))[rng.integers(3, size=n)]
    return 0.7 * np.cos((t if shape == "ring" else t / 2.5) - 2 * np.pi * np.arange(MODULES) / MODULES)


def simulated_counts(shape, seed, *, n=500, lag=0.0):
    """Genes of a module share their regulation, and bursts of unspliced counts.

    With `lag=0`, unspliced counts are in proportion to spliced ones: no cell is going anywhere.
    On a ring, a positive lag makes unspliced counts lead, and the cells cycle.
    """
    rng = np.random.default_rng(seed)
    module, level, gain = (
        rng.integers(MODULES, size=GENES),
        rng.lognormal(1.2, 0.7, GENES),
        rng.uniform(0.5, 1.5, GENES),
    )
    activity = _module_activity(rng, shape, n)
    ahead = activity + lag * (np.roll(activity, 1, axis=1) - np.roll(activity, -1, axis=1))
    state, bursts = 0.2 * rng.standard_normal((2, n, MODULES))
    spliced = rng.poisson(level * np.exp(gain * (activity + state)[:, module]))
    unspliced = rng.poisson(0.3 * level * np.exp(gain * (ahead + state + bursts)[:, module]))
    adata = ad.AnnData(
        spliced.astype("f4"), layers={"spliced": spliced.astype("f4"), "unspliced": unspliced.astype("f4")}
    )
    scv.pp.filter_and_normalize(adata, min_shared_counts=20)
    sc.pp.log1p(adata)
    sc.pp.pca(adata, n_comps=30)
    sc.pp.neighbors(adata, n_neighbors=30)
    scv.pp.moments(adata, n_pcs=None, n_neighbors=None)
    scv.tl.velocity(adata, mode="deterministic")
    adata.obsm["X_plane"] = adata.obsm["X_pca"][:, :2].copy()
    return adata
