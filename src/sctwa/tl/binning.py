"""Following cells along a covariate of their own, with bins in place of samples."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sctwa._anndata.cells import Cells
from sctwa._anndata.covariates import Covariates
from sctwa._boundary.samples.changes import Change, find_changes
from sctwa._regime.classifier import Classifier
from sctwa._regime.labels import CYCLE
from sctwa.tl.analysing import analyse

BINS, FEWEST_IN_BIN = 40, 60


def in_bins(covariates: Covariates, kept: np.ndarray) -> tuple[pd.Categorical, Covariates]:
    """Cells in bins of equal size along their covariate. Cells with one value stay together."""
    if len(covariates.names) != 1 or covariates.conditions is not None:
        raise ValueError(
            "Without samples, cells can be followed along one numeric covariate only. To compare conditions, or to "
            "use several covariates, name the column of samples: groupby='sample'."
        )
    values = covariates.values[kept, 0]
    if len(levels := np.unique(values)) < 2:
        raise ValueError(
            f"{covariates.names[0]!r} has one value only, so nothing can change along it. Pass another as along=."
        )
    count = np.clip(len(values) // FEWEST_IN_BIN, 2, BINS)
    starts = (
        levels if len(levels) <= count else np.unique(np.quantile(values, np.arange(count) / count, method="lower"))
    )
    codes = np.full(len(kept), -1)
    codes[kept] = np.searchsorted(starts, values, side="right") - 1
    middles = pd.Series(values).groupby(codes[kept]).median().to_numpy()[:, None]
    return pd.Categorical.from_codes(codes, [f"bin {k + 1}" for k in range(len(starts))]), replace(
        covariates, values=middles
    )


def follow_cells(cells: Cells, bins: pd.Categorical, classifier: Classifier) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's probabilities, and each cell's regime.

    A pseudotime cuts a loop into arcs, none of which cycles alone. So unless bins hold whole loops, as days would,
    a bin has the shares of its cells that are in regions of each regime.
    """
    own = analyse(cells, bins, classifier).probabilities
    if np.mean(own.argmax(axis=1) == CYCLE) >= 0.2:
        return own, np.append(own.argmax(axis=1), -1)[bins.codes]
    named = analyse(cells, None, classifier)
    regimes = named.analysis.regimes
    counts = np.zeros(own.shape)
    np.add.at(counts, (bins.codes[named.rows], regimes), 1)
    return counts / counts.sum(axis=1, keepdims=True), named.per_cell(regimes, len(bins), -1)


def changes_of_cycling(values: np.ndarray, probabilities: np.ndarray, rng: np.random.Generator) -> list[Change]:
    """Only where cycling begins or ends. The other side is named by its commonest regime nearby."""
    cycling = probabilities[:, CYCLE] > 0.5
    changes = []
    for change in find_changes(values, np.column_stack([cycling, ~cycling]).astype(float), rng):
        beyond = (values[:, 0] - change.point[0]) * (1 if change.after else -1)
        nearby = np.argsort(np.where(beyond > 0, beyond, np.inf))[: min(5, np.sum(beyond > 0))]
        other = 1 + int(probabilities[nearby, 1:].sum(axis=0).argmax())
        changes.append(replace(change, before=CYCLE if change.after else other, after=other if change.after else CYCLE))
    return changes


def sharpened(change: Change, values: np.ndarray, cycling: np.ndarray) -> Change:
    """The change, moved within its interval to the cut that best parts cycling cells from the others."""
    inside = np.flatnonzero((change.low <= values) & (values <= change.high))
    levels, level = np.unique(values[inside], return_inverse=True)
    if len(levels) < FEWEST_IN_BIN:
        return change
    agreeing = np.cumsum(np.bincount(level, np.where(cycling[inside] == (change.before == CYCLE), 1, -1)))
    best = agreeing[:-1].argmax()
    return replace(change, point=levels[best : best + 2].mean(keepdims=True))
