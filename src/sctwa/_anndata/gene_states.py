"""The states of an object's cells, from its gene-level velocities."""

import numpy as np
from tqdm.auto import tqdm

from sctwa._anndata.bases import finite_rows
from sctwa._anndata.expression import SMOOTHED
from sctwa._anndata.gene_layers import GeneLayers, spaced_rows
from sctwa._core.cloud import Cloud, blocks
from sctwa._core.compiling import one_blas_thread
from sctwa._fit.genes import Loadings, smoother

MOST_SAMPLED = 4000  # cells that fix the loadings; a type of 0.5% of them still has 20
DROPOUT = 0.2  # a share of zeros that counts exceed, and expression that was averaged or modelled seldom does


def gene_states(genes: GeneLayers, rows: np.ndarray) -> Cloud:
    """NaN for cells that are not among these, or have a NaN in a gene."""
    sample = Cloud(*genes.read(rows[spaced_rows(len(rows), MOST_SAMPLED)]))
    if not (usable := finite_rows(sample.positions) & finite_rows(sample.velocities)).any():
        raise ValueError(
            f"layers[{genes.vkey!r}] or its expression has a NaN for every cell that is chosen. "
            "Recompute it with scv.tl.velocity(adata, mode='deterministic'), or pass an embedding as basis=."
        )
    is_raw = genes.xkey not in SMOOTHED and np.mean(sample.positions == 0) > DROPOUT
    with one_blas_thread():
        smooth = smoother(sample[usable]) if is_raw else lambda cells: cells
        loadings = Loadings.fit(smooth(sample[usable]))
    states = np.full((2, genes.adata.n_obs, loadings.matrix.shape[1]), np.nan, np.float32)
    for block in tqdm(blocks(rows, len(genes.fitted)), "Reading genes", delay=3, leave=False):
        with np.errstate(invalid="ignore"):
            own = loadings.states(
                smooth(sample if len(block) == len(sample) == len(rows) else Cloud(*genes.read(block)))
            )
        states[:, block] = own.positions, own.velocities
    return Cloud(*states)
