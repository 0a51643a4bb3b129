"""The landscape of the model's attractors, and of several groups of cells on a plane that all share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sctwa._cells.cycle import retimed
from sctwa._cells.model import Model
from sctwa._core.cloud import FEWEST_CELLS, Cloud, blocks, canonical_sample, radius_of
from sctwa._core.compiling import one_blas_thread
from sctwa._cycle.ring import go_together
from sctwa._fit.islands import MOST_SAMPLED
from sctwa._landscape.cells.noise import STRAYS
from sctwa._landscape.cells.population import Population, Site
from sctwa._landscape.cells.resampling import Halves, on_cells
from sctwa._landscape.mixture import joined
from sctwa._landscape.result import describe
from sctwa._landscape.sheet import Sheet, draw, potential_at, spacing
from sctwa._landscape.views import Plane, padded, window_of
from sctwa._regime.labels import CYCLE, POINT

NOTHING_RECURS = "no recurrent structure"
ASIDE = 10  # radii of a loop, at which other attractors clear its Gaussians
SHOWN = 50_000  # cells that place the plane and its window


def sites_of(model: Model) -> list[Site]:
    return [
        Site(cells[own], island.axes, finding.route, one.centre, bool(one.conley_index), one.stability != "attractor")
        for island, cells, homes in model.by_island()
        for k, one in enumerate(island.sets)
        if (finding := island.findings[island.regions[(island.membership == k).argmax()]]).regime in (CYCLE, POINT)
        if (own := island.membership[homes] == k).any()
    ]


def largest_period(sites: list[Site]) -> float:
    """That of the loop with the most cells, or 0 if there is none."""
    return max(((len(site.cells), site.route.period) for site in sites if site.route), default=(0, 0.0))[1]


def borrowed_sites(model: Model, members: np.ndarray, cloud: Cloud) -> list[Site]:
    """Of the model of all cells, for a group whose `cloud` has those `members`."""
    sites = sites_of(replace(model, homes=model.homes[members]))
    samples = [canonical_sample(cloud, MOST_SAMPLED, site.cells) for site in sites]
    return [
        replace(on_cells(site, cloud, rows), cells=site.cells)
        for site, rows in zip(sites, samples, strict=True)
        if len(rows) >= FEWEST_CELLS
    ]


@dataclass(frozen=True)
class Group:
    cloud: Cloud
    population: Population
    halves: Halves
    phases: np.ndarray
    clocks: list[Callable[[np.ndarray], np.ndarray]]  # from the phases of each attractor's route to those
    pace_error: float  # relative, of a speed that was measured apart from the velocities

    @classmethod
    def fit(
        cls,
        cloud: Cloud,
        sites: list[Site],
        shared: np.ndarray,
        diffusion: float | None,
        pace_error: float = 0.0,
    ) -> "Group | None":
        """Its cells take the `shared` phases wherever their loop follows those."""
        with one_blas_thread():
            if not (population := Population.fit(cloud, sites, diffusion)):
                return None
            halves = Halves.of(cloud, population)
        phases, clocks = np.full(len(cloud), np.nan), list[Callable[[np.ndarray], np.ndarray]]()
        for site in (fit.site for fit in population.fits):
            clocks.append(np.asarray)
            if site.route is None:
                continue
            phases[site.cells], known = shared[site.cells], np.isfinite(shared[site.cells])
            some = site.cells[known][:: known.sum() // SHOWN + 1]
            if follows := go_together(own := site.route.phases_of(cloud[some]), shared[some]):
                clocks[-1] = retimed(own, shared[some])
            for block in filter(len, blocks(site.cells[~(known & follows)], cloud.dimensions)):
                phases[block] = clocks[-1](site.route.phases_of(cloud[block]))
        return cls(cloud, population, halves, phases, clocks, pace_error)

    def read(self, plane: Plane, x: np.ndarray, y: np.ndarray) -> tuple[Sheet, dict[str, Any], np.ndarray]:
        """Its density, its tables, and each cell's row of the attractors, or −1."""
        population, fits, blur = self.population, self.population.fits, spacing(x, y)
        shadow = population.shadow(plane.loadings).blurred(blur).merged()
        components, routes = [fit.component for fit in fits], [fit.states_on(plane.loadings) for fit in fits]
        counts, barriers = [len(fit.site.cells) for fit in fits], np.full(len(fits), np.nan)
        samples = [(len(fit.site.cells), self.halves.profiles(fit, plane.loadings, blur)) for fit in fits]
        entry = describe(components, population.weights, barriers, routes, partial(potential_at, shadow), samples)
        for name, fit, clock in zip(entry["attractors"].index, fits, self.clocks, strict=True):
            if (route := fit.site.route) is None:
                continue
            for table in (entry["features"], entry["profile"]):  # phases are the route's, as for the cells
                rows = table["attractor"] == name
                own = np.interp(table["phase"][rows], fit.component.cycle.phases, route.times[:-1])
                table.loc[rows, "phase"] = clock(own)
        entry["profile"] = entry["profile"].sort_values(["attractor", "phase"], ignore_index=True)
        errors = np.hypot(
            [self.halves.period_error(fit) for fit in fits], self.pace_error * entry["attractors"]["period"]
        )
        entry["attractors"]["period_error"] = errors
        known = np.array([fit.pulls or fit.component.is_cycle for fit in fits])
        entry["attractors"]["diffusion"] = np.where(known, [one.diffusion[0, 0] for one in components], np.nan)
        entry["attractors"]["n_cells"] = counts
        entry["attractors"]["pull_measured"] = [fit.pulls for fit in fits]
        rates = [one.mixture.entropy_production(one.diffusion) for one in components]
        entry |= {
            "diffusion": population.diffusion,
            "diffusion_error": population.diffusion_error
            and float(np.hypot(self.halves.diffusion_error, self.pace_error * population.diffusion)),
            "period_error": float(errors.iloc[0]),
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
    numbers = [
        "period",
        "period_error",
        "diffusion",
        "diffusion_error",
        "measurement_noise",
        "phase_diffusion",
        "entropy_production",
    ]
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
