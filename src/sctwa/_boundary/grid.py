"""A grid of parameter values. A point is a number, in which the last axis counts fastest."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

MOST_POINTS = 5_000_000


@dataclass(frozen=True)
class ParameterGrid:
    """Each axis is in increasing order."""

    axes: dict[str, np.ndarray]

    @classmethod
    def of(cls, axes: Mapping[str, ArrayLike]) -> "ParameterGrid":
        if not isinstance(axes, Mapping) or not axes:
            raise ValueError('axes must give each parameter its values, as in {"mu": np.linspace(-1, 1, 100)}.')
        checked = {name: np.atleast_1d(values) for name, values in axes.items()}
        for name, values in checked.items():
            if values.dtype.kind not in "iuf" or values.ndim != 1 or not values.size or not np.isfinite(values).all():
                raise ValueError(f"The values of {name!r} must be a list of finite numbers, as from np.linspace.")
            if len(np.unique(values)) < len(values):
                raise ValueError(f"The values of {name!r} repeat. Pass np.unique of them.")
        grid = cls({name: np.sort(values) for name, values in checked.items()})
        if not 2 <= grid.count <= MOST_POINTS:
            raise ValueError(
                f"The grid has {grid.count:,} points, and the limits are 2 and {MOST_POINTS:,}. Change the axes."
            )
        return grid

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))

    @property
    def sides(self) -> np.ndarray:
        """Of the axes that have more than one value."""
        return np.array([side for side in self.shape if side > 1])

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    def places(self, points: np.ndarray) -> np.ndarray:
        """In steps along the `sides`."""
        return np.column_stack(np.unravel_index(points, self.sides))

    def values(self, points: np.ndarray) -> dict[str, np.ndarray]:
        indices = np.unravel_index(points, self.shape)
        return {name: values[index] for (name, values), index in zip(self.axes.items(), indices, strict=True)}

    def parameters(self, points: np.ndarray) -> list[dict[str, float]]:
        rows = zip(*(values.tolist() for values in self.values(points).values()), strict=True)
        return [dict(zip(self.axes, row, strict=True)) for row in rows]

    def neighbours(self, axis: int) -> np.ndarray:
        """The pairs of points that are one step apart along an axis, line by line."""
        lines = np.moveaxis(np.arange(self.count).reshape(self.shape), axis, -1)
        return np.column_stack([lines[..., :-1].ravel(), lines[..., 1:].ravel()])
