"""The period of the cycle, and the speed at which each group of cells goes round it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sctwa._cells.cycle import Phases
from sctwa._core.cloud import Cloud, split_by
from sctwa._counts.source import Counts
from sctwa._cycle.levels import sizes_apart_from
from sctwa._cycle.speed import SURE, Lags, Speed, Wave, rates_of
from sctwa._cycle.start import FEWEST_CYCLING

MOST_CELLS = 3000  # of a group; the genes' half-lives then limit the period, and not the counts
MOST_GENES = 400
INWARDS = 0.15  # of the angular speed; a real loop's arrows point inwards by nearly so much
UNKNOWN = Speed(np.nan, np.inf)


@dataclass(frozen=True)
class Timing:
    """Waves are fitted within each group and then averaged, so that batch effects add none."""

    phases: Phases
    groups: np.ndarray  # of each cell, or −1
    count: int
    counts: Callable[[np.ndarray], Counts] | None  # of rows of cells
    cloud: Cloud | None

    @cached_property
    def rows(self) -> list[np.ndarray]:
        """Cycling cells of each group."""
        order = self.phases.order[self.phases.cycling[self.phases.order] & (self.groups[self.phases.order] >= 0)]
        return [rows[:MOST_CELLS] for rows in split_by(self.groups[order], order, self.count)]

    @property
    def genes(self) -> np.ndarray:
        """The likeliest to oscillate. Their unspliced counts then say which do."""
        return self.phases.cycle.ranked[:MOST_GENES] if self.phases.cycle else np.zeros(0, int)

    def _waves(self, fit: Callable[[np.ndarray], list[Wave]]) -> list[list[Wave] | None]:
        """For each group that has enough cells, and then for all."""
        own = [fit(rows) if len(rows) >= FEWEST_CYCLING else None for rows in self.rows]
        if not any(own):
            return [*own, fit(rows) if len(rows := np.concatenate(self.rows)) >= FEWEST_CYCLING else None]
        sizes = np.array([len(rows) for rows, waves in zip(self.rows, own, strict=True) if waves])
        return [*own, [Wave.mean(waves, sizes) for waves in zip(*filter(None, own), strict=True)]]

    @cached_property
    def lags(self) -> list[Lags | None]:
        """Of each group, and then of all."""
        if (read := self.counts) is None or not len(self.genes):
            return [None] * (self.count + 1)

        def fit(rows: np.ndarray) -> list[Wave]:
            phases, genes, clear = self.phases.phases[rows], self.genes, self.phases.oscillating
            return [Wave.of(one[:, genes].toarray(), phases, one @ sizes_apart_from(one, clear)) for one in read(rows)]

        return [Lags(*waves) if waves else None for waves in self._waves(fit)]

    @cached_property
    def flows(self) -> list[list[Wave] | None]:
        """The waves of positions and of velocities, of each group and then of all."""
        if (cloud := self.cloud) is None:
            return [None] * (self.count + 1)
        # A phase that was read from the velocities themselves would make slow cells seem faster.
        phases = self.phases.phases if self.phases.by_expression is None else self.phases.by_expression
        parts = cloud.positions, cloud.velocities
        return self._waves(lambda rows: [Wave.of(part[rows].astype(float), phases[rows]) for part in parts])

    @property
    def angular_speed(self) -> Speed:
        """Of the velocities of all cycling cells."""
        return rates_of(*self.flows[-1])[0] if self.flows[-1] else UNKNOWN

    def speeds_of_counts(self) -> list[Speed]:
        """Of each group, as a multiple of that of all. All are unknown unless unspliced counts lead."""
        *own, pooled = self.lags
        return [pooled.speed_of(one) if one and pooled and pooled.lead.direction > 0 else UNKNOWN for one in own]

    def speeds_of_velocities(self) -> list[Speed]:
        """Likewise."""
        pooled = self.angular_speed
        own = [rates_of(*waves)[0] if waves and pooled.direction > 0 else UNKNOWN for waves in self.flows[:-1]]
        return [
            Speed(one.value / pooled.value, one.error / abs(pooled.value)) if one.error < np.inf else one for one in own
        ]

    def spiral_inwards(self) -> np.ndarray:
        """Whether each group does, beside all cells. The rim of a resting population may, where others have a loop."""
        *own, pooled = (rates_of(*waves) if waves else None for waves in self.flows)
        least = pooled[1].value - INWARDS * abs(pooled[0].value) if pooled else -np.inf
        return np.array([bool(one and one[1].value + SURE * one[1].error < least) for one in own])

    def amplitudes(self) -> np.ndarray:
        """Of each group's way round, as a multiple of that of all."""
        *own, pooled = (
            [one and one.spliced for one in self.lags] if self.lags[-1] else [one and one[0] for one in self.flows]
        )
        return np.array([pooled.share_in(one) if pooled and one else np.nan for one in own])
