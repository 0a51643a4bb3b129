"""Where do cells linger, and how high are the barriers?"""

from dataclasses import replace
from os import PathLike

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from tqdm.auto import tqdm

from sctwa._anndata.bases import chosen_axes
from sctwa._anndata.cells import Cells, read_cells
from sctwa._anndata.containers import Container, Data, Mask
from sctwa._anndata.cycles import CycleInput
from sctwa._anndata.models import Fitter
from sctwa._anndata.results import check_key, write_result
from sctwa._cells.evidence import COUNTS, GENES
from sctwa._cells.landscape import (
    NOTHING_RECURS,
    Group,
    borrowed_sites,
    largest_period,
    pooled_entry,
    principal_plane,
    sites_of,
    window,
)
from sctwa._cells.measures import Measures
from sctwa._core.cloud import FEWEST_CELLS, Cloud
from sctwa._landscape.cells.population import check_diffusion
from sctwa._landscape.result import arrays
from sctwa._landscape.sheet import Sheet
from sctwa._landscape.views import Plane, checked_grid, evened, lattice

TOOL = "tl.ddga_landscape"
MOST_GROUPS = 50


class NoRecurrenceError(ValueError):
    """The cells have no landscape."""


def _group_sizes(cells: Cells, labels: pd.Categorical) -> pd.Series:
    """Of the cells that have arrows, in each group that has any cells."""
    names = labels[cells.chosen].remove_unused_categories().categories
    if len(names) > MOST_GROUPS:
        raise ValueError(f"There are {len(names)} groups, and the limit is {MOST_GROUPS}. Pass a coarser groupby.")
    usable = labels[cells.rows[cells.used.velocities.any(axis=1)]]
    return usable.set_categories(names).value_counts().set_axis(names)


def _fit_groups(
    source: CycleInput, fitter: Fitter, labels: pd.Categorical, diffusion: float | None
) -> dict[str, tuple[np.ndarray, Group | None]]:
    """Each has its own attractors; but one that goes round the loop of all cells has that, even if too few show it."""
    assert source.cells is not None and source.model is not None
    cells, codes, phases, groups = source.cells, labels.codes[source.rows].astype(int), source.phases(), {}
    measures = Measures(timing := source.timing(phases, codes, len(labels.categories)))
    by_velocities, period = timing.speeds_of_velocities(), largest_period(sites_of(source.model))
    speeds = timing.speeds_of_counts() if cells.basis == COUNTS else by_velocities
    for k, name in enumerate(tqdm(labels.categories, "Groups", delay=3, leave=False)):
        part = replace(cells, chosen=cells.chosen & (labels.codes == k))
        cloud, sites, error = part.used, sites_of(fitter.flowing_model(part)), 0.0
        if measures.go_round[k] and not largest_period(sites):
            sites = borrowed_sites(source.model, codes == k, cloud)
        # In many dimensions a route's period is rough, so that of all cells is scaled by the group's speed. And
        # velocities from counts are pooled over similar cells of all groups, so they are scaled too.
        is_timed = (
            measures.go_round[k]
            and np.min([speeds[k].value, by_velocities[k].value, period, largest_period(sites)]) > 0
        )
        if is_timed and cells.basis in (COUNTS, GENES):
            cloud = Cloud(cloud.positions, cloud.velocities * (factor := speeds[k].value / by_velocities[k].value))
            quickening, error = largest_period(sites) * speeds[k].value / period, speeds[k].error / speeds[k].value
            sites = [site.faster(factor, quickening) for site in sites]
        groups[name] = part.rows, Group.fit(cloud, sites, phases.on_loops[codes == k], diffusion, error)
    return groups


def ddga_landscape(
    adata: Data,
    *,
    diffusion: float | None = None,
    groupby: str | None = None,
    components: tuple[int, int] | None = None,
    grid: tuple[ArrayLike, ArrayLike] | int | None = None,
    time_unit: str | None = None,
    basis: str | None = None,
    vkey: str = "velocity",
    mod: str | None = None,
    mask_obs: Mask = None,
    key_added: str = "landscape",
    weights: str | PathLike[str] | None = None,
    device: str = "auto",
    rng: int | np.random.Generator | None = 0,
    copy: bool = False,
) -> "Data | None":
    """Find the landscape of the loops that cells go round and the points at which they rest.

    They are those of `dynamic_regime`. Each gets the linear flow that its cells show, and the Gaussians of
    `model.ddga_landscape`. The diffusion D is the one under which the cells' spread is likeliest. Cells that only pass
    through lie high on the landscape.

    Parameters
    ----------
    adata
        An AnnData or a MuData, with raw spliced and unspliced counts, `layers[vkey]` or `obsm["{vkey}_{basis}"]`.
    diffusion
        D, in squared units of the basis per unit of time. By default it is estimated.
    groupby
        An `obs` column of up to 50 conditions. Each gets its own landscape, on one plane, grid, scale and phase.
    components
        Two dimensions of the basis, counted from 1. Of more than two, the default is the attractors' principal plane.
    grid
        `(x values, y values)`, or the number of points along each axis: by default 200.
    time_unit
        The unit of time, such as `"h"`, if the arrows are true speeds. scVelo's embedded arrows are not, so by
        default the period, D and heights are marked as relative.
    basis, vkey, mod, mask_obs, weights, device, rng, copy
        As for `dynamic_regime`.
    key_added
        The name of the result, `landscape` in the keys below.

    Returns
    -------
    None, or the copy. It writes the following. Cells that are masked or have a NaN get missing values.

    - `obs["landscape_potential"]`: −log density at the cell's place on the plane.
    - `obs["landscape_phase"]`: for cells on a loop, the phase of `cycle_phase`.
    - `obs["landscape_attractor"]`: the loop or point that the cell is on, if any.
    - `uns["landscape"]`: the keys of `model.ddga_landscape`, the standard errors `diffusion_error` and
      `period_error`, and `measurement_noise`.
      With `groupby`, the density is that of all groups together, and there are also
      `groups`, `group_density` and `group_flux`.
    """
    container = Container.of(adata, mod, vkey=vkey)
    check_key(container, key_added, TOOL, copy=copy)
    check_diffusion(diffusion)
    labels, checked = None if groupby is None else container.groups(groupby), checked_grid(grid, 2)
    fitter, cells = Fitter(weights, device, rng), read_cells(container, basis, vkey, mask_obs)
    axes, model = chosen_axes(cells.idle, components), fitter.flowing_model(cells)
    source = CycleInput.of_cells(container, cells, model)
    if labels is None:
        found = {
            "": (cells.rows, Group.fit(cells.used, sites_of(model), source.phases(loops_only=True).on_loops, diffusion))
        }
    else:
        sizes = _group_sizes(cells, labels)
        found = _fit_groups(source, fitter, labels.set_categories(sizes.index[sizes >= FEWEST_CELLS]), diffusion)
    groups = {name: group for name, (_, group) in found.items() if group}
    if not groups:
        raise NoRecurrenceError(
            f"There is {NOTHING_RECURS} in basis {cells.basis!r}: cells neither go round a loop nor settle, so they "
            "have no landscape. sctwa.tl.morse_graph(adata) shows where they flow."
        )

    if components is None and np.sum(~cells.idle) > 2:
        plane = principal_plane(list(groups.values()), cells.basis)
    else:
        plane = Plane.of_axes([f"{cells.basis} {axis + 1}" for axis in range(len(cells.idle))], axes)
    x, y = lattice(checked, window(list(groups.values()), plane, cells.used.positions), 2)
    (potential, phase), attractor = np.full((2, len(cells.cloud)), np.nan), np.full(len(cells.cloud), -1)
    sheets, entries, names = {}, {}, pd.Index([])
    for name, group in groups.items():
        (sheet, entries[name], owners), rows = group.read(plane, evened(x), evened(y)), found[name][0]
        sheets[name], names = sheet.on(x, y), names.union(own := entries[name]["attractors"].index, sort=False)
        potential[rows], phase[rows] = sheet.potential_at(group.cloud.positions @ plane.loadings), group.phases
        attractor[rows] = np.append(names.get_indexer(own), -1)[owners]
    counts = [len(group.cloud) for group in groups.values()]
    pooled = (np.average([getattr(one, part) for one in sheets.values()], 0, counts) for part in ("density", "flux"))
    entry = arrays(Sheet(x, y, *pooled), plane)
    if labels is None:
        entry |= entries[""] | {"model": model.stored()}
    else:
        missing = Sheet(x, y, entry["density"] * np.nan, entry["flux"] * np.nan)
        entry |= pooled_entry(entries, sizes)
        entry["group_density"] = np.array([sheets.get(name, missing).floored for name in sizes.index])
        entry["group_flux"] = np.array([sheets.get(name, missing).flux for name in sizes.index])
    states = f"{key_added}_states"
    params = cells.params(states, vkey, groupby, weights) | {"time_unit": time_unit or ""}
    entry |= {"params": params, "method": "floquet", "relative": not time_unit}
    columns = {
        f"{key_added}_potential": potential,
        f"{key_added}_phase": phase,
        f"{key_added}_attractor": pd.Categorical.from_codes(attractor, names),
    }
    container = cells.receiver(container, copy=copy)
    write_result(
        container, key_added, TOOL, columns, entry, {}, arrays=cells.states(states), sources=cells.sources(states)
    )
    return container.data if copy else None
