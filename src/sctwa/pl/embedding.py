"""Cells in a plane of their basis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection

from sctwa._anndata.bases import chosen_axes, coordinates, dense, finite_rows, idle_axes, position_key
from sctwa.pl.drawing import draw_streamlines, literal, mean_flow

MOST_DRAWN = 50_000
LEFT_OUT = "#EEEEEE"


def axis_plane(
    names: Sequence[str], components: tuple[int, int] | None, idle: np.ndarray | None = None
) -> tuple[np.ndarray, list[str]]:
    """The projection onto two of the named dimensions, and their names."""
    chosen = chosen_axes(np.zeros(len(names), bool) if idle is None else idle, components)
    return np.eye(len(names))[:, chosen], [literal(names[axis]) for axis in chosen]


def corners_of(places: np.ndarray, trim: float = 0.02) -> np.ndarray:
    """A frame that a few far cells do not stretch."""
    low, high = np.quantile(places, (trim, 1 - trim), axis=0)
    low, high = np.maximum(places.min(axis=0), 2 * low - high), np.minimum(places.max(axis=0), 2 * high - low)
    margin = np.where(high > low, 0.04 * (high - low), 1)
    return np.array([low - margin, high + margin])


@dataclass(frozen=True)
class Embedding:
    """The `rows` that are drawn, in a random order, and their `places` on the plane."""

    rows: np.ndarray
    places: np.ndarray
    plane: np.ndarray
    labels: list[str]

    @classmethod
    def of(
        cls, adata: AnnData, basis: str, components: tuple[int, int] | None, turning: np.ndarray | None = None
    ) -> "Embedding":
        """Without `components`, a basis of many dimensions is shown on the plane of `turning`, if there is one."""
        if (where := position_key(adata, basis)) is None:
            raise ValueError(f"Basis {basis!r} has been removed from obsm. Put it back, or run the tool again.")
        positions = coordinates(adata, where)
        idle = idle_axes(basis, positions)
        plane, labels = axis_plane([f"{basis} {axis + 1}" for axis in range(positions.shape[1])], components, idle)
        if components is None and np.sum(~idle) > 2 and turning is not None:
            plane = np.linalg.svd(turning, full_matrices=False)[0]
            labels = [f"{literal(basis)}, plane of rotation {axis}" for axis in (1, 2)]
        rows = np.random.default_rng(0).permutation(np.flatnonzero(finite_rows(positions)))[:MOST_DRAWN]
        return cls(rows, positions[rows] @ plane, plane, labels)

    def scatter(self, ax: Axes, **style: Any) -> PathCollection:
        size = np.clip(45_000 / len(self.rows), 1.5, 50)
        return ax.scatter(*self.places.T, **{"s": size, "lw": 0, "alpha": 0.7, "rasterized": True} | style)

    def draw_flow(self, ax: Axes, velocities: np.ndarray, shown: np.ndarray | None = None) -> None:
        """Both arrays have a row for every cell."""
        arrows = dense(velocities)[self.rows] @ self.plane
        if (kept := finite_rows(arrows) & (True if shown is None else shown[self.rows])).any():
            corners = corners_of(self.places)
            draw_streamlines(ax, corners, mean_flow(self.places[kept], arrows[kept], corners))

    def frame(self, ax: Axes) -> None:
        x, y = corners_of(self.places).T
        ax.set(xlim=x, ylim=y, xlabel=self.labels[0], ylabel=self.labels[1], xticks=[], yticks=[])
