"""The one model of the cells: whether its answer holds across embeddings, subsamples and hard shapes."""

import anndata as ad
import numpy as np
import scvelo as scv
from hard_cells import (
    curved_loop,
    cycling_shares,
    islands,
    loop_beside_a_crowd,
    phase_error,
    plain_shape,
    slow_passage,
    through_scvelo,
    touching_loops,
    with_noisy_axes,
)
from measuring import DATA, best_time, report, run_parts
from noisy_cells import as_anndata
from unseen_populations import unseen_populations

import sctwa

SEEDS = range(700, 720)
NAMED_BY = {"pancreas": "clusters", "dentate_gyrus": "clusters", "hspc_embedded": "cell_types"}


def regimes_of(positions, velocities, *_):
    return sctwa.tl.dynamic_regime(as_anndata(positions, velocities), copy=True).obs["regime"]


def nodes_of(adata, **options):
    sctwa.tl.morse_graph(adata, **options)
    return adata.uns["morse_graph"]["nodes"]


def ends_of(adata, **options):
    return nodes_of(adata, **options).query("stability == 'attractor'")


def embeddings():
    counts, shares = ad.read_h5ad(DATA / "pancreas_counts.h5ad"), []
    choices = [(30, "umap", seed) for seed in range(4)] + [(30, "tsne", 0), (30, "pca", 0)]
    for choice in choices + [(neighbours, "umap", 0) for neighbours in (15, 20, 25, 35, 40, 50)]:
        sctwa.tl.dynamic_regime(adata := through_scvelo(counts, *choice))
        shares.append(cycling_shares(adata.obs))
        report(
            f"Subset, {choice}",
            ductal=shares[-1][0],
            endocrine=shares[-1][1],
            **ends_of(adata, groupby="clusters")["support"],
        )
    report("Subset, runs that are right", right=sum(ductal >= 0.7 and others <= 0.02 for ductal, others in shares))


def subsamples():
    for name, column in NAMED_BY.items():
        whole, rng, recurs = ad.read_h5ad(DATA / f"{name}.h5ad"), np.random.default_rng(SEEDS[0]), []
        report(f"Ends of {name}", **ends_of(whole, groupby=column)["support"])
        firm = whole.uns["morse_graph"]["nodes"].query("support >= 0.9")
        for _ in SEEDS:
            part = whole[rng.random(whole.n_obs) < 0.8].copy()
            before, nodes = part.obs["morse_set"].copy(), nodes_of(part)[["stability", "shape"]]
            for one, row in firm[["stability", "shape"]].iterrows():
                recurs.append(
                    (nodes.loc[part.obs["morse_set"][before == one].dropna().unique()] == row).all(axis=1).any()
                )
        report(f"{name}, sets with support of 0.9", sets=len(firm), recur=np.mean(recurs))


def reporters():
    tracks, rng = ad.read_h5ad(DATA / "rpe_pipfucci_tracks.h5ad"), np.random.default_rng(SEEDS[0])
    x, v = tracks.obsm["X_fucci"], tracks.obsm["velocity_fucci"]
    draws = {n: [rng.choice(len(x), n, replace=False) for _ in range(40)] for n in (300, 600, 1000, 3000)}
    found = {
        f"of_{n}": np.mean([np.mean(regimes_of(x[r], v[r]) == "cycle") > 0.5 for r in own]) for n, own in draws.items()
    }
    report("PIP-FUCCI", cells_of_all=np.mean(regimes_of(x, v) == "cycle"), **found)
    whole = ad.read_h5ad(DATA / "rpe1_fucci.h5ad")
    parts = [whole, *(whole[rng.random(whole.n_obs) < 0.8].copy() for _ in range(10))]
    first, *others = (phase_error(sctwa.tl.dynamic_regime(part, copy=True).obs) for part in parts)
    report("RPE1, degrees", whole=first, subsamples_least=min(others), median=np.median(others), most=max(others))


def shapes():
    def shapes_of(positions, velocities):
        return sorted(ends_of(as_anndata(positions, velocities))["shape"])

    def has_its_phase(positions, velocities, phase):
        adata = sctwa.tl.ddga_landscape(as_anndata(positions, velocities), copy=True)
        agreement = abs(np.mean(np.exp(1j * (adata.obs["landscape_phase"] - phase))))
        return abs(adata.uns["landscape"]["period"] / (2 * np.pi) - 1) < 0.1 and agreement > 0.95

    def noisy_axes(kind, seed):
        return regimes_of(*with_noisy_axes(*plain_shape(kind, seed, 1500), seed)).mode()[0] == kind

    report(
        "Right of 20",
        sparse_loop=sum(shapes_of(*loop_beside_a_crowd(seed)) == ["cycle", "point"] for seed in SEEDS),
        curved_loop=sum(has_its_phase(*curved_loop(seed)) for seed in SEEDS),
        touching=sum(shapes_of(*touching_loops(seed, (-1) ** seed)) == ["cycle", "cycle"] for seed in SEEDS),
        slow_passage=sum(shapes_of(*slow_passage(seed)) == ["point"] for seed in SEEDS),
        **{
            f"noisy_axes_{kind}": sum(noisy_axes(kind, seed) for seed in SEEDS)
            for kind in ("cycle", "point", "transient")
        },
    )
    x, v, island, kinds = islands(SEEDS[0], 100)
    right = np.bincount(island, regimes_of(x, v).to_numpy() == kinds[island]) > 250
    report("100 islands", right=right.mean(), seconds=best_time(lambda: regimes_of(x, v), 1))


def ungrouped():
    runs = [(regime, regimes_of(x, v)) for regime, _, x, v in unseen_populations(250, seed=SEEDS[0])]
    report(
        "Unseen populations without groups",
        accuracy=np.mean([found.mode()[0] == regime for regime, found in runs]),
        with_a_false_cycle=np.mean([(found == "cycle").any() for regime, found in runs if regime != "cycle"]),
    )


if __name__ == "__main__":
    scv.settings.verbosity = 0
    run_parts(embeddings, subsamples, reporters, shapes, ungrouped)
