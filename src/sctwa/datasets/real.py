"""Real cells, from counts to velocities."""

from os import PathLike
from pathlib import Path

import pooch
import scanpy as sc
import scvelo as scv
from anndata import AnnData


def compute_velocities(counts: AnnData) -> AnnData:
    """Take raw spliced and unspliced counts through scVelo's deterministic model, to arrows on a new UMAP.

    Returns a new AnnData with `layers["velocity"]` and `obsm["velocity_umap"]`; `counts` is unchanged.
    """
    if missing := [layer for layer in ("spliced", "unspliced") if layer not in counts.layers]:
        raise ValueError(
            f"There are no layers {missing}. Add the counts from velocyto, kallisto or alevin with scv.utils.merge."
        )
    adata = counts.copy()
    if adata.X is None:
        adata.X = adata.layers["spliced"].copy()
    # Arrows on the old embeddings would no longer match them.
    for key in ("velocity_pca", "velocity_umap"):
        adata.obsm.pop(key, None)
    scv.pp.filter_and_normalize(adata, min_shared_counts=20)
    sc.pp.log1p(adata)
    sc.pp.pca(adata, n_comps=30)
    # From 8,192 cells scanpy would take pynndescent, which compiles for minutes and fails with some of its versions.
    sc.pp.neighbors(adata, n_neighbors=30, transformer="sklearn")
    sc.tl.umap(adata)
    scv.pp.moments(adata, n_pcs=None, n_neighbors=None)
    scv.tl.velocity(adata, mode="deterministic")
    scv.tl.velocity_graph(adata, show_progress_bar=False)
    scv.tl.velocity_embedding(adata, basis="umap")
    return adata


def pancreas(path: str | PathLike[str] | None = None) -> AnnData:
    """Mouse pancreas at embryonic day 15.5 (Bastidas-Ponce et al. 2019), with velocities.

    The Ductal cells of `obs["clusters"]` cycle, and feed the endocrine fates.

    Parameters
    ----------
    path
        Where the counts are, or where scVelo is to download them. By default, the user's cache folder.
    """
    file = Path(pooch.os_cache("sctwa")) / "pancreas.h5ad" if path is None else Path(path)
    return compute_velocities(scv.datasets.pancreas(file))
