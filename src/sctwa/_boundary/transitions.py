"""Where the labels of a grid change."""

import numpy as np
import pandas as pd

from sctwa._boundary.grid import ParameterGrid
from sctwa._boundary.sweep import Sweep


def transitions_of(grid: ParameterGrid, found: Sweep) -> pd.DataFrame:
    """A row for each pair of neighbours with different labels, and on a line for each such pair of evaluated points."""
    texts, tables = np.array([str(label) for label in found.labels], object), []
    for axis, name in enumerate(grid.axes):
        pairs = grid.neighbours(axis)
        if len(grid.sides) == 1 and len(pairs):
            points = np.flatnonzero(found.evaluated & (found.codes >= 0))
            pairs = np.column_stack([points[:-1], points[1:]])
        before, after = found.codes[pairs.T]
        changes = (before != after) & (before >= 0) & (after >= 0)
        low, high = (grid.values(points) for points in pairs[changes].T)
        middles = {key: (low[key] + high[key]) / 2 for key in grid.axes}
        columns = {
            "along": np.full(changes.sum(), name, object),
            "position": middles[name],
            "low": low[name].astype(float),
            "high": high[name].astype(float),
            "before": texts[before[changes]],
            "after": texts[after[changes]],
        }
        tables.append(pd.DataFrame(columns | (middles if len(grid.axes) > 1 else {})))
    return pd.concat(tables, ignore_index=True)
