"""Regimes on the embedding, or in phase space."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

import matplotlib.pyplot as plt
import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from sctwa._anndata.bases import coordinates
from sctwa._anndata.containers import Container, Data
from sctwa._anndata.palettes import colours
from sctwa._anndata.results import read_result
from sctwa._regime.labels import REGIMES, UNDETERMINED
from sctwa.pl.drawing import draw_attractors, draw_streamlines
from sctwa.pl.embedding import LEFT_OUT, Embedding, axis_plane, corners_of

MOST_REPEATED = 4  # in a title, which counts any more attractors of one kind
SCALES = {"p_cycle": ("viridis", 1.0, "probability of cycling"), "phase": ("twilight", 2 * np.pi, "phase (radians)")}


def _scatter(ax: Axes | None, adata: AnnData, embedding: Embedding, key: str, color: str) -> Axes:
    ax = plt.subplots(figsize=(7, 5), layout="constrained")[1] if ax is None else ax
    rows, scatter = embedding.rows, partial(embedding.scatter, ax)
    if color == "regime":
        regimes = adata.obs[key].iloc[rows].astype("category").cat.remove_unused_categories().cat
        shades = [colours(adata, key)[name] for name in regimes.categories]
        scatter(c=to_rgba_array([*shades, LEFT_OUT])[regimes.codes])
        marks = [Line2D([], [], marker="o", linestyle="", color=shade) for shade in shades]
        ax.legend(marks, regimes.categories, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    else:
        name, top, label = SCALES[color]
        values = adata.obs[f"{key}_{color}"].to_numpy(float)[rows]
        scale = plt.get_cmap(name).with_extremes(bad=LEFT_OUT)
        ax.figure.colorbar(scatter(c=values, cmap=scale, vmin=0, vmax=top, plotnonfinite=True), ax=ax, label=label)
    return ax


def _draw_embedding(
    ax: Axes | None,
    adata: AnnData,
    result: Mapping[str, Any],
    key: str,
    color: str,
    components: tuple[int, int] | None,
    basis: str | None,
) -> Axes:
    params, arrows, groups = result["params"], result["params"]["velocity_key"], result["groups"]
    if arrows not in adata.obsm:
        raise ValueError(
            f"The velocities of basis {params['basis']!r} have been removed. Run sctwa.tl.dynamic_regime again."
        )
    cycling = np.where(groups["regime"] == "cycle", groups["n_cells"], 0)
    turning = result["planes"][cycling.argmax()] if cycling.any() else None
    embedding = Embedding.of(adata, params, basis, components, turning)
    ax = _scatter(ax, adata, embedding, key, color)
    embedding.draw_flow(ax, coordinates(adata, arrows), adata.obs[key].isin(REGIMES[:UNDETERMINED]).to_numpy())
    draw_attractors(ax, embedding.locate(result["centres"]), embedding.trace(result["routes"]))
    embedding.frame(ax)
    return ax


def _title(regime: str) -> str:
    return "+".join(
        f"{count} × {word}" if count > MOST_REPEATED else "+".join([word] * count)
        for word, count in Counter(regime.split("+")).items()
    )


def _draw_system(
    ax: Axes | None, adata: AnnData, result: Mapping[str, Any], key: str, color: str, components: tuple[int, int] | None
) -> Axes:
    """The starts, coloured by their fates. One variable is drawn against its rate of change."""
    if adata.n_vars == 1:
        plane, labels = np.array([[1.0, 0.0]]), [adata.var_names[0], f"change of {adata.var_names[0]}"]
        places = np.hstack([adata.obsm["X_state"], adata.obsm["velocity_state"]])
    else:
        plane, labels = axis_plane(list(adata.var_names), components)
        places = adata.obsm["X_state"] @ plane
    ax = _scatter(ax, adata, Embedding(np.arange(adata.n_obs), places, plane, labels), key, color)
    box, routes = adata.var[["low", "high"]].to_numpy().T @ plane, result["routes"] @ plane
    orbits, discrete = routes[np.isfinite(routes[..., 0])], adata.uns["system"]["kind"] == "map"
    shown = np.vstack([box, orbits, places])
    if "field" in result:
        draw_streamlines(ax, box, result["field"] if plane[0, 0] else result["field"].swapaxes(0, 1)[..., ::-1])
    elif not discrete and len(orbits) > len(routes):
        shown = orbits  # without streamlines to fill it, a wide box would only make the cycles small
    # A line through the states of these would cut across the attractor, or across the seam of a periodic variable.
    jumps = np.abs(np.roll(routes, 1, axis=1) - routes) > np.ptp(box, axis=0) / 2
    wraps = (jumps & (np.asarray(result.get("periodic", np.zeros(adata.n_vars))) @ plane > 0)).any(axis=(1, 2))
    dotted = result["attractors"]["regime"].isin(["chaos", "torus"]).to_numpy() | (wraps & (not discrete))
    for route in routes[dotted]:
        ax.plot(*route.T, ".", color="black", markersize=3, zorder=4)
    draw_attractors(ax, result["centres"][~dotted] @ plane, routes[~dotted], discrete=discrete)
    corners = corners_of(shown, trim=0)
    ax.set(xlim=corners[:, 0], ylim=corners[:, 1], xlabel=labels[0], ylabel=labels[1], title=_title(result["regime"]))
    return ax


def dynamic_regime(
    adata: Data,
    *,
    color: Literal["regime", "p_cycle", "phase"] = "regime",
    key: str = "regime",
    mod: str | None = None,
    basis: str | None = None,
    components: tuple[int, int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw cells under their streamlines, with each loop and its direction, and a dot where a flow ends.

    Parameters
    ----------
    adata
        The result of `tl.dynamic_regime` or of `model.dynamic_regime`.
    color
        What the cells' colour shows: their regime, their probability of cycling, or their phase.
    key
        The `key_added` of the result.
    mod
        The modality of a MuData. By default, the only one with the result.
    basis
        The embedding to draw cells on. By default the one that was analysed, or for the genes the UMAP if there is one.
    components
        Two dimensions, counted from 1. By default the first two, or, where cells cycle in a basis with
        more, the plane of the largest loop.
    ax
        The axes to draw on. By default, those of a new figure.
    """
    cells = Container.for_reading(adata, mod, key).adata
    result = read_result(cells, key, "dynamic_regime")
    available = ["regime", *(name for name in SCALES if f"{key}_{name}" in cells.obs)]
    if color not in available:
        raise ValueError(f"Cannot colour by {color!r}. Pass one of {available} as color=.")
    draw = _draw_system if "attractors" in result else partial(_draw_embedding, basis=basis)
    ax = draw(ax, cells, result, key, color, components)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
