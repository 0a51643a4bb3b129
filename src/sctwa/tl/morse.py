"""What are the recurrent states, and which leads to which?"""

from collections import Counter

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from scipy.sparse.csgraph import shortest_path
from tqdm.auto import tqdm

from sctwa._anndata.cells import read_cells
from sctwa._anndata.containers import Container, Data, Mask
from sctwa._anndata.morse_keys import MorseKeys
from sctwa._anndata.results import check_key, write_result
from sctwa._core.compiling import one_blas_thread
from sctwa._core.names import number_names
from sctwa._fit.features import read_at_cells
from sctwa._morse.result import listing_order, tables
from sctwa.tl.fitting import Fitted, fit_cells

TOOL = "tl.morse_graph"


def _names(stabilities: list[str], sets: np.ndarray, clusters: pd.Categorical | None) -> list[str]:
    """The commonest cluster of each set. Among namesakes, others than attractors say what they are."""
    if clusters is None:
        return number_names(stabilities)
    counts = np.zeros((len(stabilities) + 1, len(clusters.categories) + 1))
    np.add.at(counts, (sets, clusters.codes), 1)
    names = [
        clusters.categories[row.argmax()] if row.any() else stability
        for row, stability in zip(counts[:-1, :-1], stabilities, strict=True)
    ]
    names = [
        name if names.count(name) == 1 or stability in ("attractor", name) else f"{name} {stability}"
        for name, stability in zip(names, stabilities, strict=True)
    ]
    while repeated := {name for name, count in Counter([*names, "undecided"]).items() if count > 1}:
        names = [
            numbered if name in repeated else name for name, numbered in zip(names, number_names(names), strict=True)
        ]
    return names


def _fixed_points(fitted: Fitted) -> dict[str, pd.DataFrame | np.ndarray]:
    found = [
        (part.island, point)
        for part in fitted.parts
        if fitted.flows_on(part)
        for point in fitted.field.fixed_points(part)
    ]
    rates = [np.linalg.eigvals(point.jacobian) for _, point in found]
    table = {
        "type": np.array([point.kind for _, point in found], object),
        "growth": np.array([rate.real.max() for rate in rates], float),
        "rotation": np.array([rate.imag.max() for rate in rates], float),
        "support": np.array([point.support for _, point in found], float),
    }
    positions = np.array([island.to_basis(point.place) for island, point in found])
    return {
        "fixed_points": pd.DataFrame(table),
        "fixed_positions": positions.reshape(len(found), fitted.cloud.dimensions),
    }


def morse_graph(
    adata: Data,
    *,
    groupby: str | None = None,
    basis: str | None = None,
    vkey: str = "velocity",
    mod: str | None = None,
    mask_obs: Mask = None,
    key_added: str = "morse_graph",
    device: str = "auto",
    rng: int | np.random.Generator | None = 0,
    copy: bool = False,
) -> "Data | None":
    """Find the states that cells stay in or come back to, which leads to which, and each cell's fate.

    A smooth field is fitted where there are cells, and cut into boxes. Its recurrent sets are the Morse sets. A flow
    that runs off the data ends in an attractor there. Loops are those that `dynamic_regime` would find, and one that
    leaks is a set with exits. Fates come from a random walk along the field, with its uncertainty.

    Parameters
    ----------
    adata
        An AnnData or a MuData, with `obsm["{vkey}_{basis}"]` or `layers[vkey]`.
    groupby
        An `obs` column of clusters. It only gives the sets their names.
    basis, vkey, mod, mask_obs, device, copy
        As for `dynamic_regime`. Of more than three dimensions, each island's three principal ones are used.
    key_added
        The name of the result. Without any ending `_graph`, it also begins the other keys.
    rng
        Seeds the resampling.

    Returns
    -------
    None, or the copy. It writes the following. Cells that are masked or have a NaN get missing values.

    - `obs["morse_set"]`: the cell's set, if any.
    - `obs["morse_basin"]`: its likeliest attractor, or `undecided` for a stray far from all other cells.
    - `obsm["morse_fates"]`: its probability of reaching each attractor, in the order of `nodes`.
    - `obsm["morse_field"]`, `obs["morse_field_error"]`, `obs["morse_divergence"]`, `obs["morse_curl"]`.
    - `uns["morse_graph"]["nodes"]`: a row for each set, with `stability`, `shape`, `size` in cells, `conley_index`,
      `support` over resampled cells, and `island`.
    - `uns["morse_graph"]["edges"]`: `source`, `target` and `probability`, without the edges that others imply.
    - `uns["morse_graph"]`: also `fixed_points`, `fixed_positions`, `centres`, `rigorous` and `params`.
    - `uns["morse_set_colors"]`, `uns["morse_basin_colors"]`.
    """
    container, keys = Container.of(adata, mod, vkey=vkey), MorseKeys(key_added)
    check_key(container, key_added, TOOL, copy=copy)
    clusters = None if groupby is None else container.groups(groupby)
    cells = read_cells(container, basis, vkey, mask_obs)
    fitted = fit_cells(cells, device, int(np.random.default_rng(rng).integers(2**32)))
    with one_blas_thread():
        graphs = [fitted.graph_of(part) for part in tqdm(fitted.parts, "Islands", delay=3, leave=False)]

    descriptions = [one for graph in graphs for one in graph.descriptions]
    chances = block_diag(*(graph.chances for graph in graphs))
    leads = np.isfinite(shortest_path(chances > 0)) & ~np.eye(len(chances), dtype=bool)
    order = listing_order(descriptions, leads)
    descriptions, ranks, n = [descriptions[k] for k in order], np.argsort(order), container.adata.n_obs
    passing = sum(one.stability != "attractor" for one in descriptions)
    sets, basins, fates = np.full(n, -1), np.full(n, -1), np.full((n, len(order) - passing), np.nan, np.float32)
    basins[fitted.rows] = fates.shape[1]
    sizes = [len(graph.descriptions) for graph in graphs]
    for part, graph, own in zip(fitted.parts, graphs, np.split(ranks, np.cumsum(sizes)), strict=False):
        rows, reached = fitted.rows[part.cells], own[own >= passing] - passing
        places = graph.terrain.nearest(graph.terrain.states_of(part.places(fitted.cloud.positions)))
        by_box = np.zeros((len(graph.fates), fates.shape[1]), np.float32)
        by_box[:, reached] = graph.fates
        sets[rows] = np.append(own, -1)[graph.labels[places]]
        basins[rows] = by_box.argmax(axis=1)[places]
        fates[rows] = by_box[places]

    names = _names([one.stability for one in descriptions], sets, clusters)
    readings = read_at_cells(fitted.parts, fitted.cloud.positions)
    columns = {
        keys.set: pd.Categorical.from_codes(sets, names),
        keys.basin: pd.Categorical.from_codes(
            basins, [*names[passing:], "undecided"][: max(basins.max() + 1, fates.shape[1])]
        ),
        keys.named("field_error"): fitted.per_cell(readings.error),
        keys.named("divergence"): fitted.per_cell(readings.divergence),
        keys.named("curl"): fitted.per_cell(readings.curl),
    }
    indices = [index for graph in graphs for index in graph.indices]
    evidence = {
        "support": np.concatenate([graph.supports for graph in graphs])[order],
        "island": np.repeat(np.arange(len(graphs)), sizes)[order],
    }
    pairs = np.ix_(order, order)
    counts = np.bincount(sets + 1, minlength=len(names) + 1)[1:]
    entry = {
        "params": {"basis": cells.basis, "vkey": vkey, "groupby": groupby or ""},
        "rigorous": False,
        **tables(names, descriptions, [indices[k] for k in order], counts, leads[pairs], evidence, chances[pairs]),
        **_fixed_points(fitted),
    }
    container = container.copy() if copy else container
    palettes = keys.palettes(container.adata, names, groupby)
    arrays = {keys.named("fates"): fates, keys.named("field"): fitted.per_cell(readings.velocities)}
    write_result(container, key_added, TOOL, columns, entry, palettes, arrays=arrays, sources=cells.sources)
    return container.data if copy else None
