"""Expression along the phase of a loop."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from sctwa._anndata.containers import Container, Data
from sctwa._anndata.expression import PHASE_KEYS, cycles, read_expression, sampled
from sctwa._anndata.palettes import REGIME_COLOURS
from sctwa.pl.drawing import ALONG, literal, panel_axes, phase_axis, running_weights

MOST_GENES = 60


def cycle_genes(
    adata: Data,
    genes: Sequence[str] | str,
    *,
    cycle: str | None = None,
    key: str | None = None,
    layer: str | None = None,
    mod: str | None = None,
    ncols: int = 4,
    ax: Axes | Sequence[Axes] | np.ndarray | None = None,
) -> np.ndarray:
    """Draw each gene's expression along the phase, with its running mean.

    Parameters
    ----------
    adata
        With the result of `tl.cycle_phase`, `tl.ddga_landscape` or `tl.dynamic_regime`.
    genes
        Up to 60, such as the first of `tl.cycle_genes(adata)["gene"]`.
    cycle
        The loop, as that table names it. By default, the largest.
    key, layer, mod
        As for `tl.cycle_genes`.
    ncols
        Panels in each row of a new figure.
    ax
        Axes to draw on, one for each gene.

    Returns
    -------
    The axes, one for each gene.
    """
    cells = Container.for_reading(adata, mod, key or PHASE_KEYS).adata
    names = [genes] if isinstance(genes, str) else list(genes)
    phases, loops = cycles(cells, key)
    if unknown := [name for name in names if name not in cells.var_names]:
        raise ValueError(f"There are no genes {unknown} in var_names. Take some from sctwa.tl.cycle_genes(adata).")
    if not 0 < len(names) <= MOST_GENES or (cycle is not None and cycle not in loops):
        raise ValueError(f"Pass 1 to {MOST_GENES} genes, and one of {list(loops)} as cycle=.")
    rows = sampled(loops[cycle or next(iter(loops))], np.random.default_rng(0))
    values, weights = read_expression(cells, rows, layer).values, running_weights(phases[rows])
    axes = panel_axes(len(names), ax, ncols, (2.9, 2.3))
    for k, (panel, name) in enumerate(zip(axes, names, strict=True)):
        own = values[:, np.argmax(cells.var_names == name)]
        panel.scatter(phases[rows], own, s=6, color="0.6", lw=0, rasterized=True)
        panel.plot(ALONG, weights @ own, color=REGIME_COLOURS["cycle"], linewidth=2)
        phase_axis(panel, "phase (radians)")
        panel.set(title=literal(name), ylabel="" if k % ncols else "log expression")
        panel.spines[["top", "right"]].set_visible(False)
    return axes
