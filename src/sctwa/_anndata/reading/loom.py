"""A loom of velocyto, kb or anndata. Its layers are dense, and genes by cells."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, vstack

from sctwa._anndata.reading.annotated import check_layers, from_annotations
from sctwa._anndata.reading.counts import Counts
from sctwa._anndata.reading.errors import blaming

CELLS_AT_ONCE = 512  # a multiple of the 64 in loompy's chunks, so that none is decompressed twice


def _read_layer(layer: Any) -> csr_matrix:
    """`anndata.io.read_loom` decompresses each layer twice, and the main matrix too, which is only their sum."""
    blocks = []
    for start in range(0, layer.shape[1], CELLS_AT_ONCE):
        block = layer[:, start : start + CELLS_AT_ONCE]
        genes, cells = np.divmod(places := np.flatnonzero(block != 0), block.shape[1])
        blocks.append(csr_matrix((block.ravel()[places].astype(np.float32), (cells, genes)), block.shape[::-1]))
    return vstack(blocks, "csr")


def _read_attributes(attributes: Any, length: int) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """The columns, and the embeddings."""
    arrays = dict(attributes.items())
    columns = {name: values for name, values in arrays.items() if values.ndim == 1}
    return pd.DataFrame(columns, range(length)), {name: arrays[name] for name in arrays if name not in columns}


def read(path: Path) -> Counts:
    import loompy

    # Validation refuses files for what does not matter here, such as a missing group of graphs.
    with blaming(path, "a loom file"), loompy.connect(str(path), "r", validate=False) as loom:
        layers = {name: _read_layer(layer) for name, layer in loom.layers.items() if name not in ("", "matrix")}
        (var, varm), (obs, obsm) = map(_read_attributes, (loom.ra, loom.ca), loom.shape)
    check_layers(layers, path)
    return from_annotations(layers, obs, var, obsm=obsm, varm=varm)
