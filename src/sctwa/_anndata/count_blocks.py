"""Going through two layers of counts in blocks of cells, whether they are in memory, on disk or on dask."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from joblib import Parallel, delayed
from scipy.sparse import csr_array, issparse
from tqdm.auto import tqdm

from sctwa._anndata.bases import in_memory
from sctwa._counts.source import Counts

BLOCK = 4096  # cells; enough to outweigh the sums that each block returns
DENSE_BLOCK = 2**25  # values of a dense layer at a time
WAVE = 16  # blocks that dask is given at a time, which bounds the memory that their results take


class NotCountsError(ValueError):
    """A layer that is named as counts holds something else."""


def _as_counts(names: tuple[str, ...], *layers: Any) -> Counts:
    layers = tuple(layer if issparse(layer) else np.asarray(layer, np.float32) for layer in map(in_memory, layers))
    spliced, unspliced, *ambiguous = parts = [csr_array(layer, dtype=np.float32) for layer in layers]
    for name, part in zip(names, parts, strict=True):
        if not 0 <= part.data.min(initial=0) <= part.data.max(initial=0) < np.inf:
            raise NotCountsError(
                f"layers[{name!r}] has negative, missing or infinite values, so it does not hold raw counts. Put the "
                "raw counts there; after concatenating objects with different genes, fill the gaps with zeros."
            )
    return Counts(sum(ambiguous, spliced), unspliced)


def _run(work: Callable[..., Any], names: tuple[str, ...], per_cell: dict[str, np.ndarray], *layers: Any) -> Any:
    return work(_as_counts(names, *layers), **per_cell)


@dataclass(frozen=True)
class CountBlocks:
    """Of the spliced and the unspliced layer, and of any other whose counts are taken as spliced."""

    names: tuple[str, ...]
    layers: tuple[Any, ...]

    def __len__(self) -> int:
        return self.layers[0].shape[0]

    def rows(self, rows: np.ndarray) -> Counts:
        """The counts of these distinct cells, in their order."""
        order = np.argsort(rows)  # files on disk are read in ascending order
        return _as_counts(self.names, *(layer[rows[order]] for layer in self.layers))[np.argsort(order)]

    def map(self, work: Callable[..., Any], title: str, per_cell: Mapping[str, np.ndarray]) -> Iterator[Any]:
        is_sparse = all(hasattr(getattr(layer, "_meta", layer), "format") for layer in self.layers)
        size = BLOCK if is_sparse else min(BLOCK, DENSE_BLOCK // self.layers[0].shape[1] + 1)
        spans = [slice(start, start + size) for start in range(0, len(self), size)]
        jobs = [(span, {name: values[span] for name, values in per_cell.items()}) for span in spans]
        results = (self._on_dask if any(hasattr(layer, "dask") for layer in self.layers) else self._here)(work, jobs)
        return iter(tqdm(results, title, len(spans), delay=3, leave=False))

    def _here(self, work: Callable[..., Any], jobs: list[tuple[slice, dict[str, np.ndarray]]]) -> Iterator[Any]:
        def run(span: slice, per_cell: dict[str, np.ndarray]) -> Any:
            return _run(work, self.names, per_cell, *(layer[span] for layer in self.layers))

        threads = min(len(jobs), numba.get_num_threads())
        with Parallel(threads, require="sharedmem") as pool:
            for start in range(0, len(jobs), threads):
                yield from pool(delayed(run)(*job) for job in jobs[start : start + threads])

    def _on_dask(self, work: Callable[..., Any], jobs: list[tuple[slice, dict[str, np.ndarray]]]) -> Iterator[Any]:
        import dask

        for start in range(0, len(jobs), WAVE):
            yield from dask.compute(
                *(
                    dask.delayed(_run)(work, self.names, per_cell, *(layer[span] for layer in self.layers))
                    for span, per_cell in jobs[start : start + WAVE]
                )
            )
