"""Morse sets and their basins, beside their graph."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from mpl_toolkits.axes_grid1 import make_axes_locatable

from sctwa._anndata.containers import Container, Data
from sctwa._anndata.morse_keys import MorseKeys
from sctwa._anndata.results import read_result
from sctwa._morse.comparison import as_graph
from sctwa.pl.drawing import draw_streamlines, literal
from sctwa.pl.embedding import LEFT_OUT, Embedding, axis_plane
from sctwa.pl.graphs import draw_edges, draw_node, layout

MOST_LABELLED, MOST_PIXELS = 30, 1024
CLEARING = {"facecolor": "white", "edgecolor": "none", "pad": 0.5, "alpha": 0.85}
PALE = 0.3  # a basin's share of its attractor's colour


def _basin_colours(basins: pd.Series, palette: Mapping[str, str]) -> np.ndarray:
    own = basins.astype("category").cat
    shades = 1 - PALE * (1 - to_rgba_array([palette.get(name, LEFT_OUT) for name in own.categories]))
    return np.vstack([shades, to_rgba_array(LEFT_OUT)])[own.codes]


def _draw_cells(
    ax: Axes,
    adata: AnnData,
    result: Mapping[str, Any],
    keys: MorseKeys,
    palette: Mapping[str, str],
    components: tuple[int, int] | None,
    basis: str | None,
) -> np.ndarray:
    embedding = Embedding.of(adata, result["params"], basis, components)
    shades = _basin_colours(adata.obs[keys.basin].iloc[embedding.rows], palette)
    sets = adata.obs[keys.set].iloc[embedding.rows]
    for name in sets.dropna().unique():
        shades[(sets == name).to_numpy()] = to_rgba_array(palette.get(name, LEFT_OUT))
    embedding.scatter(ax, c=shades, alpha=1)
    flowing = ~adata.obs[keys.set].isin(result["nodes"].query("stability == 'undetermined'").index)
    embedding.draw_flow(ax, adata.obsm[keys.named("field")], flowing.to_numpy())
    embedding.frame(ax)
    return embedding.locate(result["centres"])


def _draw_boxes(
    ax: Axes,
    adata: AnnData,
    result: Mapping[str, Any],
    keys: MorseKeys,
    palette: Mapping[str, str],
    components: tuple[int, int] | None,
) -> np.ndarray:
    """Basins are shown in one and two dimensions; in more, they would hide each other."""
    low, high, shape = (np.asarray(result["grid"][name]) for name in ("low", "high", "shape"))
    states, arrows, d = np.asarray(adata.obsm["X_state"]), np.asarray(adata.obsm["velocity_state"]), len(shape)
    shades = _basin_colours(adata.obs[keys.basin], palette)
    own = np.repeat(to_rgba_array([palette[name] for name in result["nodes"].index]), result["nodes"]["size"], axis=0)
    if d == 1:
        ax.axhline(0, color="0.3", linewidth=0.5)
        ax.vlines(states[:, 0], 0, arrows[:, 0], colors=shades.tolist(), linewidth=max(0.5, 450 / len(states)))
        ax.plot(states[:, 0], arrows[:, 0], color="0.2", linewidth=1)
        ax.scatter(
            low + (result["boxes"][:, 0] + 0.5) * (high - low) / shape,
            np.zeros(len(own)),
            s=20,
            c=own,
            marker="s",
            zorder=3,
        )
        name, near = literal(adata.var_names[0]), 6 * np.nanmedian(np.abs(arrows))
        ax.set(xlabel=name, ylabel=f"change of {name}", ylim=np.clip(ax.get_ylim(), -near, near) if near else None)
        return result["centres"].reshape(-1, 1) * [1, 0]
    plane, labels = axis_plane(list(adata.var_names), components)
    axes, extent = plane.argmax(axis=0), tuple(np.ravel([low, high] @ plane, order="F"))
    if d == 2:
        (x, columns), (y, rows) = (np.unique(states[:, axis], return_inverse=True) for axis in axes)
        picture, field = np.ones((len(y), len(x), 4)), np.full((len(y), len(x), 2), np.nan)
        picture[rows, columns], field[rows, columns] = shades, arrows @ plane
        ax.imshow(picture, origin="lower", extent=extent, aspect="auto", interpolation="nearest")
        if adata.uns["system"]["kind"] == "flow" and min(len(x), len(y)) > 1:
            draw_streamlines(ax, np.array([[x[0], y[0]], [x[-1], y[-1]]]), field)
    sides = np.minimum(shape[axes], MOST_PIXELS)
    columns, rows = (result["boxes"][:, axes].astype(int) * sides // shape[axes]).T
    picture = np.zeros((*sides[::-1], 4))
    small_last = np.argsort(-np.repeat(*[result["nodes"]["size"].to_numpy()] * 2), kind="stable")
    picture[rows[small_last], columns[small_last]] = own[small_last]
    ax.imshow(picture, origin="lower", extent=extent, aspect="auto", zorder=3)
    ax.set(xlabel=labels[0], ylabel=labels[1], xlim=extent[:2], ylim=extent[2:])
    return result["centres"].reshape(-1, d) @ plane


def _draw_graph(ax: Axes, result: Mapping[str, Any], palette: Mapping[str, str], across: np.ndarray) -> None:
    nodes = result["nodes"]
    graph = as_graph(nodes.index, result["edges"][["source", "target"]].to_numpy())
    ax.set(xlim=(0, 1), ylim=(0, 1))
    ax.set_axis_off()
    if nodes.empty:
        ax.text(0.5, 0.5, "no recurrent set:\nevery orbit escapes", ha="center", color="0.3")
        return
    places, labelled = layout(graph, dict(zip(nodes.index, across, strict=True))), len(nodes) <= MOST_LABELLED
    draw_edges(ax, graph, places, (40, 11) if labelled else (3, 3))
    for name, row in nodes.iterrows():
        draw_node(ax, places[name], palette[name], row["shape"], 17 if labelled else 5)
        kind = row["shape"] if str(name).startswith(row["stability"]) else f"{row['stability']}, {row['shape']}"
        evidence = f"support {row['support']:.2f}" if "support" in row else row["conley_index"]
        if labelled:
            text = f"{literal(name)}\n{kind}" + (f"\n{evidence}" if len(nodes) <= 8 else "")
            ax.annotate(
                text,
                tuple(places[name]),
                (0, -11),
                textcoords="offset points",
                ha="center",
                va="top",
                fontsize=7.5,
                bbox=CLEARING,
            )


def morse_graph(
    adata: Data,
    *,
    key: str = "morse_graph",
    mod: str | None = None,
    basis: str | None = None,
    components: tuple[int, int] | None = None,
    ax: Axes | Sequence[Axes] | np.ndarray | None = None,
) -> Axes:
    """Draw the Morse sets in full colour and their basins in pale, beside the graph.

    In the graph a disc is a point, a ring is a cycle, and a square is another shape. For equations, grey boxes
    escape, and white ones are undecided.

    Parameters
    ----------
    adata
        The result of `tl.morse_graph` or of `model.morse_graph`.
    key
        The `key_added` of the result.
    mod
        The modality of a MuData. By default, the only one with the result.
    basis
        The embedding to draw cells on. By default the one that was analysed, or for the genes the UMAP if there is one.
    components
        Two dimensions, counted from 1. By default the first two.
    ax
        Two axes, for the sets and for the graph; or one, beside which room is made for the graph.

    Returns
    -------
    The axes of the sets.
    """
    cells, keys = Container.for_reading(adata, mod, key).adata, MorseKeys(key)
    result = read_result(cells, key, "morse_graph")
    if ax is None:
        ax = plt.subplots(1, 2, figsize=(10.5, 5), width_ratios=(1.6, 1), layout="constrained")[1]
    elif isinstance(ax, Axes):
        ax = [ax, make_axes_locatable(ax).append_axes("right", "60%", pad=0.1)]
    sets, graph = np.ravel(np.array(ax, object))
    palette = keys.palette(cells, result["nodes"].index)
    draw = _draw_boxes if "grid" in result else partial(_draw_cells, basis=basis)
    centres = draw(sets, cells, result, keys, palette, components)
    for (name, row), centre in zip(result["nodes"].iterrows(), centres, strict=True):
        if row["shape"] == "point":
            draw_node(sets, centre, palette[name], "point", 10)
    _draw_graph(graph, result, palette, centres[:, 0])
    sets.spines[["top", "right"]].set_visible(False)
    return sets
