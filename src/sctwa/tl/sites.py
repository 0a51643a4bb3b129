"""Where among some cells a landscape has attractors."""

import numpy as np

from sctwa._core.cloud import squared_lengths
from sctwa._fit.field import Part
from sctwa._fit.island import Island
from sctwa._landscape.cells.population import LoopSite, PointSite
from sctwa._regime.labels import FEWEST_CELLS, POINT, TRANSIENT
from sctwa.tl.fitting import Fitted

LOPSIDED = 1.3  # standard deviations between a point and the mean of its cells


def _is_among(offset: np.ndarray, places: np.ndarray) -> bool:
    """Whether a point that is so far from their mean lies among these places."""
    return bool(offset @ np.linalg.pinv(np.cov(places.T)) @ offset < LOPSIDED**2)


def _gathered(offsets: np.ndarray, resting: np.ndarray) -> np.ndarray:
    """The `resting` cells, or else as many of the nearest as lie round the point and not to one side of it."""
    nearest = np.argsort(squared_lengths(offsets))
    for chosen in (np.flatnonzero(resting), *(nearest[: len(nearest) // part] for part in (5, 10, 20, 40))):
        if len(chosen) >= FEWEST_CELLS and _is_among(offsets[chosen].mean(axis=0), offsets[chosen]):
            return chosen
    return nearest[:FEWEST_CELLS]


def _point_sites(fitted: Fitted, part: Part) -> list[PointSite]:
    """The attractors of the Morse graph at which the field has a stable zero, and does not just run off the data."""
    island, looping = part.island, np.isfinite(fitted.angles[part.cells])
    stable = [point for point in fitted.field.fixed_points(part) if point.kind.startswith("stable")]
    if not (stable or POINT in fitted.regimes[part.cells]) or np.sum(~looping) < FEWEST_CELLS:
        return []
    graph = fitted.graph_of(part)
    fates = graph.fates[graph.terrain.nearest(graph.terrain.states_of(part.places(fitted.cloud.positions)))]
    moving, sites = np.any(fitted.cloud.velocities != 0, axis=1), []
    for column, attractor in enumerate(graph.descriptions[-fates.shape[1] :]):
        middle = (attractor.centre - island.origin) @ island.matrix
        basin = part.cells[(fates[:, column] > 0.5) & ~looping]
        basin = basin[moving[basin]]
        if attractor.shape == "cycle" or len(basin) < FEWEST_CELLS:
            continue
        point = min(stable, key=lambda one: np.linalg.norm(one.place - middle), default=None)
        if point is None or np.linalg.norm(point.place - middle) >= island.at(middle[None]).mean(island.radii)[0]:
            sites += _faint_site(fitted, basin[fitted.regimes[basin] == POINT])
        else:
            centre, jacobian = point.place @ island.inverse @ island.axes, island.unstretched(point.jacobian)
            offsets = (fitted.cloud.positions @ island.axes)[basin] - island.origin @ island.axes - centre
            resting = basin[_gathered(offsets, fitted.regimes[basin] != TRANSIENT)]
            sites.append(PointSite(island.origin, island.axes, resting, len(resting), centre, jacobian))
    return sites


def _faint_site(fitted: Fitted, cells: np.ndarray) -> list[PointSite]:
    """A pull that is too faint for the local fits is regressed on all these resting cells. It must end among them."""
    if len(cells) < FEWEST_CELLS:
        return []
    island, own = _home(fitted, cells), fitted.cloud[cells]
    places = (own.positions - island.origin) @ island.axes
    centre = np.median(places, axis=0)
    jacobian = np.linalg.lstsq(places - centre, own.velocities @ island.axes, rcond=None)[0].T
    if np.linalg.eigvals(jacobian).real.max() >= 0:
        return []
    shift = np.linalg.solve(jacobian, own.velocities.mean(axis=0) @ island.axes)
    return (
        [PointSite(island.origin, island.axes, cells, len(cells), centre, jacobian)] if _is_among(shift, places) else []
    )


def _home(fitted: Fitted, cells: np.ndarray) -> Island:
    return max(fitted.parts, key=lambda part: np.isin(cells[:500], part.cells).sum()).island


def find_sites(fitted: Fitted) -> list[LoopSite | PointSite]:
    """Loops first, and the largest first. Each weighs as many cells as are there."""
    sites: list[LoopSite | PointSite] = []
    for cells in map(np.flatnonzero, fitted.loops):
        island = _home(fitted, cells)
        sites.append(LoopSite(island.origin, island.axes, cells, len(cells), fitted.angles[cells]))
    sites += [site for part in fitted.parts if fitted.flows_on(part) for site in _point_sites(fitted, part)]
    for eye in fitted.eyes:
        if not any(isinstance(site, PointSite) and eye[site.cells].any() for site in sites):
            sites += _faint_site(fitted, np.flatnonzero(eye))
    return sorted(sites, key=lambda site: (isinstance(site, PointSite), -site.weight))
