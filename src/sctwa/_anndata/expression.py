"""The expression of a sample of cells, and the phases that tools have given them."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sctwa._anndata.bases import main_matrix
from sctwa._anndata.gene_layers import read_rows
from sctwa._anndata.records import serial
from sctwa._anndata.results import read_result
from sctwa._genes.ranking import Expression

MOST_CELLS, FEWEST_CELLS = 2000, 20
PHASE_KEYS = ("landscape", "regime")
SMOOTHED = ("Ms", "Mu", "M_s", "M_u")


def read_expression(adata: AnnData, rows: np.ndarray, layer: str | None) -> Expression:
    """Of `X`, or without one of the spliced counts."""
    if layer in SMOOTHED:
        raise ValueError(
            f"layers[{layer!r}] is smoothed, so every gene would seem to follow its neighbours. Pass layer='spliced'."
        )
    layer = layer or ("spliced" if main_matrix(adata) is None else None)
    if adata.n_vars == 0 or (layer is not None and layer not in adata.layers):
        raise ValueError(
            f"There is no expression in X or in layers[{layer!r}]. Pass one of {list(adata.layers)} as layer=."
        )
    expression = Expression.of(
        read_rows(main_matrix(adata) if layer is None else adata.layers[layer], rows, np.arange(adata.n_vars))
    )
    if len(rows) < FEWEST_CELLS or len(expression.testable) < 2:
        raise ValueError(
            f"Testing needs {FEWEST_CELLS} cells, and two genes that are each seen in ten; there are {len(rows)} cells."
        )
    return expression


def sampled(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rows if len(rows) <= MOST_CELLS else np.sort(rng.choice(rows, MOST_CELLS, replace=False))


def cycles(adata: AnnData, key: str | None) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Each cell's phase, and the rows of each loop, the largest first. By default, of the newest result."""
    key = key or max(PHASE_KEYS, key=lambda name: serial(adata, name))
    result = read_result(adata, key, "ddga_landscape", "dynamic_regime")
    if f"{key}_phase" not in adata.obs:
        raise ValueError(f"The result {key!r} has no phase. Pass the key of sctwa.tl.ddga_landscape or dynamic_regime.")
    phases = adata.obs[f"{key}_phase"].to_numpy(float)
    loops = adata.obs[f"{key}_{'attractor' if 'density' in result else 'group'}"].astype(object)
    if "density" in result:
        loops = loops.where(loops.str.startswith("cycle", na=False))
        if column := result["params"].get("groupby"):
            loops = adata.obs[column].astype(str) + ": " + loops if column in adata.obs else loops
    members = pd.Series(np.arange(adata.n_obs)).groupby(loops.where(np.isfinite(phases)).to_numpy()).indices
    if not members:
        raise ValueError(f"No cell cycles in the result {key!r}, so there is no phase to follow.")
    return phases, dict(sorted(members.items(), key=lambda item: -len(item[1])))
