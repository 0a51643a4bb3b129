"""The smooth field of an object's cells, and the loops among them."""

from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache

import numpy as np

from sctwa._anndata.cells import Cells
from sctwa._core.cloud import Cloud, squared_lengths
from sctwa._core.compiling import one_blas_thread
from sctwa._core.latest import Latest, fingerprint
from sctwa._fit.features import fixed_points, has_faint_linear_flow
from sctwa._fit.field import Part, fit_field
from sctwa._morse.cells.analysis import IslandGraph, aimless_island, analyse_island
from sctwa._morse.cells.terrain import Terrain
from sctwa._regime.classifier import Classifier
from sctwa._regime.labels import FEWEST_CELLS, POINT, UNDETERMINED
from sctwa.tl.analysing import analyse

MOSTLY = 0.8
EYE = 0.4  # of a loop's radius


class Field:
    """The fitted islands, and what has been worked out on them so far."""

    def __init__(self, cloud: Cloud, seed: int) -> None:
        self.parts, self.seed = fit_field(cloud, np.random.default_rng(seed)), seed
        self.terrain = cache(lambda part: Terrain.of(part.island))
        self.fixed_points = cache(lambda part: fixed_points(part.island))
        self._graphs: dict[Hashable, IslandGraph] = {}
        _ = self.terrain(self.parts[0]).ends, self.fixed_points(self.parts[0])  # while the network is still at work

    def graph(self, part: Part, loops: list[np.ndarray], eyes: list[np.ndarray]) -> IslandGraph:
        if (key := (part, fingerprint(*loops), fingerprint(*eyes))) not in self._graphs:
            rng = np.random.default_rng(self.seed)
            self._graphs[key] = analyse_island(part.island, self.terrain(part), loops, eyes, rng)
        return self._graphs[key]


_FIELD: Latest[Field] = Latest()


def _lying_on(part: Part, regions: list[np.ndarray]) -> list[np.ndarray]:
    """The landmarks of the regions that lie mostly on this island."""
    found = (part.landmarks_of(region) for region in regions if 2 * region[part.cells].sum() > region.sum())
    return [landmarks for landmarks in found if len(landmarks)]


def _is_within(positions: np.ndarray, region: np.ndarray, loop: np.ndarray) -> bool:
    inner, outer = (positions[np.flatnonzero(cells)[:: cells.sum() // 2000 + 1]] for cells in (region, loop))
    spreads = [np.median(squared_lengths(own - outer.mean(axis=0))) for own in (inner, outer)]
    return bool(spreads[0] < EYE**2 * spreads[1])


@dataclass(frozen=True)
class Fitted:
    """`cloud` holds the object's `rows`. Each of the `loops` says which of those cells are on it.

    Likewise each of the `eyes`, which is a resting population within a loop.
    """

    n_obs: int
    rows: np.ndarray
    cloud: Cloud
    field: Field
    loops: list[np.ndarray]
    eyes: list[np.ndarray]
    regimes: np.ndarray
    angles: np.ndarray  # round the loops

    @property
    def parts(self) -> list[Part]:
        return self.field.parts

    def flows_on(self, part: Part) -> bool:
        """Whether the island's arrows have more structure than smoothed noise has."""
        return bool(np.mean(self.regimes[part.cells] == UNDETERMINED) < MOSTLY) or has_faint_linear_flow(part.island)

    def graph_of(self, part: Part) -> IslandGraph:
        if not self.flows_on(part):
            return aimless_island(part.island, self.field.terrain(part))
        return self.field.graph(part, _lying_on(part, self.loops), _lying_on(part, self.eyes))

    def per_cell(self, values: np.ndarray) -> np.ndarray:
        if len(self.rows) == self.n_obs:
            return values
        column = np.full((self.n_obs, *values.shape[1:]), np.nan, values.dtype)
        column[self.rows] = values
        return column


def fit_cells(cells: Cells, device: str, seed: int) -> Fitted:
    """A smooth field shows eddies in smoothed noise too, so loops are left to the network, which has learnt those."""
    kept = cells.chosen & cells.finite
    cloud = cells.cloud if kept.all() else cells.cloud[kept]
    if (moving := np.count_nonzero(cloud.velocities.any(axis=1))) < FEWEST_CELLS or not np.ptp(
        cloud.positions, axis=0
    ).any():
        raise ValueError(
            f"A field needs {FEWEST_CELLS} cells that are apart and have nonzero velocities; {moving} have those. "
            f"Check the coordinates and velocities of basis {cells.basis!r}, and mask_obs."
        )
    with one_blas_thread(), ThreadPoolExecutor(1) as beside:
        field = beside.submit(_FIELD.get, (cloud.fingerprint, seed), lambda: Field(cloud, seed))
        analysis = analyse(cells, None, Classifier(None, device)).analysis
    loops = [analysis.group == k for k, finding in enumerate(analysis.findings) if finding.loop is not None]
    resting = (analysis.group == k for k, finding in enumerate(analysis.findings) if finding.regime == POINT)
    eyes = [region for region in resting if any(_is_within(cloud.positions, region, loop) for loop in loops)]
    return Fitted(len(kept), np.flatnonzero(kept), cloud, field.result(), loops, eyes, analysis.regimes, analysis.phase)
