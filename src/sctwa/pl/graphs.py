"""Drawing a Morse graph, from its repellers at the top to its attractors at the bottom."""

from collections.abc import Hashable, Mapping

import networkx as nx
import numpy as np
from matplotlib.axes import Axes

MARKERS = {"point": "o", "cycle": "o", "other": "s"}


def layout(graph: nx.DiGraph, across: Mapping[Hashable, float]) -> dict[Hashable, np.ndarray]:
    """Places in the unit square. Each connected part has a column, in which a row is in the order of `across`."""
    height: dict[Hashable, int] = {}
    for node in reversed(list(nx.topological_sort(graph))):
        height[node] = 1 + max((height[below] for below in graph[node]), default=-1)
    parts = sorted(
        nx.weakly_connected_components(graph), key=lambda part: (-len(part), min(map(across.__getitem__, part)))
    )
    alone = [node for part in parts if len(part) == 1 for node in part]
    columns = [
        [[n for n in part if height[n] == h] for h in range(1 + max(map(height.__getitem__, part)))]
        for part in parts
        if len(part) > 1
    ]
    tall = max([*map(len, columns), int(np.ceil(len(alone) / 2))])
    columns += [[[node] for node in alone[start : start + tall]] for start in range(0, len(alone), max(tall, 1))]
    widths = [max(map(len, rows)) for rows in columns]
    places = {}
    for rows, left, width in zip(columns, np.cumsum([0, *widths]), widths, strict=False):
        for level, row in enumerate(rows):
            for k, node in enumerate(sorted(row, key=across.__getitem__)):
                places[node] = np.array([(left + width * (k + 0.5) / len(row)) / sum(widths), (level + 0.5) / tall])
    return places


def draw_edges(ax: Axes, graph: nx.DiGraph, places: Mapping[Hashable, np.ndarray], gaps: tuple[float, float]) -> None:
    """`gaps`, in points, keep an arrow clear of its source and its target. One that would cross a node is bent."""
    for source, target in graph.edges:
        (x0, y0), (x1, y1) = places[source], places[target]
        blocked = any(y1 < y < y0 and abs(x - x1 - (x0 - x1) * (y - y1) / (y0 - y1)) < 0.08 for x, y in places.values())
        style = {"arrowstyle": "-|>", "color": "0.3", "shrinkA": gaps[0], "shrinkB": gaps[1], "linewidth": 1}
        ax.annotate(
            "", (x1, y1), (x0, y0), arrowprops=style | {"connectionstyle": f"arc3,rad={0.35 * blocked}"}, zorder=1
        )


def draw_node(ax: Axes, place: np.ndarray, colour: str, shape: str, size: float) -> None:
    """A disc for a point, a ring for a cycle, a square for anything else."""
    ring = shape == "cycle"
    ax.plot(
        *place,
        MARKERS[shape],
        markersize=size,
        markerfacecolor="white" if ring else colour,
        markeredgecolor=colour if ring else "white",
        markeredgewidth=size / 4.5 if ring else 1,
        zorder=5,
        clip_on=False,
    )
