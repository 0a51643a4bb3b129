"""A transition path, among the cells or the states that it passes."""

from typing import Literal

import numpy as np
from matplotlib.axes import Axes

from sctwa._anndata.containers import Container, Data
from sctwa._anndata.palettes import DISTINCT_COLOURS, REGIME_COLOURS
from sctwa._anndata.results import read_result
from sctwa._core.cloud import lengths
from sctwa.pl.drawing import HALO, literal, panel_axes
from sctwa.pl.embedding import Embedding, axis_plane


def transition_path(
    adata: Data,
    *,
    kind: Literal["path", "barrier"] = "path",
    basis: str | None = None,
    components: tuple[int, int] | None = None,
    key: str = "path",
    mod: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a path with its saddle. Cells are coloured by their position on it, and are grey if they go elsewhere.

    Parameters
    ----------
    adata
        The result of `tl.transition_path` or of `model.transition_path`.
    kind
        `path`; or `barrier`, for how much of the barrier is climbed along it, which is all that one variable shows.
    basis, components
        As for `pl.dynamic_regime`. Of equations, `components` are two variables, counted from 1.
    key
        The `key_added` of the result.
    mod
        The modality of a MuData. By default, the only one with the result.
    ax
        The axes to draw on. By default, those of a new figure.
    """
    data = Container.for_reading(adata, mod, key).adata
    result = read_result(data, key, "transition_path")
    if kind not in ("path", "barrier"):
        raise ValueError(f"kind must be 'path' or 'barrier', not {kind!r}.")
    states, saddle, [ax] = result["states"], result["saddle"], panel_axes(1, ax, 1, (6, 4.8))
    ends = f"{literal(result['source'])} → {literal(result['target'])}"
    ax.set_title(f"{ends}\nbarrier {result['barrier_height']:.3g}, time {result['passage_time']:.3g}", fontsize=10)
    if kind == "barrier" or states.shape[1] == 1:
        along = np.append(0, np.cumsum(lengths(np.diff(states, axis=0))))
        ax.plot(along / along[-1], result["action"], color=DISTINCT_COLOURS[0])
        ax.set(xlabel="position on the path", ylabel="barrier climbed")
        ax.spines[["top", "right"]].set_visible(False)
        return ax
    marked = np.vstack([states, saddle]) if np.isfinite(saddle).all() else states
    if "basis" in result["params"]:
        shown = Embedding.of(data, result["params"], basis, components)
        positions = data.obs[f"{key}_position"].to_numpy(float)[shown.rows]
        shown.scatter(ax, color=REGIME_COLOURS["undetermined"], alpha=0.4)
        ax.figure.colorbar(
            shown.scatter(ax, c=positions, vmin=0, vmax=1), ax=ax, label="position on the path", shrink=0.8
        )
        shown.frame(ax)
        places = shown.locate(marked)
    else:
        plane, labels = axis_plane(list(data.var_names), components)
        ax.set(xlabel=labels[0], ylabel=labels[1])
        ax.update_datalim(
            (places := marked @ plane).mean(axis=0) + np.outer([-0.3, 0.3], [1, 1]) * np.ptp(places, axis=0).max()
        )
    line, style = places[: len(states)], {"markeredgecolor": "black", "linestyle": "", "markersize": 8, "zorder": 5}
    ax.plot(*line.T, color="black", linewidth=2, path_effects=HALO, zorder=4)
    for place, marker, colour, name in zip(
        (line[0], line[-1], *places[len(states) :]),
        "os^",
        ("white", "black", "#D55E00"),
        ("source", "target", "saddle"),
        strict=False,
    ):
        ax.plot(*place, marker=marker, color=colour, label=name, **style)
    ax.legend(fontsize=8, framealpha=0.7)
    return ax
