"""Where among some cells a landscape has attractors."""

import numpy as np

from sctwa._fields.cloud import squared_lengths
from sctwa._fields.fitted.field import Part
from sctwa._landscape.cells.population import LoopSite, PointSite
from sctwa._regime.labels import FEWEST_CELLS, TRANSIENT
from sctwa.tl.fitting import Fitted

LOPSIDED = 1.3  # standard deviations between a point and the mean of its cells


def _gathered(offsets: np.ndarray, resting: np.ndarray) -> np.ndarray:
    """The `resting` cells, or else the nearest fifth, if they lie round the point and not to one side of it."""
    nearest = np.argsort(squared_lengths(offsets))[: max(FEWEST_CELLS, len(offsets) // 5)]
    for chosen in (np.flatnonzero(resting), nearest):
        if len(chosen) >= FEWEST_CELLS:
            mean = offsets[chosen].mean(axis=0)
            if mean @ np.linalg.pinv(np.cov(offsets[chosen].T)) @ mean < LOPSIDED**2:
                return chosen
    return nearest[:0]


def _point_sites(fitted: Fitted, part: Part) -> list[PointSite]:
    """The attractors of the Morse graph at which the field has a stable zero, and does not just run off the data."""
    island, looping = part.island, np.isfinite(fitted.angles[part.cells])
    stable = [point for point in fitted.field.fixed_points(part) if point.kind.startswith("stable")]
    if not stable or np.sum(~looping) < FEWEST_CELLS:
        return []
    graph = fitted.graph_of(part)
    fates = graph.fates[graph.terrain.nearest(graph.terrain.states_of(part.places(fitted.cloud.positions)))]
    moving, sites = np.any(fitted.cloud.velocities != 0, axis=1), []
    for column, attractor in enumerate(graph.descriptions[-fates.shape[1] :]):
        middle = (attractor.centre - island.origin) @ island.matrix
        point = min(stable, key=lambda one: np.linalg.norm(one.place - middle))
        basin = part.cells[(fates[:, column] > 0.5) & ~looping]
        basin = basin[moving[basin]]
        is_there = np.linalg.norm(point.place - middle) < island.at(middle[None]).mean(island.radii)[0]
        if attractor.shape != "cycle" and is_there and len(basin) >= FEWEST_CELLS:
            centre, jacobian = point.place @ island.inverse @ island.axes, island.unstretched(point.jacobian)
            offsets = (fitted.cloud.positions @ island.axes)[basin] - island.origin @ island.axes - centre
            if len(resting := basin[_gathered(offsets, fitted.regimes[basin] != TRANSIENT)]):
                sites.append(PointSite(island.origin, island.axes, resting, len(resting), centre, jacobian))
    return sites


def find_sites(fitted: Fitted) -> list[LoopSite | PointSite]:
    """Loops first, and the largest first. Each weighs as many cells as are there."""
    sites: list[LoopSite | PointSite] = []
    for cells in map(np.flatnonzero, fitted.loops):
        island = max(fitted.parts, key=lambda part: np.isin(cells[:500], part.cells).sum()).island
        sites.append(LoopSite(island.origin, island.axes, cells, len(cells), fitted.angles[cells]))
    sites += [site for part in fitted.parts if fitted.flows_on(part) for site in _point_sites(fitted, part)]
    return sorted(sites, key=lambda site: (isinstance(site, PointSite), -site.weight))
