"""Where among some cells a landscape has attractors."""

import numpy as np

from sctwa._fields.fitted.features import fixed_points
from sctwa._fields.fitted.field import Part
from sctwa._landscape.cells.population import LoopSite, PointSite
from sctwa._morse.cells.analysis import analyse_island
from sctwa._regime.labels import FEWEST_CELLS, TRANSIENT
from sctwa.tl.fitting import Fitted


def _point_sites(fitted: Fitted, part: Part, rng: np.random.Generator) -> list[PointSite]:
    """The attractors of the Morse graph at which the field has a stable zero, and does not just run off the data."""
    island, looping = part.island, np.isfinite(fitted.angles[part.cells])
    stable = [point for point in fixed_points(island) if point.kind.startswith("stable")]
    if not stable or np.sum(~looping) < FEWEST_CELLS:
        return []
    graph = analyse_island(island, fitted.loops_on(part), rng)
    fates = graph.fates[graph.terrain.nearest(graph.terrain.states_of(part.places(fitted.cloud.positions)))]
    moving, sites = np.any(fitted.cloud.velocities != 0, axis=1), []
    for column, attractor in enumerate(graph.descriptions[-fates.shape[1] :]):
        middle = (attractor.centre - island.origin) @ island.matrix
        point = min(stable, key=lambda one: np.linalg.norm(one.place - middle))
        basin = part.cells[(fates[:, column] > 0.5) & ~looping]
        basin = basin[moving[basin]]
        is_there = np.linalg.norm(point.place - middle) < island.at(middle[None]).mean(island.radii)[0]
        if attractor.shape != "cycle" and is_there and len(basin) >= FEWEST_CELLS:
            resting = basin[fitted.regimes[basin] != TRANSIENT]
            centre = point.place @ island.inverse @ island.axes
            if len(resting) < FEWEST_CELLS:
                distances = np.linalg.norm(
                    (fitted.cloud.positions[basin] - island.origin) @ island.axes - centre, axis=1
                )
                resting = basin[np.argsort(distances)[: max(FEWEST_CELLS, len(basin) // 5)]]
            sites.append(
                PointSite(island.origin, island.axes, resting, len(resting), centre, island.unstretched(point.jacobian))
            )
    return sites


def find_sites(fitted: Fitted, rng: np.random.Generator) -> list[LoopSite | PointSite]:
    """Loops first, and the largest first. Each weighs as many cells as are there."""
    sites: list[LoopSite | PointSite] = []
    for cells in map(np.flatnonzero, fitted.loops):
        island = max(fitted.parts, key=lambda part: np.isin(cells[:500], part.cells).sum()).island
        sites.append(LoopSite(island.origin, island.axes, cells, len(cells), fitted.angles[cells]))
    sites += [site for part in fitted.parts if fitted.flows_on(part) for site in _point_sites(fitted, part, rng)]
    return sorted(sites, key=lambda site: (isinstance(site, PointSite), -site.weight))
