"""Populations that defeat a fit in the principal plane, or on one scale. Positions and velocities come first."""

import anndata as ad
import numpy as np
import scanpy as sc
import scvelo as scv
from noisy_cells import noisy_ring


def _planar(*arrays):
    return [np.column_stack([z.real, z.imag]) for z in arrays]


def _normal(rng, n):
    return rng.standard_normal((n, 2)) @ [1, 1j]


def loop_beside_a_crowd(seed, gap=7.0, crowd=10_000, share=0.02):
    """The loop's cells come last."""
    rng, n = np.random.default_rng(seed), round(share * crowd)
    rest, turn, off = 0.5 * _normal(rng, crowd), np.exp(2j * np.pi * rng.random(n)), 0.2 * _normal(rng, n)
    arrows = np.append(-rest, 1j * turn - 0.6 * off) + 0.3 * _normal(rng, crowd + n)
    return _planar(np.append(rest, gap + 1.5 * turn + off), arrows)


def curved_loop(seed, n=3000, dimensions=20):
    """Three equal harmonics, with a period of 2π. Also each cell's phase."""
    rng, orders = np.random.default_rng(seed), np.arange(1, 4)
    waves = np.exp(1j * orders * (phase := 2 * np.pi * rng.random(n))[:, None])
    scatter, padding = 0.15 * rng.standard_normal((n, dimensions)), ((0, 0), (0, dimensions - 6))
    positions, arrows = (np.pad(part.view(float), padding) for part in (waves, 1j * orders * waves))
    return positions + scatter, arrows - 0.8 * scatter + 0.3 * rng.standard_normal(scatter.shape), phase


def touching_loops(seed, sense):
    """Two rings of 600 cells, of which the second turns this way."""
    (x, v), (y, w) = noisy_ring(2 * seed, 600, 0.2), noisy_ring(2 * seed + 1, 600, 0.2)
    return np.vstack([x, y * (1, sense) + (2.2, 0)]), np.vstack([v, w * (1, sense)])


def plain_shape(kind, seed, n=500):
    """A loop, a sink or a stream, for `cycle`, `point` or `transient`."""
    rng = np.random.default_rng(seed)
    if kind == "cycle":
        return noisy_ring(seed, n, 0.3)
    z = 0.5 * _normal(rng, n) if kind == "point" else rng.uniform(-1.5, 1.5, n) + 0.15j * rng.standard_normal(n)
    return _planar(z, (-2 * z if kind == "point" else np.exp(0j)) + 0.3 * _normal(rng, n))


def islands(seed, count):
    """Also each cell's island, and each island's regime."""
    kinds = np.resize(["cycle", "point", "transient"], count)
    x, v = zip(*(plain_shape(kind, 1000 * seed + k) for k, kind in enumerate(kinds)), strict=True)
    positions = np.vstack([own + 8 * np.array(divmod(k, 10)) for k, own in enumerate(x)])
    return positions, np.vstack(v), np.repeat(np.arange(count), 500), kinds


def with_noisy_axes(positions, velocities, seed, dimensions=30):
    """Each further axis is as wide as the widest, and its arrows are as long."""
    noise = np.random.default_rng([seed, 1]).standard_normal((2, len(positions), dimensions - 2))
    scales = positions.std(axis=0).max(), np.sqrt(np.mean(velocities**2))
    return [
        np.hstack(parts) for parts in zip((positions, velocities), noise * np.reshape(scales, (2, 1, 1)), strict=True)
    ]


def slow_passage(seed, n=1500):
    """One stream, in the middle of which cells slow to a tenth or a fifth of their speed and pile up."""
    rng, grid = np.random.default_rng(seed), np.linspace(0, 6, 600)
    speeds = 1 - rng.uniform(0.8, 0.9) * np.exp(-(((grid - 3) / rng.uniform(0.2, 0.8)) ** 4))
    x = rng.choice(grid, n, p=1 / speeds / np.sum(1 / speeds))
    return _planar(x + 0.2j * rng.standard_normal(n), np.interp(x, grid, speeds) + 0.08 * _normal(rng, n))


def through_scvelo(counts: ad.AnnData, neighbours=30, embedding="umap", seed=0):
    """As a lab would run it, with the choices that labs vary."""
    adata = counts.copy()
    adata.obsm, adata.X = {}, adata.layers["spliced"].copy()
    scv.pp.filter_and_normalize(adata, min_shared_counts=20)
    sc.pp.log1p(adata)
    sc.pp.pca(adata, n_comps=30)
    sc.pp.neighbors(adata, n_neighbors=neighbours, transformer="sklearn")
    scv.pp.moments(adata, n_pcs=None, n_neighbors=None)
    scv.tl.velocity(adata, mode="deterministic")
    if embedding is not None:
        if embedding != "pca":
            getattr(sc.tl, embedding)(adata, random_state=seed)
        scv.tl.velocity_graph(adata, show_progress_bar=False, n_jobs=1)
        scv.tl.velocity_embedding(adata, basis=embedding)
    return adata


def cycling_shares(obs):
    """Of the pancreas: of Ductal cells in S or G2M, and of endocrine cells."""
    cycling, endocrine = obs["regime"] == "cycle", obs["clusters_coarse"].isin(["Endocrine", "Pre-endocrine"])
    return cycling[(obs["clusters"] == "Ductal") & (obs["phase"] != "G1")].mean(), cycling[endocrine].mean()


def phase_error(obs):
    """The median, in degrees, after the best common rotation."""
    errors = np.exp(1j * (obs["regime_phase"] - obs["true_phase"]).dropna().to_numpy())
    return np.degrees(np.median(np.abs(np.angle(errors[:, None] * np.exp(1j * np.radians(range(360))))), axis=0).min())
