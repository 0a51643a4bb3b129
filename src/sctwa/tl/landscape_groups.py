"""The landscape of each group of cells, on a plane that all share."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sctwa._anndata.bases import chosen_axes
from sctwa._anndata.cells import Cells
from sctwa._core.compiling import one_blas_thread
from sctwa._landscape.cells.population import Population
from sctwa._landscape.result import describe
from sctwa._landscape.sheet import Sheet, draw, potential_at, spacing
from sctwa._landscape.views import Plane
from sctwa._regime.labels import FEWEST_CELLS
from sctwa.tl.fitting import Fitted, fit_cells
from sctwa.tl.sites import find_sites

NOTHING_RECURS = "no recurrent structure"


@dataclass(frozen=True)
class Group:
    fitted: Fitted
    population: Population


def fit_group(cells: Cells, diffusion: float | None, device: str, seed: int) -> Group | None:
    fitted = fit_cells(cells, device, seed)
    with one_blas_thread():
        sites = find_sites(fitted)
        return Group(fitted, Population.fit(fitted.cloud, sites, diffusion)) if sites else None


def common_plane(cells: Cells, groups: list[Group], components: tuple[int, int] | None) -> Plane:
    names = [f"{cells.basis} {axis + 1}" for axis in range(cells.cloud.dimensions)]
    if components is not None or np.sum(~cells.idle) <= 2:
        return Plane.of_axes(names, chosen_axes(cells.idle, components))
    # The leading axes of the cells on attractors, which are those of the mixture.
    sites = (group.fitted.cloud.positions[fit.site.cells[:5000]] for group in groups for fit in group.population.fits)
    plane = Plane.principal(np.cov(np.vstack(list(sites)).T))
    return replace(plane, labels=[f"{cells.basis}, {label}" for label in plane.labels])


def read_group(
    group: Group, plane: Plane, x: np.ndarray, y: np.ndarray, columns: list[np.ndarray]
) -> tuple[Sheet, dict[str, Any]]:
    """Its density and its tables. Its cells' potential, phase and attractor go into the `columns`."""
    fitted, population, loadings = group.fitted, group.population, plane.loadings
    shadow = population.shadow(loadings).blurred(spacing(x, y)).merged()
    fits = [
        replace(fit, component=fit.component.starting_furthest(fit.site.axes.T @ loadings[:, 0]))
        for fit in population.fits
    ]
    components, routes = [fit.component for fit in fits], [fit.states_on(loadings) for fit in fits]
    counts, barriers = [len(fit.site.cells) for fit in fits], np.full(len(fits), np.nan)
    entry = describe(components, population.weights, barriers, routes, partial(potential_at, shadow), counts)
    entry["attractors"]["diffusion"] = [one.diffusion[0, 0] for one in components]
    entry["attractors"]["n_cells"] = counts
    entry["attractors"]["pull_measured"] = [fit.pulls for fit in fits]
    rates = [one.mixture.entropy_production(one.diffusion) for one in components]
    entry |= {
        "diffusion": population.diffusion,
        "diffusion_error": population.diffusion_error,
        "measurement_noise": population.measurement**0.5,
        "entropy_production": float(population.weights @ rates),
    }
    sheet, (potential, phase, attractor) = draw(shadow, x, y), columns
    potential[fitted.rows] = sheet.potential_at(fitted.cloud.positions @ loadings)
    owners = np.full(len(fitted.rows), -1)
    for k, fit in enumerate(fits):
        owners[fit.site.cells] = k
    attractor[fitted.rows] = np.array([*entry["attractors"].index, None], object)[owners]
    for k, fit in list(enumerate(population.fits))[::-1]:
        if fit.route is not None:
            # A thick loop may have a pool at its side, in which cells rest between rounds.
            chosen = np.flatnonzero((owners == k) | (owners < 0) | (not fit.route.is_thin))
            phases, is_near = fit.phases(fit.site.places(fitted.cloud.positions)[chosen], loadings[:, 0])
            kept = is_near | (owners[chosen] == k)
            phase[fitted.rows[chosen[kept]]] = phases[kept]
    return sheet, entry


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
