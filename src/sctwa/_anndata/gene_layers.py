"""Reading gene-level velocities."""

from functools import cached_property
from typing import Any

import numpy as np
from anndata import AnnData

from sctwa._anndata.bases import dense, layer_key
from sctwa._anndata.containers import obs_column

PROBED_CELLS = 512  # an unfitted gene is NaN in every cell


def read_rows(matrix: Any, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    order = np.argsort(rows)  # files on disk are read in ascending order
    return dense(matrix[rows[order]][:, columns])[np.argsort(order)]


class GeneLayers:
    """The velocity genes that have a fit, with the expression that their velocities are the change of."""

    def __init__(self, adata: AnnData, vkey: str) -> None:
        self.adata, self.vkey = adata, layer_key(adata, vkey)
        self._xkey = next((key for key in ("Ms", "M_s", "spliced") if key in adata.layers), None)

    @cached_property
    def fitted(self) -> np.ndarray:
        """Indices of the genes; none if there are no gene-level velocities, or no expression."""
        adata = self.adata
        if self.vkey is None or (self._xkey is None and adata.X is None):
            return np.empty(0, int)
        probed = np.unique(np.linspace(0, adata.n_obs - 1, PROBED_CELLS).astype(int))
        values = dense(adata.layers[self.vkey][probed])
        fitted = (np.isfinite(values) & (values != 0)).any(axis=0)  # a sparse layer has zeros in place of NaN
        for flag in (f"{self.vkey}_genes", "use_for_transition" if self.vkey == "velocity_S" else ""):
            if flag in adata.var.columns:
                fitted &= obs_column(adata.var, flag).to_numpy(bool, na_value=False)
        return np.flatnonzero(fitted)

    def read(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Expression and velocity of these cells."""
        expression = self.adata.layers[self._xkey] if self._xkey else self.adata.X
        return read_rows(expression, rows, self.fitted), read_rows(self.adata.layers[self.vkey], rows, self.fitted)
