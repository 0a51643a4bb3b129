"""Overlapping sets of nearby cells, at several scales."""

from dataclasses import dataclass

import numpy as np

from sctwa._core.cloud import NeighbourGraph, squared_lengths
from sctwa._regime.labels import FEWEST_CELLS

SMALLEST_WINDOW = 50
# Every cell lies in this inner share of some window at each scale. Fine scales are many windows, so overlap less.
CORE = (0.4, 0.4, 0.4, 0.4, 0.55, 0.7)


@dataclass(frozen=True)
class Window:
    cells: np.ndarray
    scale: int  # 0 for all cells, then one more for each halving
    centrality: np.ndarray


def tile(positions: np.ndarray, graph: NeighbourGraph) -> list[Window]:
    """All cells, each detached island, and balls that hold a half, a quarter and so on of the cells."""
    n = len(positions)
    windows = [Window(np.arange(n), 0, np.ones(n))]
    islands = [island for island in graph.pieces(np.arange(n)) if FEWEST_CELLS <= len(island) < n]
    # An island is best seen by itself, so its window outweighs that of all cells.
    windows += [Window(island, 0, np.full(len(island), 4.0)) for island in islands]
    centred = positions - positions.mean(axis=0)
    lengths = squared_lengths(centred)
    for scale, share in enumerate(CORE, start=1):
        if (size := n >> scale) < SMALLEST_WINDOW:
            break
        uncovered, core = np.ones(n, bool), int(share * size)
        while uncovered[seed := uncovered.argmax()]:
            distance = lengths - centred @ (2 * centred[seed]) + lengths[seed]
            reach = np.partition(distance, size - 1)[size - 1]
            cells = np.flatnonzero(distance <= reach)
            distance = distance[cells]
            uncovered[cells[distance <= np.partition(distance, core)[core]]] = False
            uncovered[seed] = False
            windows.append(Window(cells, scale, 1.1 - distance / (reach if reach > 0 else 1)))
    return windows


def surroundings(positions: np.ndarray, cells: np.ndarray) -> list[np.ndarray]:
    """Balls about these cells: one that just holds them, and three that show ever more of what is around."""
    distance = squared_lengths(positions - positions[cells].mean(axis=0))
    ordered = np.sort(distance)
    reach = np.quantile(distance[cells], 0.99)
    held = np.searchsorted(ordered, reach, side="right")
    limits = [
        min(reach * widening**2, ordered[min(len(ordered), int(growth * held)) - 1])
        for widening, growth in ((1.15, 1.3), (1.5, 2), (2.2, 4), (3, 8))
    ]
    return [np.flatnonzero(distance <= max(limit, ordered[FEWEST_CELLS - 1])) for limit in limits]
