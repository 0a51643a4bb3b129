"""States and velocities of all cells, in three passes over their counts.

A sample of the cells fixes the components, and serves as anchors. Every cell adds its counts to the nearest anchor, and
velocities are fitted to the sums round each anchor. So no graph joins all cells.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sctwa._core.cloud import GOLDEN, Cloud
from sctwa._core.neighbours import averaging, nearest, several_nearest
from sctwa._counts.census import Census
from sctwa._counts.components import Components
from sctwa._counts.normalising import Normaliser, seen_genes
from sctwa._counts.source import Counts, Source, sums_by
from sctwa._counts.splicing import state_velocities

MOST_ANCHORS = 3000  # a loop of 2% of the cells still has 60
POOLED = 15  # cells whose counts are averaged; twice as many lose the small pancreas's cycle in one draw of five
CLUSTERS = (1, 8, 20, 50)  # within which batches are compared, round by round; fine ones would at first be batches


@dataclass(frozen=True)
class Anchors:
    """Without `components`, cells come with their places."""

    normaliser: Normaliser
    components: Components | None
    places: np.ndarray

    @classmethod
    def of(cls, sample: Counts, normaliser: Normaliser, batches: np.ndarray, given: np.ndarray | None) -> "Anchors":
        if given is not None:
            return cls(normaliser, None, given)
        counts, sizes = normaliser(sample, batches)
        components = Components.fit(counts.spliced, sizes[0])
        return cls(normaliser, components, components(counts.spliced, sizes[0]))

    def clusters(self, count: int) -> np.ndarray:
        seeds = (np.arange(min(count, len(self.places) // POOLED + 1)) * GOLDEN % 1 * len(self.places)).astype(int)
        return nearest(self.places[seeds], self.places)

    def pooling(self, places: np.ndarray) -> csr_array:
        return averaging(several_nearest(self.places, places, min(POOLED, len(self.places))), len(self.places))

    def collect(
        self,
        counts: Counts,
        usable: np.ndarray,
        distinct: np.ndarray,
        batches: np.ndarray,
        given: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """The state and the anchor of each usable cell; and each anchor's sums of counts, sizes, places and cells."""
        counts, sizes = self.normaliser(counts if usable.all() else counts[np.flatnonzero(usable)], batches[usable])
        places = self.components(counts.spliced, sizes[0]) if self.components else given[usable]  # type: ignore[index]
        adding = sums_by(homes := nearest(self.places, places), len(self.places), distinct[usable])
        others = np.column_stack([*sizes, np.ones(len(homes), np.float32), places])
        return (
            self.pooling(places) @ self.places,
            homes,
            [*((adding @ layer).toarray() for layer in counts), adding @ others],
        )


def _anchors(
    sample: Counts, normaliser: Normaliser, batches: np.ndarray, n_batches: int, given: np.ndarray | None
) -> Anchors:
    if n_batches == 1:
        return Anchors.of(sample, normaliser, batches, given)
    anchors = Anchors(normaliser, None, np.zeros((len(sample), 1)) if given is None else given)
    for count in CLUSTERS:
        normaliser = normaliser.with_batches(sample, batches, anchors.clusters(count), n_batches)
        anchors = Anchors.of(sample, normaliser, batches, given)
    return anchors


def fit_counts(
    source: Source, census: Census, rows: np.ndarray, sample: Counts, batches: np.ndarray, given: np.ndarray | None
) -> Cloud:
    """NaN for cells that are not usable. `sample` has the counts of the `rows`, and `given` is an integrated space."""
    anchors = _anchors(
        sample, Normaliser.fit(sample), batches[rows], batches.max() + 1, None if given is None else given[rows]
    )
    distinct, usable = np.zeros(len(source), bool), np.flatnonzero(census.usable)
    distinct[census.distinct] = True
    per_cell = {"usable": census.usable, "distinct": distinct, "batches": batches} | (
        {} if given is None else {"given": given}
    )
    cells, homes = np.full((2, len(source), anchors.places.shape[1]), np.nan, np.float32), []
    sums: list = [0, 0, 0]
    done = 0
    for states, own, parts in source.map(anchors.collect, "Summing counts", per_cell):
        cells[0, usable[done : done + len(own)]], done = states, done + len(own)
        homes.append(own)
        for k, part in enumerate(parts):
            sums[k] += part

    pooling = anchors.pooling(anchors.places)
    spliced, unspliced, others = (pooling @ part for part in sums)
    others += 1e-9
    states = others[:, 3:] / others[:, 2:3]
    informative = np.isin(anchors.normaliser.genes, seen_genes(sample.unspliced))
    velocities = state_velocities(states, spliced / others[:, :1], unspliced / others[:, 1:2], informative)
    cells[1, usable] = velocities[np.concatenate(homes)]
    return Cloud(*cells)
