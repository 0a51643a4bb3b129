"""What counts as right, for tissues that are analysed from their counts."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

TRANSITIONS = [
    ("Ngn3 low EP", "Ngn3 high EP"),
    ("Ngn3 high EP", "Pre-endocrine"),
    *(("Pre-endocrine", fate) for fate in ("Alpha", "Beta", "Delta", "Epsilon")),
]


def bare_counts(adata):
    """A copy without scVelo's arrows."""
    adata = adata.copy()
    adata.obsm = {key: value for key, value in adata.obsm.items() if key.startswith("X_")}
    return adata


def shuffled(adata, seed):
    adata = adata.copy()
    adata.layers["unspliced"] = adata.layers["unspliced"][np.random.default_rng(seed).permutation(adata.n_obs)]
    return adata


def cross_boundary_direction(pancreas, arrows):
    """The mean cosine, in the UMAP, between a cell's arrow and the way to its neighbours of the next type."""
    places, types, scores = pancreas.obsm["X_umap"], pancreas.obs["clusters"].to_numpy(), []
    around = NearestNeighbors(n_neighbors=29).fit(pancreas.obsm["X_pca"][:, :30]).kneighbors(return_distance=False)
    for source, target in TRANSITIONS:
        cosines = []
        for cell in np.flatnonzero((types == source) & (types[around] == target).any(axis=1)):
            steps = places[around[cell][types[around[cell]] == target]] - places[cell]
            cosines.append(np.mean(steps @ arrows[cell] / np.linalg.norm(steps, axis=1)) / np.linalg.norm(arrows[cell]))
        scores.append(np.mean(cosines))
    return np.mean(scores)


def is_silent(adata):
    nodes = adata.uns["morse_graph"]["nodes"]
    return (adata.obs["regime"] == "undetermined").mean() >= 0.95 and not (nodes["stability"] == "attractor").any()


def has_cycle_and_fates(tissue):
    """The start of the trunk is hard to tell from the pool, but no cell of a fate may cycle."""
    types, cycling = tissue.obs["cell_type"], tissue.obs["regime"] == "cycle"
    nodes, fates = tissue.uns["morse_graph"]["nodes"], [name for name in types.cat.categories if "Fate" in name]
    points = nodes.query("stability == 'attractor' and shape == 'point'").index
    ends = [types[tissue.obs["morse_set"] == name].mode()[0] for name in points]
    cycle = (nodes["shape"] == "cycle").sum() == 1 and cycling[types == "Progenitor"].mean() >= 0.7
    cycle &= cycling[types.isin(fates)].mean() <= 0.02
    found = set(ends) >= set(fates)
    return {"cycle": cycle, "ends": found, "both": cycle and found, "and_no_other": cycle and sorted(ends) == fates}
