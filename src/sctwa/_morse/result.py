"""A Morse graph as tables and arrays, whether of equations or of cells."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sctwa._morse.conley.index import Index, index_text
from sctwa._morse.description import Description
from sctwa._morse.grid import Grid

STABILITIES = ("repeller", "saddle", "attractor")


def reduced(leads: np.ndarray) -> np.ndarray:
    """The pairs of a partial order that no others imply."""
    steps = leads.astype(np.float32)
    return np.argwhere(leads & (steps @ steps == 0))


def listing_order(descriptions: Sequence[Description], leads: np.ndarray) -> np.ndarray:
    """From the top of the graph down, and then by position."""
    keys = [(one.stability == "attractor", -below, *one.centre) for one, below in zip(descriptions, leads.sum(axis=1), strict=True)]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), int)


def tables(
    names: Sequence[str],
    descriptions: Sequence[Description],
    indices: Sequence[Index | None],
    leads: np.ndarray,
    grid: Grid,
    boxes: Sequence[np.ndarray],
    columns: Mapping[str, np.ndarray],
) -> dict[str, Any]:
    """What is stored of any Morse graph. All arguments but `grid` have an entry for each set."""
    sizes, texts = np.array([len(own) for own in boxes], np.int64), np.array(names, object)
    nodes = {
        "stability": np.array([one.stability for one in descriptions], object),
        "shape": np.array([one.shape for one in descriptions], object),
        "size": sizes,
        "conley_index": np.array([index_text(index) for index in indices], object),
        **columns,
    }
    source, target = texts[reduced(leads).T]
    return {
        "nodes": pd.DataFrame(nodes, pd.Index(texts, name="set")),
        "edges": pd.DataFrame({"source": source, "target": target}),
        "centres": np.array([one.centre for one in descriptions]).reshape(len(names), -1 if names else len(grid.low)),
        "grid": {"low": grid.low, "high": grid.high, "shape": grid.shape},
        "boxes": grid.indices(np.concatenate([np.empty(0, np.int64), *boxes])),
        "box_sets": np.repeat(np.arange(len(boxes), dtype=np.int16), sizes),
    }
