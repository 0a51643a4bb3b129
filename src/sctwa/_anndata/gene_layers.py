"""Gene-level velocities: reading them, and embedding them with scVelo."""

from contextlib import redirect_stdout
from functools import cached_property
from io import StringIO
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_matrix
from tqdm.auto import tqdm

from sctwa._anndata.bases import dense, finite_rows, in_memory, layer_key
from sctwa._anndata.containers import obs_column

PROBED_CELLS = 512  # an unfitted gene is NaN in every cell
NEIGHBOURS = 30


def read_rows(matrix: Any, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    order = np.argsort(rows)  # files on disk are read in ascending order
    return dense(matrix[rows[order]][:, columns])[np.argsort(order)]


class GeneLayers:
    """The velocity genes that have a fit, with the expression that their velocities are the change of."""

    def __init__(self, adata: AnnData, vkey: str) -> None:
        self._adata, self._vkey = adata, layer_key(adata, vkey)
        self._xkey = next((key for key in ("Ms", "M_s", "spliced") if key in adata.layers), None)

    @cached_property
    def fitted(self) -> np.ndarray:
        """Indices of the genes; none if there are no gene-level velocities, or no expression."""
        adata = self._adata
        if self._vkey is None or (self._xkey is None and adata.X is None):
            return np.empty(0, int)
        probed = np.unique(np.linspace(0, adata.n_obs - 1, PROBED_CELLS).astype(int))
        values = dense(adata.layers[self._vkey][probed])
        fitted = (np.isfinite(values) & (values != 0)).any(axis=0)  # a sparse layer has zeros in place of NaN
        for flag in {f"{self._vkey}_genes", *(["use_for_transition"] * (self._vkey == "velocity_S"))} & set(
            adata.var.columns
        ):
            fitted &= obs_column(adata.var, flag).to_numpy(bool, na_value=False)
        return np.flatnonzero(fitted)

    def read(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Expression and velocity of these cells."""
        expression = self._adata.layers[self._xkey] if self._xkey else self._adata.X
        return read_rows(expression, rows, self.fitted), read_rows(self._adata.layers[self._vkey], rows, self.fitted)

    def _distances(self, rows: np.ndarray, expression: np.ndarray) -> csr_matrix:
        """The object's neighbour graph, unless subsetting has thinned it."""
        import scanpy as sc

        if "distances" in self._adata.obsp:
            stored = csr_matrix(in_memory(self._adata.obsp["distances"]))[rows][:, rows]
            counts = np.diff(stored.indptr)
            if counts.min() >= max(5, 0.9 * counts.max()):
                return stored
        if "X_pca" in self._adata.obsm and finite_rows(components := dense(self._adata.obsm["X_pca"])[rows]).all():
            scratch = AnnData(components)
        else:
            logged = np.log1p(expression) if expression.min() >= 0 else expression
            scratch = AnnData(sc.pp.pca(logged, min(30, min(logged.shape) - 1)))
        sc.pp.neighbors(scratch, min(NEIGHBOURS, len(rows) - 1), use_rep="X")
        return scratch.obsp["distances"]

    def embed(self, positions: np.ndarray) -> np.ndarray:
        """Velocities in this embedding, NaN for cells without one.

        The velocity graph is built anew on a scratch object: a stored one is not subset or reordered with the cells.
        """
        import scvelo as scv

        if len(self.fitted) < 2:
            raise ValueError(
                f"layers[{self._vkey!r}] cannot be embedded: it is all NaN, no velocity genes are marked, or there "
                "is no expression. Recompute it with scv.tl.velocity(adata, mode='deterministic')."
            )
        expression, velocity = self.read(np.arange(len(positions)))
        rows = np.flatnonzero(finite_rows(positions) & finite_rows(expression) & finite_rows(velocity))
        embedded = np.full(positions.shape, np.nan)
        if len(rows) < 5:
            embedded[rows] = 0
            return embedded
        distances = self._distances(rows, expression[rows])
        scratch = AnnData(
            obs=pd.DataFrame(index=rows.astype(str)),
            var=pd.DataFrame(index=self.fitted.astype(str)),
            layers={"Ms": expression[rows], "velocity": velocity[rows]},
            obsm={"X_basis": positions[rows]},
            obsp={"distances": distances},
            uns={
                "neighbors": {"params": {"n_neighbors": int(np.diff(distances.indptr).max()) + 1}},
                "velocity_params": {"mode": self._adata.uns.get(f"{self._vkey}_params", {}).get("mode")},
            },
        )
        # scVelo's own log would speak of keys that only the scratch object gets.
        with tqdm(desc="Embedding velocities", total=2, leave=False) as progress, redirect_stdout(StringIO()):
            scv.tl.velocity_graph(scratch, n_jobs=1, show_progress_bar=False)
            progress.update()
            scv.tl.velocity_embedding(scratch, basis="basis", autoscale=False)
        embedded[rows] = scratch.obsm["velocity_basis"]
        return embedded
