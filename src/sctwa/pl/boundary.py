"""Where regimes change: along covariates, or over parameters."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from sctwa._anndata.containers import Container, Data
from sctwa._anndata.palettes import colours, label_colours
from sctwa._anndata.results import read_result
from sctwa.pl.covariates import draw_covariates
from sctwa.pl.parameters import draw_parameters


def bifurcation_boundary(
    adata: Data,
    *,
    plane: Sequence[str] | None = None,
    at: Mapping[str, float] | None = None,
    key: str = "bifurcation",
    mod: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw samples along their covariates with each transition's interval, or a map of parameters with its boundaries.

    On a map, dots are the evaluated points, and each class of Morse graphs is shown by its graph.

    Parameters
    ----------
    adata
        The result of `tl.bifurcation_boundary` or of `model.bifurcation_boundary`.
    plane
        Two covariates or parameters. By default the first two that vary.
    at
        The values of the other parameters; the nearest on the grid are taken. By default, their middle ones.
    key
        The `key_added` of the result.
    mod
        The modality of a MuData. By default, the only one with the result.
    ax
        The axes to draw on. By default, those of a new figure.
    """
    data, at = Container.for_reading(adata, mod, key).adata, dict(at or {})
    result = read_result(data, key, "bifurcation_boundary")
    of_cells = "samples" in result
    names = list(result["params"]["along" if of_cells else "axes"])
    free = [name for name in names if of_cells or (name not in at and data.obs[name].nunique() > 1)]
    shown = free[:2] if plane is None else list(plane)
    if (
        not {*shown, *at} <= set(names)
        or (at and of_cells)
        or (plane is not None and len(set(shown) - set(at)) != 2)
        or not (shown or of_cells)
    ):
        raise ValueError(
            f"plane must name two of {names}, and at= only other parameters of a sweep; not {plane} and {at}."
        )
    size = (7.5, 2.2) if not of_cells and len(shown) == 1 else (7.5, 5)
    ax = plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax
    if of_cells:
        draw_covariates(ax, result, colours(data, f"{key}_regime"), [names.index(name) for name in shown])
        ax.spines[["top", "right"]].set_visible(False)
        return ax
    obs, fixed = data.obs, []
    for name in (name for name in names if name not in shown):
        values = np.unique(obs[name])
        value = values[np.abs(values - at[name]).argmin() if name in at else len(values) // 2]
        obs = obs[obs[name] == value]
        fixed.append(f"{name} = {value:.4g}")
    draw_parameters(ax, obs, result, colours(data, "label", label_colours(data.obs["label"].cat.categories)), shown)
    ax.set_title(", ".join(fixed), fontsize=10)
    return ax
