"""Variables against time."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from sctwa._anndata.palettes import DISTINCT_COLOURS
from sctwa._anndata.records import stored_entry
from sctwa.pl.drawing import literal

STYLES = ("-", "--", ":", "-.")


def _most_moving(values: np.ndarray, derived: np.ndarray) -> np.ndarray:
    """As many variables as there are colours, in their own order."""
    ranges = np.nan_to_num(np.ptp(values, axis=0))
    own = np.flatnonzero(~derived) if not derived.all() else np.arange(len(derived))
    return np.sort(own[np.argsort(-ranges[own], kind="stable")[: len(DISTINCT_COLOURS)]])


def trajectory(
    adata: AnnData, variables: Sequence[str] | str | None = None, *, scaled: bool = False, ax: Axes | None = None
) -> Axes:
    """Draw a time course, with a line for each variable.

    Parameters
    ----------
    adata
        The result of `model.trajectory`.
    variables
        Any of `adata.var_names`. By default the system's variables, or the 12 that move furthest.
    scaled
        Whether to divide each by its greatest size, so that rare and abundant species can both be seen.
    ax
        The axes to draw on. By default, those of a new figure.
    """
    entry = stored_entry(adata, "trajectory") if isinstance(adata, AnnData) else None
    if entry is None or "time" not in adata.obs or 0 in adata.shape:
        raise ValueError("This is no time course. Pass the result of sctwa.model.trajectory(system, times).")
    values, derived, title = np.asarray(adata.X), adata.var["derived"].to_numpy(bool), ""
    if variables is None:
        columns = _most_moving(values, derived)
        if len(columns) < (count := np.sum(~derived)):
            title = f"the {len(columns)} of {count} variables that move furthest"
    else:
        names = [variables] if isinstance(variables, str) else list(variables)
        if (columns := adata.var_names.get_indexer(names)).min(initial=0) < 0 or not names:
            unknown = [name for name in names if name not in adata.var_names]
            raise ValueError(f"There are no variables {unknown}. Choose from {list(adata.var_names)}.")
    ax = plt.subplots(figsize=(7.5, 4), layout="constrained")[1] if ax is None else ax
    is_map, lines, labels = adata.uns["system"]["kind"] == "map", [], [literal(one) for one in adata.var_names[columns]]
    for k, column in enumerate(values[:, columns].T):
        size = (np.abs(column[np.isfinite(column)]).max(initial=0) or 1) if scaled else 1
        turn, colour = divmod(k, len(DISTINCT_COLOURS))
        style = {"marker": ".", "linewidth": 0.5} if is_map or adata.n_obs == 1 else {"linewidth": 1.5}
        lines += ax.plot(
            adata.obs["time"], column / size, STYLES[turn % len(STYLES)], color=DISTINCT_COLOURS[colour], **style
        )
    # Handed over like this, a name that starts with an underscore is shown too.
    ax.legend(lines, labels, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5), ncols=-(-len(lines) // 16))
    ax.set(xlabel="step" if is_map else "time", ylabel="share of the greatest size" if scaled else "value", title=title)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
