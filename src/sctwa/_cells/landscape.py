"""The landscape of the model's attractors, and of several groups of cells on a plane that all share."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sctwa._cells.model import Model
from sctwa._cells.verdicts import of_regions
from sctwa._core.cloud import FEWEST_CELLS, Cloud, radius_of
from sctwa._core.compiling import one_blas_thread
from sctwa._landscape.cells.noise import STRAYS
from sctwa._landscape.cells.population import Population, Site
from sctwa._landscape.mixture import joined
from sctwa._landscape.result import describe
from sctwa._landscape.sheet import Sheet, draw, potential_at, spacing
from sctwa._landscape.views import Plane, padded, window_of
from sctwa._regime.labels import CYCLE, POINT

NOTHING_RECURS = "no recurrent structure"
ASIDE = 10  # radii of a loop, at which other attractors clear its Gaussians
SHOWN = 50_000  # cells that place the plane and its window


@dataclass(frozen=True)
class Group:
    cloud: Cloud
    population: Population
    phases: np.ndarray

    @classmethod
    def fit(cls, cloud: Cloud, model: Model, diffusion: float | None) -> "Group | None":
        sites = [
            Site(cells[own], island.axes, finding.route, one.centre, bool(one.conley_index))
            for island, cells, homes in model.by_island()
            for k, one in enumerate(island.sets)
            if (finding := island.findings[island.regions[(island.membership == k).argmax()]]).regime in (CYCLE, POINT)
            if (own := island.membership[homes] == k).any()
        ]
        with one_blas_thread():
            population = Population.fit(cloud, sites, diffusion)
            return cls(cloud, population, of_regions(model).phases(cloud)) if population else None

    def read(self, plane: Plane, x: np.ndarray, y: np.ndarray) -> tuple[Sheet, dict[str, Any], np.ndarray]:
        """Its density, its tables, and each cell's row of the attractors, or −1."""
        population, fits = self.population, self.population.fits
        shadow = population.shadow(plane.loadings).blurred(spacing(x, y)).merged()
        components, routes = [fit.component for fit in fits], [fit.states_on(plane.loadings) for fit in fits]
        counts, barriers = [len(fit.site.cells) for fit in fits], np.full(len(fits), np.nan)
        entry = describe(components, population.weights, barriers, routes, partial(potential_at, shadow), counts)
        for name, fit in zip(entry["attractors"].index, fits, strict=True):  # phases are the route's, as for the cells
            if (route := fit.site.route) is None:
                continue
            for table in (entry["features"], entry["profile"]):
                rows = table["attractor"] == name
                table.loc[rows, "phase"] = np.interp(table["phase"][rows], fit.component.cycle.phases, route.times[:-1])
        known = np.array([fit.pulls or fit.component.is_cycle for fit in fits])
        entry["attractors"]["diffusion"] = np.where(known, [one.diffusion[0, 0] for one in components], np.nan)
        entry["attractors"]["n_cells"] = counts
        entry["attractors"]["pull_measured"] = [fit.pulls for fit in fits]
        rates = [one.mixture.entropy_production(one.diffusion) for one in components]
        entry |= {
            "diffusion": population.diffusion,
            "diffusion_error": population.diffusion_error,
            "measurement_noise": population.measurement**0.5,
            "entropy_production": float(population.weights @ rates),
        }
        owners = np.full(len(self.cloud), -1)
        for k, fit in enumerate(fits):
            owners[fit.site.cells] = k
        return draw(shadow, x, y), entry, owners


def principal_plane(groups: list[Group], basis: str) -> Plane:
    """The leading axes of the cells on attractors. Distant ends would flatten a loop, so they are first drawn in."""
    step = sum(len(group.cloud) for group in groups) // SHOWN + 1
    fits = [(group.cloud.positions[fit.site.cells[::step]], fit) for group in groups for fit in group.population.fits]
    everything = np.vstack([cells for cells, _ in fits])
    plane = Plane.principal(spread := np.cov(everything.T))
    loops = [cells for cells, fit in fits if fit.component.is_cycle]
    if not 0 < len(loops) < len(fits):
        return replace(plane, labels=[f"{basis}, {label}" for label in plane.labels])
    looping = np.vstack(loops)
    own = Plane.principal(np.cov(looping.T)).loadings
    # The loop's plane is tilted towards the ends, until they lie a few of its radii away.
    offsets = np.array([cells.mean(axis=0) for cells, _ in fits]) - looping.mean(axis=0)
    _, sizes, ways = np.linalg.svd(offsets - offsets @ own @ own.T, full_matrices=False)
    tilt = (
        ways[:2].T
        * np.minimum(1, ASIDE * radius_of(looping @ own) / (sizes[:2] + 1e-300))
        * (sizes[:2] > 1e-6 * sizes[0])
    )
    loadings = np.linalg.qr(own + tilt)[0]
    shares = np.diag(loadings.T @ spread @ loadings) / np.trace(spread)
    return Plane(loadings, [f"{basis}, plane of the loop {axis}" for axis in (1, 2)], shares)


def window(groups: list[Group], plane: Plane, positions: np.ndarray) -> np.ndarray:
    """The corners of a part of the plane that holds the groups' Gaussians and nearly all these cells."""
    counts = np.array([len(group.cloud) for group in groups])
    everything = joined([group.population.shadow(plane.loadings) for group in groups], counts)
    places = positions[:: len(positions) // SHOWN + 1] @ plane.loadings
    # Three standard deviations of each Gaussian, and a margin round the cells. This only frames the picture.
    corners = np.vstack([window_of(everything, 3), padded(np.quantile(places, (STRAYS, 1 - STRAYS), axis=0), 0.08)])
    return np.array([corners.min(axis=0), corners.max(axis=0)])


def pooled_entry(entries: dict[str, dict[str, Any]], sizes: pd.Series) -> dict[str, Any]:
    """The groups' tables, stacked; their numbers in a table; and those of the largest group."""
    numbers = ["period", "diffusion", "diffusion_error", "measurement_noise", "phase_diffusion", "entropy_production"]
    table = pd.DataFrame(
        {name: [entries[g][name] if g in entries else np.nan for g in sizes.index] for name in numbers}, sizes.index
    )
    status = np.where(
        sizes.index.isin(entries), "fitted", np.where(sizes < FEWEST_CELLS, "too few cells", NOTHING_RECURS)
    )
    pooled = entries[sizes[list(entries)].idxmax()] | {
        "groups": table.assign(n_cells=sizes, status=status.astype(object))
    }
    for name in ("attractors", "features", "profile"):
        parts = [entry[name].assign(group=group) for group, entry in entries.items()]
        named = [part.set_axis(part["group"] + ": " + part.index) for part in parts] if name != "profile" else parts
        pooled[name] = pd.concat(named, ignore_index=name == "profile")
    return pooled
