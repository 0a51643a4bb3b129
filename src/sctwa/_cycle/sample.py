"""The cells that a cycle is fitted to, and their expression as the fit sees it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array, vstack

from sctwa._counts.normalising import batch_factors
from sctwa._counts.source import row_of_entries, with_entries
from sctwa._cycle.levels import Levels
from sctwa._fit.angles import SECTORS, sectors_of

BLOCK = 2000  # cells


def in_blocks(rows: np.ndarray) -> list[np.ndarray]:
    """If the rows are sorted, a file on disk is read only once."""
    return np.array_split(rows, len(rows) // BLOCK + 1)


@dataclass(frozen=True)
class Scorer:
    """From the levels of all genes to standardised logarithms of some, without batch effects."""

    genes: np.ndarray
    factors: np.ndarray  # (batches, genes)
    means: np.ndarray | float = 0
    spreads: np.ndarray | float = 1

    def __call__(self, levels: csr_array, batches: np.ndarray) -> np.ndarray:
        own = levels[:, self.genes]
        factors = self.factors[batches[row_of_entries(own)], own.indices] if len(self.factors) > 1 else 1
        logs = with_entries(own, np.log1p(own.data / factors)).toarray()
        return np.divide(np.subtract(logs, self.means, out=logs), self.spreads, out=logs)


@dataclass(frozen=True)
class Sample:
    """The first rows are seeds: cells that are thought to cycle."""

    rows: np.ndarray
    n_seeds: int
    levels: csr_array
    batches: np.ndarray
    n_batches: int

    @classmethod
    def of(cls, levels: Levels, seeds: np.ndarray, others: np.ndarray, batches: np.ndarray) -> "Sample":
        rows = np.append(seeds, others[~np.isin(others, seeds)])
        values = vstack(list(map(levels, in_blocks(np.sort(rows)))), "csr")[np.argsort(np.argsort(rows))]
        return cls(rows, len(seeds), values, batches[rows], batches.max() + 1)

    @property
    def seeds(self) -> np.ndarray:
        return np.arange(len(self.rows)) < self.n_seeds

    def scored(
        self, genes: np.ndarray, standard: np.ndarray, factors: np.ndarray, *, only: bool = False
    ) -> tuple[Scorer, np.ndarray]:
        """Standardised among the `standard` cells. The scores are of all cells, or `only` of the seeds."""
        count = self.n_seeds if only else len(self.rows)
        logs = (scorer := Scorer(genes, factors))(self.levels[:count], self.batches)
        means, spreads = (own := logs[standard[:count]]).mean(axis=0), own.std(axis=0)
        scorer = replace(scorer, means=means, spreads=spreads + np.float32(1e-3) * (spreads.mean() or 1))
        return scorer, (logs - means) / scorer.spreads

    def batch_factors(self, genes: np.ndarray, angles: np.ndarray) -> np.ndarray:
        """Batches are compared at like `angles` of their seeds, so that they may differ in where their cells are."""
        factors, clusters = np.ones((self.n_batches, len(genes)), np.float32), np.full(len(self.rows), SECTORS)
        if self.n_batches > 1:
            clusters[: self.n_seeds] = sectors_of(angles)
            found = batch_factors(self.levels[:, genes], np.ones(len(self.rows)), self.batches, clusters)
            factors[: len(found)] = found
        return factors
