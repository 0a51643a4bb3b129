"""Regimes on the embedding, or in phase space."""

from collections.abc import Mapping
from typing import Any, Literal

import matplotlib.pyplot as plt
import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from sctwa._anndata.bases import coordinates, position_key
from sctwa._anndata.containers import Container, Data
from sctwa._anndata.gene_layers import finite_rows
from sctwa._anndata.results import colours, read_result
from sctwa.pl.drawing import draw_attractors, draw_streamlines, literal, mean_flow

MOST_DRAWN = 50_000
SCALES = {"p_cycle": ("viridis", 1.0, "probability of cycling"), "phase": ("twilight", 2 * np.pi, "phase (radians)")}
LEFT_OUT = "#EEEEEE"


def _plane(
    adata: AnnData, result: Mapping[str, Any], dimensions: int, components: tuple[int, int] | None
) -> tuple[np.ndarray, list[str]]:
    """The projection to draw in, and the names of its axes."""
    basis, groups = result["params"]["basis"], result["groups"]
    cycling = np.where(groups["regime"] == "cycle", groups["n_cells"], 0)
    if components is None and dimensions > 2 and "planes" in result and cycling.any():
        plane = np.linalg.svd(result["planes"][cycling.argmax()], full_matrices=False)[0]
        return plane, [f"{basis}, plane of rotation {axis}" for axis in (1, 2)]
    chosen = [0, 1] if components is None else [number - 1 for number in components]
    if len(set(chosen)) != 2 or not all(0 <= axis < dimensions for axis in chosen):
        raise ValueError(f"Plotting needs two different components from 1 to {dimensions}, not {components}.")
    names = adata.var_names if "system" in adata.uns else [f"{basis} {axis + 1}" for axis in range(dimensions)]
    return np.eye(dimensions)[:, chosen], [names[axis] for axis in chosen]


def _corners(places: np.ndarray) -> np.ndarray:
    """A frame that a few far cells do not stretch."""
    low, high = np.quantile(places, (0.02, 0.98), axis=0)
    low, high = np.maximum(places.min(axis=0), 2 * low - high), np.minimum(places.max(axis=0), 2 * high - low)
    margin = np.where(high > low, 0.04 * (high - low), 1)
    return np.array([low - margin, high + margin])


def _draw_cells(ax: Axes, adata: AnnData, rows: np.ndarray, places: np.ndarray, key: str, color: str) -> None:
    style: dict[str, Any] = {"s": np.clip(45_000 / len(rows), 1.5, 50), "linewidths": 0, "rasterized": True}
    if color == "regime":
        regimes, palette = adata.obs[key].iloc[rows].astype("category").cat.remove_unused_categories(), colours(adata, key)
        shades = [palette[name] for name in regimes.cat.categories]
        ax.scatter(*places.T, c=to_rgba_array([*shades, LEFT_OUT])[regimes.cat.codes], alpha=0.7, **style)
        marks = [Line2D([], [], marker="o", linestyle="", color=shade) for shade in shades]
        ax.legend(marks, regimes.cat.categories, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
        return
    name, top, label = SCALES[color]
    values = adata.obs[f"{key}_{color}"].to_numpy(float)[rows]
    scale = plt.get_cmap(name).with_extremes(bad=LEFT_OUT)
    ax.figure.colorbar(ax.scatter(*places.T, c=values, cmap=scale, vmin=0, vmax=top, plotnonfinite=True, **style), ax=ax, label=label)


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
    params = result["params"]
    if (where := position_key(cells, params["basis"])) is None or params["velocity_key"] not in cells.obsm:
        raise ValueError(f"Basis {params['basis']!r} or its velocities have been removed. Run sctwa.tl.dynamic_regime again.")
    positions, velocities = coordinates(cells, where), coordinates(cells, params["velocity_key"])
    plane, labels = _plane(cells, result, positions.shape[1], components)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(finite_rows(positions)))[:MOST_DRAWN]
    places, routes = positions[rows] @ plane, result["routes"] @ plane

    ax = plt.subplots(figsize=(7, 5), layout="constrained")[1] if ax is None else ax
    _draw_cells(ax, cells, rows, places, key, color)
    discrete = False
    if "attractors" in result:
        box = cells.var[["low", "high"]].to_numpy().T @ plane
        shown = np.vstack([box, routes[np.isfinite(routes[..., 0])]])
        corners, discrete = np.array([shown.min(axis=0), shown.max(axis=0)]), cells.uns["system"]["kind"] == "map"
        if "field" in result:
            draw_streamlines(ax, box, result["field"] if plane[0, 0] else result["field"].swapaxes(0, 1)[..., ::-1])
        ax.set_title(result["regime"])
    else:
        corners, judged = _corners(places), cells.obs[key].notna().to_numpy()[rows]
        if judged.any():
            draw_streamlines(ax, corners, mean_flow(places[judged], velocities[rows[judged]] @ plane, corners))
        ax.set(xticks=[], yticks=[])
    draw_attractors(ax, result["centres"] @ plane, routes, discrete=discrete)
    ax.set(xlim=corners[:, 0], ylim=corners[:, 1], xlabel=literal(labels[0]), ylabel=literal(labels[1]))
    ax.spines[["top", "right"]].set_visible(False)
    return ax
