"""What the network saw of each group."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from sctwa._anndata.containers import Container, Data
from sctwa._anndata.palettes import colours
from sctwa._anndata.results import read_result
from sctwa.pl.drawing import chosen_groups, draw_attractors, literal, panel_axes

MOST_PANELS = 60


def _draw_picture(ax: Axes, picture: np.ndarray, colour: str) -> None:
    u, v, density, coverage = np.moveaxis(picture.astype(float), -1, 0)
    shades = LinearSegmentedColormap.from_list("density", ["white", colour])
    ax.imshow(density, shades, vmin=0, vmax=1.1 * density.max() or 1, origin="lower", extent=(-1, 1, -1, 1))
    x, y = np.meshgrid(*[(np.arange(len(picture)) + 0.5) * 2 / len(picture) - 1] * 2)
    shown = coverage > 0.3
    shown[::2], shown[:, ::2] = False, False
    if shown.any():
        ax.quiver(x[shown], y[shown], u[shown], v[shown], angles="xy", scale=15, width=0.006, pivot="mid", color="0.15")
    else:
        ax.text(0, 0, "too few cells", ha="center", color="0.4")


def regime_panels(
    adata: Data,
    groups: Sequence[str] | str | None = None,
    *,
    key: str = "regime",
    mod: str | None = None,
    ncols: int = 4,
    ax: Axes | Sequence[Axes] | np.ndarray | None = None,
) -> np.ndarray:
    """Draw a panel for each group with the picture that the network read: density, and mean direction.

    Each group is in its own whitened frame, which may be turned or mirrored from the embedding.

    Parameters
    ----------
    adata
        The result of `tl.dynamic_regime`.
    groups
        The groups or regions to show, at most 60. By default, all.
    key, mod
        As for `pl.dynamic_regime`.
    ncols
        Panels in each row of a new figure.
    ax
        Axes to draw on, one for each group.

    Returns
    -------
    The axes, one for each group.
    """
    cells = Container.for_reading(adata, mod, key).adata
    result = read_result(cells, key, "dynamic_regime")
    if "pictures" not in result:
        raise ValueError("No network reads equations, so there are no panels. Use sctwa.pl.dynamic_regime.")
    table = result["groups"]
    names = chosen_groups(table, groups)
    if not 0 < len(names) <= MOST_PANELS:
        raise ValueError(
            f"There is room for 1 to {MOST_PANELS} panels, not {len(names)}. Choose some with groups=[...]."
        )
    axes = panel_axes(len(names), ax, ncols, (2.7, 3.05))
    for panel, name in zip(axes, names, strict=False):
        k = table.index.get_loc(name)
        row, origin, plane = table.iloc[k], result["origins"][k], result["planes"][k]
        _draw_picture(panel, result["pictures"][k], colours(cells, key)[row["regime"]])
        draw_attractors(panel, (result["centres"][[k]] - origin) @ plane, (result["routes"][[k]] - origin) @ plane)
        panel.set(xlim=(-1, 1), ylim=(-1, 1), xticks=[], yticks=[])
        verdict = f"{row['regime']} {row['p_' + row['regime']]:.2f}, {row['n_cells']} cells"
        panel.set_title(f"{literal(name)}\n{verdict}", fontsize=10)
    return axes
