"""Running the regime analysis on the cells of an object."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sctwa._anndata.cells import Cells
from sctwa._core.compiling import one_blas_thread
from sctwa._core.names import number_names
from sctwa._regime.analysis import Analysis, Analyst
from sctwa._regime.classifier import Classifier
from sctwa._regime.findings import Finding
from sctwa._regime.genes import GeneReader, Genes
from sctwa._regime.labels import REGIMES

MOST_GROUPS = 10_000


@dataclass(frozen=True)
class Named:
    """An analysis of the object's `rows`, with a name for each finding."""

    analysis: Analysis
    rows: np.ndarray
    names: list[str]
    order: np.ndarray  # of the findings, as they are listed

    @property
    def findings(self) -> list[Finding]:
        return [self.analysis.findings[index] for index in self.order]

    @property
    def probabilities(self) -> np.ndarray:
        return np.array([finding.probabilities for finding in self.findings])

    def per_cell(self, values: np.ndarray, n_obs: int, missing: float) -> np.ndarray:
        column = np.full(n_obs, missing, values.dtype)
        column[self.rows] = values
        return column

    def membership(self, n_obs: int) -> pd.Categorical:
        return pd.Categorical.from_codes(
            self.per_cell(np.argsort(self.order)[self.analysis.group], n_obs, -1), self.names
        )


def _gene_reader(cells: Cells, rows: np.ndarray) -> GeneReader | None:
    if len(cells.genes.fitted) == 0:
        return None
    return lambda sample: Genes(*(np.nan_to_num(m, posinf=0, neginf=0) for m in cells.genes.read(rows[sample])))


def _name_regions(analysis: Analysis) -> tuple[list[str], np.ndarray]:
    """By regime, and the largest first."""
    regimes = np.array([finding.regime for finding in analysis.findings])
    order = np.lexsort((-np.bincount(analysis.group), regimes))
    return number_names([REGIMES[regime] for regime in regimes[order]]), order


def analyse(cells: Cells, labels: pd.Categorical | None, classifier: Classifier, seed: int | None = None) -> Named:
    """Without a seed, findings have no `stability`."""
    kept = cells.chosen & cells.finite
    if labels is not None:
        labels = labels.set_categories(labels[cells.chosen].remove_unused_categories().categories)
        kept &= labels.codes >= 0
        if not kept.any():
            raise ValueError("No usable cell has a label in the groupby column. Pass another, or groupby=None.")
        if len(labels.categories) > MOST_GROUPS:
            raise ValueError(
                f"There are {len(labels.categories)} groups, and the limit is {MOST_GROUPS}. Pass a coarser groupby."
            )
    rows = np.flatnonzero(kept)
    analyst = Analyst(cells.cloud if kept.all() else cells.cloud[rows], classifier, _gene_reader(cells, rows), seed)
    with one_blas_thread():
        if labels is None:
            analysis = analyst.by_region()
            return Named(analysis, rows, *_name_regions(analysis))
        count = len(labels.categories)
        return Named(analyst.by_group(labels.codes[rows], count), rows, list(labels.categories), np.arange(count))
