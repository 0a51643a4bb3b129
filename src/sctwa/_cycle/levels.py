"""Expression in one unit, however it was saved: as counts, FPKM, logarithms or scaled values."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from sctwa._counts.normalising import size_weights
from sctwa._counts.source import is_logged, is_whole, with_entries

CYCLING_SAY = 0.1  # of a cycling gene in a cell's size: it then counts only in a panel that has few others
FAINTEST = 0.05  # the quantile of the nonzero values that stands for one count
ALREADY_LOGGED = 0.01  # scales centred values so far down that a logarithm of 1 + x leaves them as they are
LOG_BASES = np.array([np.e, 2, 10], np.float32)


def sizes_apart_from(layer: csr_array, cycling: np.ndarray) -> np.ndarray:
    """`layer @ weights` is each cell's size. It is 1 on average, and does not follow these genes round the cycle."""
    weights = size_weights(layer)
    weights[cycling] *= CYCLING_SAY
    return weights / ((layer @ weights).mean() or 1)


def _unlogged(layer: csr_array, base: float) -> csr_array:
    return with_entries(layer, np.expm1(layer.data * np.log(base, dtype=np.float32))) if base else layer


@dataclass(frozen=True)
class Levels:
    """`read` gives the values of rows of cells as they were saved."""

    read: Callable[[np.ndarray], csr_array]
    base: float  # of the logarithm, or 0
    floors: np.ndarray | None  # each gene's least value, if the genes were centred
    weights: np.ndarray
    unit: float = 1.0

    @classmethod
    def of(cls, read: Callable[[np.ndarray], csr_array], sample: np.ndarray, markers: np.ndarray) -> "Levels":
        if (layer := read(sample)).data.min(initial=0) < 0:
            return cls(read, 0, layer.min(axis=0).toarray().ravel(), np.zeros(0))
        base = 0.0
        if layer.nnz and is_logged(few := layer[:64]):
            base = next((own for own in LOG_BASES if is_whole(_unlogged(few, own))), LOG_BASES[0])
        levels = cls(read, base, None, sizes_apart_from(_unlogged(layer, base), markers))
        values = levels._normalised(layer).data
        return replace(levels, unit=float(np.quantile(values[values > 0], FAINTEST)) if values.any() else 1)

    def _normalised(self, layer: csr_array) -> csr_array:
        if self.floors is not None:
            return csr_array(np.maximum(layer.toarray() - self.floors, 0) * np.float32(ALREADY_LOGGED))
        layer = _unlogged(layer, self.base)
        sizes = layer @ self.weights * np.float32(self.unit) + np.float32(1e-20)
        return with_entries(layer, layer.data / np.repeat(sizes, np.diff(layer.indptr)))

    def __call__(self, rows: np.ndarray) -> csr_array:
        """For cells of one size."""
        return self._normalised(self.read(rows))
