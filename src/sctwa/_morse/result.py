"""A Morse graph as tables and arrays, whether of equations or of cells."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sctwa._morse.classes import reduced
from sctwa._morse.conley.index import Index, index_text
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
    indices: Sequence[Index | None],
    sizes: np.ndarray,
    leads: np.ndarray,
    columns: Mapping[str, np.ndarray],
    chances: np.ndarray | None = None,
) -> dict[str, Any]:
    """What is stored of any Morse graph. All arguments have an entry, or a row and a column, for each set."""
    texts, (source, target) = np.array(names, object), reduced(leads).T
    nodes = {
        "stability": np.array([one.stability for one in descriptions], object),
        "shape": np.array([one.shape for one in descriptions], object),
        "size": sizes,
        "conley_index": np.array([index_text(index) for index in indices], object),
        **columns,
    }
    edges = {"source": texts[source], "target": texts[target]}
    return {
        "nodes": pd.DataFrame(nodes, pd.Index(texts, name="set")),
        "edges": pd.DataFrame(edges if chances is None else edges | {"probability": chances[source, target]}),
        "centres": np.array([one.centre for one in descriptions]),
    }
