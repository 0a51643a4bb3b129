"""The one phase of a population: from its genes where they show a cycle, and otherwise from the routes of its loops."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from sctwa._cells.model import Model
from sctwa._cells.verdicts import of_regions
from sctwa._core.cloud import GOLDEN, Cloud, canonical_sample, split_by
from sctwa._core.compiling import one_blas_thread
from sctwa._cycle.fit import Cycle
from sctwa._cycle.markers import STAGES
from sctwa._cycle.ring import agreement, evened, go_together
from sctwa._cycle.start import SEARCHED, Loop
from sctwa._fit.harmonics import TURN

G0, UNNAMED = "G0", "cycling"
ROUTES_SAY = 4  # times the genes, in the phase of a loop that was fitted to velocities and no counts
MOST_ORDERED = 20 * SEARCHED  # cells, among which those of a small loop are sought


@dataclass(frozen=True)
class Genes:
    """`read` gives the saved expression of rows of the cells that are analysed."""

    read: Callable[[np.ndarray], csr_array]
    peaks: np.ndarray  # by `marker_peaks`
    batches: np.ndarray  # of each cell
    have_velocities: bool  # and no counts. A route then knows more than expression does


def retimed(route_phases: np.ndarray, phases: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """From the phases of a route to those that its cells were given, by matching their ranks."""
    if np.allclose(route_phases, phases):
        return lambda values: values
    ranks, own = evened(route_phases) + np.angle(agreement(route_phases, phases)), evened(phases)
    matched = np.interp(ranks, own, np.exp(1j * phases), period=TURN)
    return lambda values: np.angle(np.interp(values, route_phases, matched, period=TURN)) % TURN


@dataclass(frozen=True)
class Phases:
    """Arrays have a row for each cell that is analysed."""

    on_loops: np.ndarray  # the phase of each cell whose regime is `cycle`, or NaN
    phases: np.ndarray  # NaN in G0
    errors: np.ndarray
    order: np.ndarray  # of some cells, of which every leading part is a fair sample
    cycle: Cycle | None = None
    route_period: float = 0.0  # of the largest loop, if the phases are its route's
    by_expression: np.ndarray | None = None  # the phases before velocities had a say

    @classmethod
    def of_expression(cls, genes: Genes) -> "Phases":
        unknown = np.full(len(genes.batches), np.nan)
        order = np.argsort(np.arange(len(unknown)) * GOLDEN % 1)
        return cls(unknown, unknown, unknown, order)._refined(genes, None, [])

    @classmethod
    def of_model(cls, genes: Genes | None, cloud: Cloud, model: Model, *, loops_only: bool) -> "Phases":
        """With `loops_only`, only `on_loops` is of use."""
        verdicts, cells = of_regions(model), np.arange(len(cloud))
        routes, parts = verdicts.phases(cloud), split_by(verdicts.group, cells)
        found = [(own, one.route.period) for own, one in zip(parts, verdicts.findings, strict=False) if one.route]
        found.sort(key=lambda loop: -len(loop[0]))
        if loops_only and not (found and genes):
            return cls(routes, routes, routes, cells)
        order = canonical_sample(cloud, MOST_ORDERED, cells)
        phases = cls(
            routes, routes, routes if loops_only else verdicts.phase_errors(cloud), order if len(order) else cells
        )
        loop = None
        if found:
            (largest, period), angles = found[0], np.full(len(cloud), np.nan)
            angles[largest], stopped = routes[largest], [island.field.is_resting for island in model.islands]
            loop = Loop(cloud, angles, np.isnan(routes), model.per_cell(stopped, False))
            phases = replace(phases, route_period=period)
        return phases._refined(genes, loop, [own for own, _ in found], loops_only=loops_only) if genes else phases

    def _refined(
        self, genes: Genes, loop: Loop | None, loops: list[np.ndarray], *, loops_only: bool = False
    ) -> "Phases":
        """A loop of other genes, or one that runs against the markers, keeps the phases of its route."""
        with one_blas_thread():
            if (cycle := Cycle.fit(genes.read, self.order, genes.peaks, genes.batches, loop)) is None:
                return self
        (placed, errors), cycling = np.full((2, len(self.phases)), np.nan), np.zeros(len(self.phases), bool)
        rows = np.flatnonzero(np.isfinite(self.on_loops) | (not loops_only))
        placed[rows], errors[rows], cycling[rows] = cycle.place(rows)
        on_loops, plain = self.on_loops.copy(), placed.copy() if genes.have_velocities else None
        for cells in loops:
            if go_together(on_loops[own := cells[cycling[cells]]], placed[own]):
                if genes.have_velocities:
                    by_genes, by_route = np.exp(1j * placed), np.exp(1j * on_loops)
                    turn = np.exp(1j * np.angle(np.vdot(by_route[own], by_genes[own])))
                    placed[cells] = np.angle(by_genes[cells] + ROUTES_SAY * turn * by_route[cells]) % TURN
                on_loops[cells] = placed[cells]
            elif cycle.starts is None:
                placed[cells], errors[cells], cycling[cells] = on_loops[cells], self.errors[cells], True
        phases, errors = np.where(cycling, [placed, errors], np.nan)
        return Phases(on_loops, phases, errors, self.order, cycle, by_expression=plain)

    @property
    def cycling(self) -> np.ndarray:
        return np.isfinite(self.phases)

    @property
    def starts(self) -> np.ndarray | None:
        """Of the stages, if markers name them."""
        return None if self.cycle is None else self.cycle.starts

    @property
    def oscillating(self) -> np.ndarray:
        """Genes, the clearest first."""
        return self.cycle.ranked[: self.cycle.n_clear] if self.cycle else np.zeros(0, int)

    @property
    def names(self) -> list[str]:
        """Of the `stages`."""
        return [G0, UNNAMED] if self.starts is None and self.cycling.any() else [G0, *STAGES]

    def stage_at(self, phases: np.ndarray) -> np.ndarray:
        starts = np.zeros(1) if self.starts is None else self.starts
        return np.where(np.isfinite(phases), np.searchsorted(starts, phases, "right"), 0)
