"""Regimes on the embedding, or in phase space."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal

import matplotlib.pyplot as plt
import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from sctwa._anndata.bases import coordinates, finite_rows, position_key
from sctwa._anndata.containers import Container, Data
from sctwa._anndata.results import colours, read_result
from sctwa.pl.drawing import draw_attractors, draw_streamlines, literal, mean_flow

MOST_DRAWN = 50_000
SCALES = {"p_cycle": ("viridis", 1.0, "probability of cycling"), "phase": ("twilight", 2 * np.pi, "phase (radians)")}
LEFT_OUT = "#EEEEEE"


def _axis_plane(names: Sequence[str], components: tuple[int, int] | None) -> tuple[np.ndarray, list[str]]:
    """The projection onto two of the named dimensions, and their names."""
    chosen = [0, 1] if components is None else [number - 1 for number in components]
    if len(set(chosen)) != 2 or not all(0 <= axis < len(names) for axis in chosen):
        raise ValueError(f"Plotting needs two different components from 1 to {len(names)}, not {components}.")
    return np.eye(len(names))[:, chosen], [literal(names[axis]) for axis in chosen]


def _corners(places: np.ndarray, trim: float = 0.02) -> np.ndarray:
    """A frame that a few far cells do not stretch."""
    low, high = np.quantile(places, (trim, 1 - trim), axis=0)
    low, high = np.maximum(places.min(axis=0), 2 * low - high), np.minimum(places.max(axis=0), 2 * high - low)
    margin = np.where(high > low, 0.04 * (high - low), 1)
    return np.array([low - margin, high + margin])


def _scatter(ax: Axes | None, adata: AnnData, rows: np.ndarray, places: np.ndarray, key: str, color: str) -> Axes:
    ax = plt.subplots(figsize=(7, 5), layout="constrained")[1] if ax is None else ax
    x, y = places.T
    scatter = partial(ax.scatter, x, y, s=np.clip(45_000 / len(rows), 1.5, 50), lw=0, alpha=0.7, rasterized=True)
    if color == "regime":
        regimes = adata.obs[key].iloc[rows].astype("category").cat.remove_unused_categories().cat
        shades = [colours(adata, key)[name] for name in regimes.categories]
        scatter(c=to_rgba_array([*shades, LEFT_OUT])[regimes.codes])
        marks = [Line2D([], [], marker="o", linestyle="", color=shade) for shade in shades]
        ax.legend(marks, regimes.categories, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    else:
        name, top, label = SCALES[color]
        values, scale = (
            adata.obs[f"{key}_{color}"].to_numpy(float)[rows],
            plt.get_cmap(name).with_extremes(bad=LEFT_OUT),
        )
        ax.figure.colorbar(scatter(c=values, cmap=scale, vmin=0, vmax=top, plotnonfinite=True), ax=ax, label=label)
    return ax


def _draw_embedding(
    ax: Axes | None, adata: AnnData, result: Mapping[str, Any], key: str, color: str, components: tuple[int, int] | None
) -> Axes:
    basis, arrows, groups = result["params"]["basis"], result["params"]["velocity_key"], result["groups"]
    if (where := position_key(adata, basis)) is None or arrows not in adata.obsm:
        raise ValueError(f"Basis {basis!r} or its velocities have been removed. Run sctwa.tl.dynamic_regime again.")
    positions, velocities = coordinates(adata, where), coordinates(adata, arrows)
    plane, labels = _axis_plane([f"{basis} {axis + 1}" for axis in range(positions.shape[1])], components)
    cycling = np.where(groups["regime"] == "cycle", groups["n_cells"], 0)
    if components is None and len(plane) > 2 and cycling.any():
        plane = np.linalg.svd(result["planes"][cycling.argmax()], full_matrices=False)[0]
        labels = [f"{literal(basis)}, plane of rotation {axis}" for axis in (1, 2)]
    rows = np.random.default_rng(0).permutation(np.flatnonzero(finite_rows(positions)))[:MOST_DRAWN]
    places, judged = positions[rows] @ plane, adata.obs[key].notna().to_numpy()[rows]
    ax, corners = _scatter(ax, adata, rows, places, key, color), _corners(places)
    if judged.any():
        draw_streamlines(ax, corners, mean_flow(places[judged], velocities[rows[judged]] @ plane, corners))
    draw_attractors(ax, result["centres"] @ plane, result["routes"] @ plane)
    ax.set(xlim=corners[:, 0], ylim=corners[:, 1], xlabel=labels[0], ylabel=labels[1], xticks=[], yticks=[])
    return ax


def _draw_system(
    ax: Axes | None, adata: AnnData, result: Mapping[str, Any], key: str, color: str, components: tuple[int, int] | None
) -> Axes:
    """The starts, coloured by their fates. One variable is drawn against its rate of change."""
    if adata.n_vars == 1:
        plane, labels = np.array([[1.0, 0.0]]), [adata.var_names[0], f"change of {adata.var_names[0]}"]
        places = np.hstack([adata.obsm["X_state"], adata.obsm["velocity_state"]])
    else:
        plane, labels = _axis_plane(list(adata.var_names), components)
        places = adata.obsm["X_state"] @ plane
    ax = _scatter(ax, adata, np.arange(adata.n_obs), places, key, color)
    box, routes = adata.var[["low", "high"]].to_numpy().T @ plane, result["routes"] @ plane
    orbits, discrete = routes[np.isfinite(routes[..., 0])], adata.uns["system"]["kind"] == "map"
    shown = np.vstack([box, orbits, places])
    if "field" in result:
        draw_streamlines(ax, box, result["field"] if plane[0, 0] else result["field"].swapaxes(0, 1)[..., ::-1])
    elif not discrete and len(orbits) > len(routes):
        shown = orbits  # without streamlines to fill it, a wide box would only make the cycles small
    draw_attractors(ax, result["centres"] @ plane, routes, discrete=discrete)
    corners = _corners(shown, trim=0)
    ax.set(xlim=corners[:, 0], ylim=corners[:, 1], xlabel=labels[0], ylabel=labels[1], title=result["regime"])
    return ax


def dynamic_regime(
    adata: Data,
    *,
    color: Literal["regime", "p_cycle", "phase"] = "regime",
    key: str = "regime",
    mod: str | None = None,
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
    components
        Two dimensions, counted from 1. By default the first two, or, where cells cycle in a basis with
        more, the plane of the largest loop.
    ax
        The axes to draw on. By default, those of a new figure.
    """
    cells = Container.of(adata, mod, key=key).adata
    result = read_result(cells, key, "dynamic_regime")
    available = ["regime", *(name for name in SCALES if f"{key}_{name}" in cells.obs)]
    if color not in available:
        raise ValueError(f"Cannot colour by {color!r}. Pass one of {available} as color=.")
    draw = _draw_system if "attractors" in result else _draw_embedding
    ax = draw(ax, cells, result, key, color, components)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
