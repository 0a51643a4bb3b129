"""A landscape from above, from the side, or along its cycle."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from sctwa._anndata.bases import coordinates
from sctwa._anndata.cells import analysed_key
from sctwa._anndata.containers import Container, Data
from sctwa._anndata.palettes import DISTINCT_COLOURS
from sctwa._anndata.results import read_result
from sctwa.pl.drawing import HALO, chosen_groups, literal, panel_axes, phase_axis
from sctwa.pl.embedding import MOST_DRAWN

ARROWS = 26  # along each axis
MARKS = {"basin": ("o", "white"), "checkpoint": ("^", "#D55E00")}


@dataclass(frozen=True)
class _Panel:
    title: str
    potential: np.ndarray
    flux: np.ndarray
    features: pd.DataFrame
    profile: pd.DataFrame
    cells: np.ndarray


def _panels(
    container: Container, result: Mapping[str, Any], groups: Sequence[str] | str | None, key: str
) -> list[_Panel]:
    adata = container.adata
    where = analysed_key(adata, result["params"]) if "basis" in result["params"] else None
    cells = np.empty((0, 2)) if where is None else coordinates(adata, where) @ result["loadings"]
    if len(cells) and (potential := adata.obs.get(f"{key}_potential")) is not None:
        cells[potential.isna()] = np.nan  # they were masked
    features, profile = result["features"], result["profile"]
    if "groups" not in result:
        if groups is not None:
            raise ValueError("This landscape has no groups. Make one with sctwa.tl.ddga_landscape(adata, groupby=...).")
        return [_Panel("", result["potential"], result["flux"], features, profile, cells)]
    table, column = result["groups"], result["params"]["groupby"]
    names = chosen_groups(table, groups)
    is_known = len(cells) and any(column in one.obs for one in (adata, container.data))
    labels = np.asarray(container.groups(column), object) if is_known else np.full(len(cells), None)
    return [
        _Panel(
            literal(name) + ("" if status == "fitted" else f": {status}"),
            -np.log(result["group_density"][k]),
            result["group_flux"][k],
            features[features["group"] == name],
            profile[profile["group"] == name],
            cells[labels == name],
        )
        for name, k, status in zip(names, table.index.get_indexer(names), table.loc[names, "status"], strict=True)
    ]


def _mark(ax: Axes, features: pd.DataFrame, columns: list[str]) -> None:
    for kind, (marker, colour) in MARKS.items():
        if len(own := features[features["kind"] == kind]):
            style = {"linestyle": "", "markerfacecolor": colour, "markeredgecolor": "black", "markersize": 7}
            ax.plot(*own[columns].to_numpy().T, marker=marker, label=kind, zorder=10, **style)  # type: ignore[arg-type]


def _draw_contours(ax: Axes, x: np.ndarray, y: np.ndarray, panel: _Panel, scale: Normalize, longest: float) -> None:
    levels = np.linspace(scale.vmin or 0, scale.vmax or 1, 17)
    across, up = panel.cells[:: len(panel.cells) // MOST_DRAWN + 1].T
    ax.scatter(across, up, s=2, color="0.35", alpha=0.35, lw=0, zorder=2, rasterized=True)
    ax.set(xlim=x[[0, -1]], ylim=y[[0, -1]])
    if np.isnan(panel.potential).all():
        return
    ax.contourf(x, y, panel.potential.T, levels, cmap="viridis", norm=scale)
    # Each arrow is the strongest of its block, or a thin stream would slip between them.
    strength, picked = np.linalg.norm(panel.flux / [np.ptp(x), np.ptp(y)], axis=2), []
    for rows in np.array_split(np.arange(len(x)), min(ARROWS, len(x))):
        for columns in np.array_split(np.arange(len(y)), min(ARROWS, len(y))):
            i, j = np.unravel_index(strength[np.ix_(rows, columns)].argmax(), (len(rows), len(columns)))
            picked.append((rows[i], columns[j]))
    i, j = np.transpose([cell for cell in picked if strength[cell] > 0.1 * longest] or np.empty((0, 2), int))
    if len(i):
        arrows = panel.flux[i, j] / np.sqrt(strength[i, j] * longest)[:, None] / ARROWS
        ax.quiver(
            x[i],
            y[j],
            *arrows.T,
            angles="xy",
            scale_units="xy",
            scale=0.9,
            color="white",
            edgecolor="0.2",  # on a thin ridge, white alone would rub it out
            linewidth=0.3,
            width=0.004,
            pivot="mid",
            zorder=3,
        )
    _mark(ax, panel.features, ["x", "y"])


def _draw_surface(ax: Any, x: np.ndarray, y: np.ndarray, panel: _Panel, scale: Normalize) -> None:
    heights = np.minimum(panel.potential, scale.vmax or np.inf)
    if not np.isnan(heights).all():
        shades = plt.get_cmap("viridis")(scale(heights))
        mesh = np.meshgrid(x, y, indexing="ij")
        ax.plot_surface(
            *mesh, heights, facecolors=shades, rcount=130, ccount=130, linewidth=0, shade=False, rasterized=True
        )
        _mark(ax, panel.features, ["x", "y", "potential"])
    ax.set_zlim(scale.vmin, scale.vmax)
    ax.set_box_aspect((1, 1, 0.25))  # flat and seen from high up, or the walls would hide the valley
    ax.view_init(62, -65)
    ax.locator_params(nbins=3)
    ax.set_zticks([])  # the colour bar has the heights


def _draw_along_cycles(ax: Axes, panels: list[_Panel]) -> None:
    curves = [
        (panel, name, own)
        for panel in panels
        for name, own in panel.profile.dropna(subset="phase").groupby("attractor", observed=True)
    ]
    if not curves:
        raise ValueError("This landscape has no cycle to follow. Pass kind='contour' or kind='surface'.")
    for k, (panel, name, own) in enumerate(curves):
        label = f"{panel.title} {name}".strip() if len(curves) > 1 else None
        ax.plot(own["phase"], own["potential"], color=DISTINCT_COLOURS[k % len(DISTINCT_COLOURS)], label=label)
    features = pd.concat([panel.features for panel in panels]).dropna(subset="phase")
    _mark(ax, features, ["phase", "potential"])
    for row in features[features["kind"] == "checkpoint"].itertuples() if len(curves) == 1 else ():
        ax.annotate(
            f"+{row.barrier_height:.2f}",
            (row.phase, row.potential),
            (0, 7),
            textcoords="offset points",
            ha="center",
            fontsize=8,
            path_effects=HALO,
        )
    phase_axis(ax, "phase (radians, even in time)")
    ax.margins(y=0.12)


def ddga_landscape(
    adata: Data,
    *,
    kind: Literal["contour", "surface", "cycle"] = "contour",
    groups: Sequence[str] | str | None = None,
    depth: float | None = None,
    key: str = "landscape",
    mod: str | None = None,
    ax: Axes | Sequence[Axes] | np.ndarray | None = None,
) -> Axes | np.ndarray:
    """Draw a landscape, with its basins as circles and its checkpoints as triangles.

    Parameters
    ----------
    adata
        The result of `tl.ddga_landscape` or of `model.ddga_landscape`.
    kind
        `contour`, with arrows of probability flux; `surface`, in three dimensions; or `cycle`, the potential along it.
    groups
        Of a result with `groupby`, those to show, each in a panel, on one scale. By default, all.
    depth
        How far above its lowest point the potential is shown. By default 6, or up to 12 to take in every checkpoint.
    key
        The `key_added` of the result.
    mod
        The modality of a MuData. By default, the only one with the result.
    ax
        The axes to draw on: one for each panel, and for a surface with `projection="3d"`.

    Returns
    -------
    The axes, or an array of them if there are several panels.
    """
    container = Container.for_reading(adata, mod, key)
    result = read_result(container.adata, key, "ddga_landscape")
    if kind not in ("contour", "surface", "cycle") or not (depth is None or depth > 0):
        raise ValueError(f"kind must be 'contour', 'surface' or 'cycle', and depth positive; not {kind!r} and {depth}.")
    panels, x, y = _panels(container, result, groups, key), result["x"], result["y"]
    height = "potential, −log density" + (" (relative units)" if result["relative"] else "")
    shares = (f" ({share:.0%})" if np.isfinite(share) else "" for share in result["variance_shares"])
    labels = [literal(name) + share for name, share in zip(result["axes"], shares, strict=True)]
    lowest = np.min([panel.potential.min() for panel in panels if np.isfinite(panel.potential).all()] or [0])
    depth = depth or float(np.clip(max([lowest, *result["features"]["potential"]]) - lowest + 2, 6, 12))
    scale = Normalize(lowest, lowest + depth)
    if kind == "cycle" or len(y) == 1:
        [axes] = panel_axes(1, ax, 1, (6.5, 4))
        if kind == "cycle":
            _draw_along_cycles(axes, panels)
        else:
            axes.plot(x, result["potential"][:, 0], color=DISTINCT_COLOURS[0])
            _mark(axes, result["features"], ["x", "potential"])
            axes.set(xlabel=labels[0], ylim=(lowest - 0.5, max([lowest, *result["features"]["potential"]]) + depth / 2))
        axes.set_ylabel(height)
        axes.spines[["top", "right"]].set_visible(False)
        shown = np.array([axes])
    else:
        shown = panel_axes(
            len(panels), ax, 3, (6.5, 4.8) if len(panels) == 1 else (4.4, 3.7), "3d" if kind == "surface" else None
        )
        # Flux that is next to nothing, as at equilibrium, is not blown up into arrows.
        noise = np.max(result["diffusion"]) * np.exp(-lowest) / (np.ptp(x) * np.ptp(y))
        longest = np.nanmax(
            [noise, *(np.linalg.norm(one.flux / [np.ptp(x), np.ptp(y)], axis=2).max() for one in panels)]
        )
        for axes, panel in zip(shown, panels, strict=True):
            if kind == "surface":
                _draw_surface(axes, x, y, panel, scale)
            else:
                _draw_contours(axes, x, y, panel, scale, longest)
            axes.set(xlabel=labels[0], ylabel=labels[1], title=panel.title)
        shown[0].figure.colorbar(
            plt.cm.ScalarMappable(scale, "viridis"),
            ax=list(shown),
            label=height,
            shrink=0.8,
            pad=0.08 if kind == "surface" else 0.03,
        )
    fullest = max(shown, key=lambda axes: len(axes.get_legend_handles_labels()[0]))
    if fullest.get_legend_handles_labels()[0]:
        fullest.legend(fontsize=8, framealpha=0.7, loc="upper right" if kind == "surface" else "best")
    return shown[0] if len(shown) == 1 else shown
