"""A Morse graph as tables and arrays, whether of equations or of cells."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sctwa._morse.description import Description


def listing_order(descriptions: Sequence[Description], leads: np.ndarray) -> np.ndarray:
    """From the top of the graph down, and then by position."""
    keys = [
        (one.stability == "attractor", -below, *one.centre)
        for one, below in zip(descriptions, leads.sum(axis=1), strict=True)
    ]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), int)


def tables(
    names: Sequence[str],
    descriptions: Sequence[Description],
    indices: Sequence[str],
    sizes: np.ndarray,
    edges: np.ndarray,
    columns: Mapping[str, np.ndarray],
) -> dict[str, Any]:
    """What is stored of any Morse graph. `edges` are pairs of sets, and the others have an entry for each set."""
    texts, (source, target) = np.array(names, object), edges.T
    nodes = {
        "stability": np.array([one.stability for one in descriptions], object),
        "shape": np.array([one.shape for one in descriptions], object),
        "size": sizes,
        "conley_index": np.array(indices, object),
        **columns,
    }
    return {
        "nodes": pd.DataFrame(nodes, pd.Index(texts, name="set")),
        "edges": pd.DataFrame({"source": texts[source], "target": texts[target]}),
        "centres": np.array([one.centre for one in descriptions]),
    }
