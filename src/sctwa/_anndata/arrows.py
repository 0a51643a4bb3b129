"""The arrows of an embedding: the stored ones if they are sound, and else new ones from the gene-level velocities."""

import warnings

import numpy as np
from anndata import AnnData

from sctwa._anndata.bases import arrow_key, coordinates, finite_rows, position_key
from sctwa._anndata.embedding import FEWEST_GENES, embed
from sctwa._anndata.gene_layers import GeneLayers, multivelo_sign
from sctwa._anndata.stale_arrows import disagree_with_genes, listed_by_scvelo


class UnusedArrowsWarning(UserWarning):
    """The stored arrows were passed over."""


warnings.simplefilter("default", UnusedArrowsWarning)  # importing scVelo turns every warning off


def _misfit(where: str, positions: np.ndarray, arrows: np.ndarray) -> str | None:
    if arrows.shape != positions.shape:
        return f"has shape {arrows.shape}, but obsm[{where!r}] has {positions.shape}"
    if finite_rows(arrows).any():
        return None
    if len(lost := np.flatnonzero(~finite_rows(positions))):
        return (
            f"has a NaN for every cell, because obsm[{where!r}] has a NaN in rows {lost[:5].tolist()}, which scVelo "
            f"spreads to all. Drop such cells first, with adata = adata[np.isfinite(adata.obsm[{where!r}]).all(axis=1)]"
        )
    return "has a NaN for every cell"


def _staleness(
    genes: GeneLayers, name: str, basis: str, where: str, positions: np.ndarray, arrows: np.ndarray
) -> str | None:
    """Of the arrows in `obsm[f"{name}_{basis}"]`."""
    if (listed := listed_by_scvelo(genes.adata, name, basis)) is False:
        return (
            f"is stale: uns['{name}_params']['embeddings'] does not list {basis!r}, "
            "so the velocities have been computed again since"
        )
    # On principal components, scVelo may have projected the velocities directly.
    by_scvelo = bool(listed) and name == genes.vkey and "pca" not in basis
    if disagree_with_genes(genes, positions, arrows, by_scvelo=by_scvelo):
        return (
            f"is stale: it does not point where layers[{genes.vkey!r}] points in obsm[{where!r}], "
            "as happens when one of those is replaced"
        )
    return None


def read_arrows(
    adata: AnnData, genes: GeneLayers, basis: str, vkey: str, where: str, positions: np.ndarray
) -> tuple[np.ndarray, str | None]:
    """The arrows for the `positions` in `obsm[where]`, and the key of `obsm` that holds them as they are, if any."""
    if (key := arrow_key(adata, basis, vkey)) is None:
        return embed(genes, positions), None
    arrows, name, own_basis = coordinates(adata, key), key[: -len(basis) - 1], key[-len(basis) :]
    sign = multivelo_sign(adata) if key.startswith("velo_s_norm_") else 1
    arrows = arrows if sign > 0 else -arrows
    fault, override = _misfit(where, positions, arrows), ""
    if fault is None and key != vkey:  # arrows that the user names are taken on trust
        fault = _staleness(genes, name, own_basis, where, positions, arrows)
        override = f" To use it as it is, pass basis={basis!r}, vkey={key!r}."
    if fault is None:
        return arrows, key if sign > 0 else None
    mend = f"Recompute the velocities with scv.tl.velocity_embedding(adata, basis={basis!r}).{override}"
    if len(genes.fitted) < FEWEST_GENES:
        raise ValueError(f"obsm[{key!r}] {fault}. {mend}")
    message = f"Embedding layers[{genes.vkey!r}] anew, because obsm[{key!r}] {fault}.{override}"
    warnings.warn(message, UnusedArrowsWarning, stacklevel=4)
    return embed(genes, positions), None


def warn_of_stale_umap(genes: GeneLayers, vkey: str) -> None:
    """The genes are analysed without these arrows, but the user's stream plots would contradict the result."""
    adata = genes.adata
    where, key = position_key(adata, "umap"), arrow_key(adata, "umap", vkey)
    if where is None or key is None or key.startswith("velo_s_norm_"):
        return
    positions, arrows = coordinates(adata, where), coordinates(adata, key)
    name, own_basis = key[: -len("_umap")], key[-len("umap") :]
    if fault := _misfit(where, positions, arrows) or _staleness(genes, name, own_basis, where, positions, arrows):
        message = f"obsm[{key!r}] {fault}. This result rests on layers[{genes.vkey!r}] alone, but stream plots do not."
        warnings.warn(message, UnusedArrowsWarning, stacklevel=4)
