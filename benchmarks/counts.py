"""From raw counts to a verdict: time and memory beside scVelo, real tissues, and simulated ones that move or rest."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import scvelo as scv
from hard_cells import cycling_shares
from measuring import DATA, best_time, in_new_process, report, run_parts
from scipy.sparse import csr_matrix
from tissue_scores import bare_counts, cross_boundary_direction, has_cycle_and_fates, is_silent, shuffled

import sctwa

FOUR_FATES = {"pool": 0.1, "fates": (0.3, 0.2, 0.12, 0.03)}
# No constant was chosen on this setting, or on these seeds.
UNTUNED = {"n_cells": 5000, "n_genes": 1200, "depth": 4000, "dispersion": 0.15, "background": 0.35, "retention": 0.3}
UNTUNED_KINETICS, SEEDS = {"period": 26, "half_life": 2.5}, range(9100, 9200)
# Slow decay damps a short cycle.
DAMPED = {"n_cells": 4000, "n_genes": 1500, "depth": 2500, "dispersion": 0.2, "background": 0.3, "retention": 0.25}
DAMPED |= {"period": 16, "half_life": 3}
SHALLOW = {"n_cells": 2000, "n_genes": 400, "depth": 1200, "background": 0.4, "retention": 0.3}
SCVELO = """
scv.pp.filter_and_normalize(adata, min_shared_counts=20)
sc.pp.log1p(adata); sc.pp.pca(adata, n_comps=30)
sc.pp.neighbors(adata, n_neighbors=30, transformer="sklearn"); sc.tl.umap(adata)
scv.pp.moments(adata, n_pcs=None, n_neighbors=None); scv.tl.velocity(adata, mode="deterministic")
scv.tl.velocity_graph(adata, n_jobs=-1, show_progress_bar=False); scv.tl.velocity_embedding(adata, basis="umap")
"""


def judged(adata):
    sctwa.tl.dynamic_regime(adata)
    sctwa.tl.morse_graph(adata, groupby=next((name for name in ("cell_type", "clusters") if name in adata.obs), None))
    return adata


def speed():
    """Each side first runs on 500 cells, so that neither pays for imports or compiling."""
    with TemporaryDirectory() as folder:
        sctwa.datasets.developing_tissue(20_000, 2000, **FOUR_FATES).write(file := Path(folder) / "counts.h5ad")
        runs = []
        for imports, statement in (
            ("sctwa", "sctwa.tl.dynamic_regime(adata)"),
            ("scanpy as sc, scvelo as scv", SCVELO),
        ):
            start = f"import anndata, {imports}\nwhole = anndata.read_h5ad({str(file)!r})\nadata = whole[:500].copy()"
            runs.append(in_new_process(f"{start}\n{statement}\nadata = whole", statement))
    ours, peer = runs
    report("20,000 cells, seconds", ours=ours.seconds, scvelo=peer.seconds, ratio=peer.seconds / ours.seconds)
    report("Peak of the process, MB", ours=ours.peak, scvelo=peer.peak, share=ours.peak / peer.peak)


def _write_thinned(tissue, file, copies):
    """Each copy keeps a random 90% of the counts, so that no two cells are identical."""
    rng, layers = np.random.default_rng(0), dict(tissue.layers)
    obs = pd.DataFrame(index=np.arange(copies * tissue.n_obs).astype(str))
    ad.AnnData(obs=obs, var=tissue.var[[]]).write(file)
    with h5py.File(file, "a") as store:
        for name, layer in layers.items():
            for copy in range(copies):
                kept = rng.binomial(layer.data.astype(int), 0.9).astype(np.float32)
                part = csr_matrix((kept, layer.indices, layer.indptr.astype(np.int64)), layer.shape)
                if copy:
                    ad.io.sparse_dataset(store["layers"][name]).append(part)
                else:
                    options = {"indptr_dtype": np.int64, "chunks": (2**18,)}
                    ad.io.write_elem(store["layers"], name, part, dataset_kwargs=options)


def from_disk():
    tissue = sctwa.datasets.developing_tissue(50_000, 2000, depth=2000, **FOUR_FATES)
    for copies in (5, 20):
        with TemporaryDirectory() as folder:
            _write_thinned(tissue, file := Path(folder) / "counts.h5ad", copies)
            run = in_new_process(
                f"import anndata, sctwa\nadata = anndata.experimental.read_lazy({str(file)!r})",
                "sctwa.tl.dynamic_regime(adata)\nassert 0.08 < (adata.obs['regime'] == 'cycle').mean() < 0.25",
            )
            gigabytes = file.stat().st_size / 2**30
        report(
            f"{copies * tissue.n_obs:,} cells, read lazily", seconds=run.seconds, peak_mb=run.peak, file_gb=gigabytes
        )


def whole_process():
    def seconds(program, repeats=3, **environment):
        options = {"env": os.environ | environment, "check": True}
        return best_time(lambda: subprocess.run([sys.executable, "-W", "ignore", "-c", program], **options), repeats)

    with TemporaryDirectory() as folder:
        bare_counts(ad.read_h5ad(DATA / "pancreas_counts.h5ad")).write(file := Path(folder) / "counts.h5ad")
        program = f"import sctwa; sctwa.tl.dynamic_regime(sctwa.read({str(file)!r}))"
        first, later = seconds(program, 1, NUMBA_CACHE_DIR=folder), seconds(program)
    imports = seconds("import scanpy, torch")
    report("The subset, seconds", after_installing=first, later=later, imports=imports, ratio=later / imports)


def real_tissues():
    stored, rng = ad.read_h5ad(DATA / "pancreas_counts.h5ad"), np.random.default_rng(SEEDS[0])
    counts = bare_counts(stored)

    def draws(adata, count):
        return [judged(adata[rng.random(adata.n_obs) < 0.9].copy()) for _ in range(count)]

    def has_one_cycle(adata):
        return (adata.uns["regime"]["groups"]["regime"] == "cycle").sum() == 1

    def is_ductal(adata):
        ductal, endocrine = cycling_shares(adata.obs)
        return has_one_cycle(adata) and ductal >= 0.7 and endocrine <= 0.02

    def has_alpha_and_beta(adata):
        ends = set(adata.uns["morse_graph"]["nodes"].query("stability == 'attractor'").index)
        return ends - {"Delta", "Epsilon"} == {"Alpha", "Beta"}

    whole, parts = judged(counts.copy()), draws(counts, 20)
    report("The Ductal cycle and no other", whole=is_ductal(whole), of_20=sum(map(is_ductal, parts)))
    report("Alpha and Beta, and no false end", of_20=sum(map(has_alpha_and_beta, parts)))
    report("Its ends", **whole.uns["morse_graph"]["nodes"].query("stability == 'attractor'")["support"])
    peer = sctwa.datasets.compute_velocities(counts)
    peer.obsm["X_umap"] = counts.obsm["X_umap"]
    scv.tl.velocity_embedding(peer, basis="umap")
    arrows = {"ours": whole, "scvelo": peer}
    report(
        "Direction", **{name: cross_boundary_direction(stored, a.obsm["velocity_umap"]) for name, a in arrows.items()}
    )

    merfish = ad.read_h5ad(DATA / "u2os_merfish.h5ad")
    obs = (whole := judged(merfish.copy())).obs
    report(
        "U2OS MERFISH",
        one_cycle=has_one_cycle(whole),
        cycling=(obs["regime"] == "cycle").mean(),
        of_20=sum(map(has_one_cycle, draws(merfish, 20))),
    )
    kidney = ad.read_h5ad(DATA / "kidney_rest.h5ad")
    report(
        "Silent",
        kidney=is_silent(judged(kidney.copy())),
        of_20_draws=sum(map(is_silent, draws(kidney, 20))),
        through_scvelo=is_silent(judged(sctwa.datasets.compute_velocities(kidney))),
        of_20_shuffles=sum(is_silent(judged(shuffled(counts, seed))) for seed in SEEDS[:20]),
    )


def developing():
    for name, setting in (("untuned", UNTUNED | UNTUNED_KINETICS), ("damped", DAMPED), ("shallow", SHALLOW)):
        tissues = (judged(sctwa.datasets.developing_tissue(**setting, **FOUR_FATES, rng=seed)) for seed in SEEDS)
        report(f"Of 100 tissues, {name}", **pd.DataFrame(map(has_cycle_and_fates, tissues)).sum())


def resting():
    shapes, silent, tables = ("gradient", "ring", "types"), [], []
    for seed in SEEDS:
        silent.append(is_silent(adata := judged(sctwa.datasets.resting_tissue(shapes[seed % 3], **UNTUNED, rng=seed))))
        tables.append(adata.uns["regime"]["groups"][["p_value", "p_value_flow"]].min())
    report("Of 100 tissues at rest, untuned", silent=sum(silent), **(pd.DataFrame(tables) <= 0.05).sum())


if __name__ == "__main__":
    scv.settings.verbosity = 0
    run_parts(speed, from_disk, whole_process, real_tissues, developing, resting)
