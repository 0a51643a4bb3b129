"""Where do cells linger, and how high are the barriers?"""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from tqdm.auto import tqdm

from sctwa._anndata.bases import chosen_axes
from sctwa._anndata.cells import read_cells
from sctwa._anndata.containers import Container, Data, Mask
from sctwa._anndata.results import check_key, write_result
from sctwa._landscape.mixture import joined
from sctwa._landscape.result import arrays
from sctwa._landscape.sheet import Sheet
from sctwa._landscape.views import checked_grid, evened, lattice, padded, window_of
from sctwa._regime.labels import FEWEST_CELLS
from sctwa.tl.landscape_groups import NOTHING_RECURS, common_plane, fit_group, pooled_entry, read_group

TOOL = "tl.ddga_landscape"
MOST_GROUPS = 50


class NoRecurrenceError(ValueError):
    """The cells have no landscape."""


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
    device: str = "auto",
    rng: int | np.random.Generator | None = 0,
    copy: bool = False,
) -> "Data | None":
    """Find the landscape of the loops that cells go round and the points at which they rest.

    Each gets the linear flow that its cells show, and the Gaussians of `model.ddga_landscape`. The diffusion D is the
    one under which the cells' spread is likeliest. Cells that only pass through lie high on the landscape.

    Parameters
    ----------
    adata
        An AnnData or a MuData, with `obsm["{vkey}_{basis}"]` or `layers[vkey]`.
    diffusion
        D, in squared units of the basis per unit of time. By default it is estimated.
    groupby
        An `obs` column of up to 50 conditions. Each gets its own landscape, on one plane, grid and scale.
    components
        Two dimensions of the basis, counted from 1. Of more than two, the default is the attractors' principal plane.
    grid
        `(x values, y values)`, or the number of points along each axis: by default 200.
    time_unit
        The unit of time, such as `"h"`, if the arrows are true speeds. scVelo's embedded arrows are not, so by
        default the period, D and heights are marked as relative.
    basis, vkey, mod, mask_obs, device, copy
        As for `dynamic_regime`.
    key_added
        The name of the result, `landscape` in the keys below.
    rng
        Seeds the resampling by which attractors are found.

    Returns
    -------
    None, or the copy. It writes the following. Cells that are masked or have a NaN get missing values.

    - `obs["landscape_potential"]`: −log density at the cell's place on the plane.
    - `obs["landscape_phase"]`: for cells on or beside a loop, radians that grow evenly in time along the flow.
    - `obs["landscape_attractor"]`: the loop or point that the cell is on, if any.
    - `uns["landscape"]`: the keys of `model.ddga_landscape`, `diffusion_error` and `measurement_noise`.
      With `groupby`, the density is that of all groups together, and there are also
      `groups`, `group_density` and `group_flux`.
    """
    container = Container.of(adata, mod, vkey=vkey)
    check_key(container, key_added, TOOL, copy=copy)
    if diffusion is not None and not (np.ndim(diffusion) == 0 and 0 < diffusion < np.inf):
        raise ValueError(
            f"diffusion must be one positive number, not {diffusion!r}. Leave it out to have it estimated."
        )
    labels, checked = None if groupby is None else container.groups(groupby), checked_grid(grid, 2)
    cells, n = read_cells(container, basis, vkey, mask_obs), container.adata.n_obs
    seed = int(np.random.default_rng(rng).integers(2**32))
    chosen_axes(cells.idle, components)
    if labels is None:
        found = {"": fit_group(cells, diffusion, device, seed)}
    else:
        usable = labels[cells.chosen & cells.finite & cells.cloud.velocities.any(axis=1)].value_counts()
        sizes = usable[labels[cells.chosen].value_counts() > 0].set_axis(
            labels[cells.chosen].remove_unused_categories().categories
        )
        if len(sizes) > MOST_GROUPS:
            raise ValueError(f"There are {len(sizes)} groups, and the limit is {MOST_GROUPS}. Pass a coarser groupby.")
        found = {
            name: fit_group(replace(cells, chosen=cells.chosen & (labels == name)), diffusion, device, seed)
            for name in tqdm(sizes.index[sizes >= FEWEST_CELLS], "Groups", delay=3, leave=False)
        }
    if not (groups := {name: group for name, group in found.items() if group is not None}):
        raise NoRecurrenceError(
            f"There is {NOTHING_RECURS} in basis {cells.basis!r}: cells neither go round a loop nor settle, so they "
            "have no landscape. sctwa.tl.morse_graph(adata) shows where they flow."
        )

    plane = common_plane(cells, list(groups.values()), components)
    counts = np.array([len(group.fitted.rows) for group in groups.values()])
    everything = joined([group.population.shadow(plane.loadings) for group in groups.values()], counts)
    places = cells.cloud.positions[np.flatnonzero(cells.chosen & cells.finite)[:: n // 50_000 + 1]] @ plane.loadings
    corners = np.vstack([window_of(everything, 3), padded(np.quantile(places, (0.005, 0.995), axis=0), 0.08)])
    x, y = lattice(checked, np.array([corners.min(axis=0), corners.max(axis=0)]), 2)
    potential, phase, attractor = np.full(n, np.nan), np.full(n, np.nan), np.full(n, None, object)
    sheets, entries = {}, {}
    for name, group in groups.items():
        sheet, entries[name] = read_group(group, plane, evened(x), evened(y), [potential, phase, attractor])
        sheets[name] = sheet.on(x, y)
    pooled = (
        np.average([getattr(one, part) for one in sheets.values()], axis=0, weights=counts)
        for part in ("density", "flux")
    )
    entry = arrays(Sheet(x, y, *pooled), plane) | (entries[""] if labels is None else pooled_entry(entries, sizes))
    if labels is not None:
        missing = Sheet(x, y, entry["density"] * np.nan, entry["flux"] * np.nan)
        entry["group_density"] = np.array([sheets.get(name, missing).floored for name in sizes.index])
        entry["group_flux"] = np.array([sheets.get(name, missing).flux for name in sizes.index])
    params = {"basis": cells.basis, "vkey": vkey, "groupby": groupby or "", "time_unit": time_unit or ""}
    entry |= {"params": params, "method": "floquet", "relative": not time_unit}
    columns = {
        f"{key_added}_potential": potential,
        f"{key_added}_phase": phase,
        f"{key_added}_attractor": pd.Categorical(attractor),
    }
    container = container.copy() if copy else container
    write_result(container, key_added, TOOL, columns, entry, {}, sources=cells.sources)
    return container.data if copy else None
