"""Finding an embedding and its velocities among the `obsm` keys."""

import numpy as np
from anndata import AnnData
from scipy.sparse import issparse


def dense(matrix: object) -> np.ndarray:
    return np.ascontiguousarray(matrix.toarray() if issparse(matrix) else matrix, float)  # type: ignore[attr-defined]


def finite_rows(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.isfinite(values @ np.ones(values.shape[1]))


def position_key(adata: AnnData, basis: str) -> str | None:
    return next((key for key in (f"X_{basis}", basis) if key in adata.obsm), None)


def bases_with_velocities(adata: AnnData, vkey: str) -> list[str]:
    names = (key.removeprefix(f"{vkey}_") for key in adata.obsm if key.startswith(f"{vkey}_"))
    return [name for name in names if position_key(adata, name)]


def choose_basis(adata: AnnData, basis: str | None, vkey: str) -> str:
    """A basis that has velocities, or that gene-level velocities can be embedded in."""
    ready = bases_with_velocities(adata, vkey)
    embeddings = [key.removeprefix("X_") for key in adata.obsm if key.startswith("X_")]
    if basis is not None:
        basis = basis.removeprefix("X_")
        if position_key(adata, basis) is None:
            raise ValueError(f"There is no obsm['X_{basis}']. Pass one of {ready or embeddings} as basis=.")
        if basis in ready or vkey in adata.layers:
            return basis
        if ready:
            raise ValueError(
                f"Basis {basis!r} has no velocities. Pass one of {ready} as basis=, "
                f"or add them with scv.tl.velocity_embedding(adata, basis={basis!r})."
            )
    elif candidates := ready or (embeddings if vkey in adata.layers else []):
        if "umap" in candidates:
            return "umap"
        if len(candidates) > 1:
            raise ValueError(f"The bases {candidates} all have velocities. Choose one, as in basis={candidates[0]!r}.")
        return candidates[0]
    elif vkey in adata.layers or any(key.startswith(f"{vkey}_") for key in adata.obsm):
        raise ValueError(
            f"There are velocities {vkey!r}, but no embedding to go with them: obsm has {list(adata.obsm)}. "
            "Compute one with sc.tl.umap(adata)."
        )
    raise ValueError(
        f"No velocities: there is neither layers[{vkey!r}] nor obsm['{vkey}_{basis or '<basis>'}']. Compute them with "
        "scv.tl.velocity(adata, mode='deterministic'), or pass the name of those you have as vkey=."
    )


def coordinates(adata: AnnData, key: str) -> np.ndarray:
    try:
        values = dense(adata.obsm[key])
    except (TypeError, ValueError) as error:
        raise ValueError(f"obsm[{key!r}] is not numeric. Store coordinates there, or pass another basis=.") from error
    if values.ndim != 2 or values.shape[1] < 2:
        raise ValueError(f"obsm[{key!r}] has shape {values.shape}. Pass a basis= with two or more dimensions.")
    return values


def chosen_axes(dimensions: int, components: tuple[int, int] | None) -> list[int]:
    """Counted from 0, of `components` that count from 1."""
    chosen = [0, 1] if components is None else [number - 1 for number in components]
    if len(set(chosen)) != 2 or not all(0 <= axis < dimensions for axis in chosen):
        raise ValueError(f"A plane needs two different components from 1 to {dimensions}, not {components}.")
    return chosen
