"""The options that every tool shares, resolved into arrays."""

from dataclasses import dataclass

import numpy as np

from sctwa._anndata.arrows import read_arrows
from sctwa._anndata.bases import choose_basis, coordinates, finite_rows, idle_axes, position_key
from sctwa._anndata.containers import Container, Mask
from sctwa._anndata.gene_layers import GeneLayers
from sctwa._core.cloud import Cloud

MOST_DIMENSIONS = 200


@dataclass(frozen=True)
class Cells:
    """`cloud` has a row for every cell of the object, usable or not."""

    basis: str
    cloud: Cloud
    chosen: np.ndarray  # by `mask_obs`
    finite: np.ndarray
    genes: GeneLayers
    arrow_key: str | None  # None if the velocities were embedded or corrected here
    idle: np.ndarray  # for each axis
    position_key: str

    @property
    def sources(self) -> list[str]:
        """The keys of `obsm` that a result stands on."""
        return [self.position_key, *([self.arrow_key] if self.arrow_key else [])]


def read_cells(container: Container, basis: str | None, vkey: str, mask_obs: Mask) -> Cells:
    adata = container.adata
    basis = choose_basis(adata, basis, vkey)
    chosen = container.mask(mask_obs)
    if not chosen.any():
        raise ValueError("There are no cells to analyse. Check that the object has some, and that mask_obs keeps some.")
    where = position_key(adata, basis) or basis
    positions, genes = coordinates(adata, where), GeneLayers(adata, vkey)
    if positions.shape[1] > MOST_DIMENSIONS:
        raise ValueError(
            f"obsm[{where!r}] has {positions.shape[1]} dimensions, and the limit is {MOST_DIMENSIONS}. "
            "Reduce it with sc.pp.pca(adata), and pass basis='pca'."
        )
    placed = finite_rows(positions)
    if not placed[chosen].any():
        raise ValueError(
            f"obsm[{where!r}] has a NaN for every cell. Compute the embedding again, or pass another basis=."
        )
    velocities, arrows = read_arrows(adata, genes, basis, vkey, where, positions)
    finite = placed & finite_rows(velocities)
    if not finite[chosen].any():
        raise ValueError(
            f"The velocities in basis {basis!r} have a NaN for every cell that is chosen. "
            f"Recompute the velocities with scv.tl.velocity_embedding(adata, basis={basis!r})."
        )
    if (idle := idle_axes(basis, positions)).any() and not idle.all():
        positions, velocities = np.where(idle, positions[placed.argmax()], positions), np.where(idle, 0, velocities)
    return Cells(basis, Cloud(positions, velocities), chosen, finite, genes, arrows, idle, where)
