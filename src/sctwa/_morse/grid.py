"""A grid of boxes. A box is a number, in which the first axis counts fastest; a set of boxes is a sorted array."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import njit

from sctwa._morse.lookup import lookup, places_in


@dataclass(frozen=True)
class Grid:
    """The last box along an axis may reach beyond `high`, and is then cut off there.

    Along a `periodic` axis it ends at `high`, and the first box comes next.
    """

    low: np.ndarray
    high: np.ndarray
    step: np.ndarray
    shape: np.ndarray
    periodic: tuple[int, ...] = ()

    @classmethod
    def over(
        cls, low: np.ndarray, high: np.ndarray, shape: np.ndarray | int, *, periodic: tuple[int, ...] = ()
    ) -> "Grid":
        return cls(low, high, (high - low) / shape, np.full(len(low), shape, np.int64), periodic)

    @cached_property
    def periods(self) -> np.ndarray:
        """In boxes, and 0 along an axis that has ends."""
        return self.shape * np.isin(np.arange(len(self.shape)), self.periodic)

    @cached_property
    def count(self) -> int:
        return math.prod(self.shape.tolist())

    @cached_property
    def strides(self) -> np.ndarray:
        return np.cumprod([1, *self.shape[:-1]])

    @cached_property
    def spans(self) -> np.ndarray:
        """The strides, and then the count."""
        return np.append(self.strides, self.count)

    def coarser(self) -> "Grid":
        return Grid(self.low, self.high, 2 * self.step, (self.shape + 1) // 2, self.periodic)

    def finer(self) -> "Grid":
        return Grid(self.low, self.high, self.step / 2, 2 * self.shape, self.periodic)

    def indices(self, boxes: np.ndarray) -> np.ndarray:
        """Each box's place along each axis."""
        return indices_of(boxes, self.shape)

    def centres(self, boxes: np.ndarray) -> np.ndarray:
        return _states(boxes, self.shape, self.low + self.step / 2, self.step, self.high)

    def locate(self, points: np.ndarray) -> np.ndarray:
        """The box of each point, or −1 outside the grid."""
        return _locate(np.ascontiguousarray(points), self.low, self.high, self.step, self.shape)

    def children(self, boxes: np.ndarray, finer: "Grid") -> tuple[np.ndarray, np.ndarray]:
        """The boxes of the next finer grid that make these up, and the place of each one's parent in `boxes`."""
        return _children(self.indices(boxes), finer.shape, finer.strides)

    def corners(self, boxes: np.ndarray) -> "Corners":
        lattice = Grid(self.low, self.high, self.step, self.shape + 1)
        lowest = points = _renumber(boxes, self.shape)
        for stride in lattice.strides:
            points = _with_shifted(points, stride)
        return Corners(lattice, points, _find_corners(points, lowest, lattice.strides))


class Corners(NamedTuple):
    """`points` are numbered as the boxes of `lattice`. Bit k of a column of `of_boxes` is the upper end of axis k."""

    lattice: Grid
    points: np.ndarray
    of_boxes: np.ndarray  # (boxes, 2^d) places in `points`

    def states(self) -> np.ndarray:
        return _states(self.points, self.lattice.shape, self.lattice.low, self.lattice.step, self.lattice.high)

    def glued(self, periods: np.ndarray) -> "Corners":
        """With the two ends of each periodic axis as one point."""
        if not periods.any():
            return self
        indices = self.lattice.indices(self.points) % np.where(periods, periods, self.lattice.shape)
        points, places = np.unique(indices @ self.lattice.strides, return_inverse=True)
        return Corners(self.lattice, points, places.astype(np.int32)[self.of_boxes])

    def of_other(self, other: "Corners") -> np.ndarray:
        """Like its `of_boxes`, with −1 for a corner that is not among these points."""
        return places_in(lookup(self.points, self.lattice.count), other.points).astype(np.int32)[other.of_boxes]


@njit(cache=True, nogil=True)
def indices_of(boxes: np.ndarray, shape: np.ndarray) -> np.ndarray:
    indices = np.empty((len(boxes), len(shape)), np.int32)
    row_start = -shape[0] - 1
    for i in range(len(boxes)):
        if 0 <= boxes[i] - row_start < shape[0]:  # the same row needs no division
            indices[i, 0] = boxes[i] - row_start
            for k in range(1, len(shape)):
                indices[i, k] = indices[i - 1, k]
            continue
        rest = boxes[i]
        for k in range(len(shape)):
            rest, indices[i, k] = divmod(rest, shape[k])
        row_start = boxes[i] - indices[i, 0]
    return indices


@njit(cache=True, nogil=True)
def _locate(points: np.ndarray, low: np.ndarray, high: np.ndarray, step: np.ndarray, shape: np.ndarray) -> np.ndarray:
    boxes = np.zeros(len(points), np.int64)
    for i in range(len(points)):
        for k in range(len(shape) - 1, -1, -1):
            if not low[k] <= points[i, k] <= high[k]:
                boxes[i] = -1
                break
            boxes[i] = boxes[i] * shape[k] + min(int((points[i, k] - low[k]) / step[k]), shape[k] - 1)
    return boxes


@njit(cache=True, nogil=True)
def _states(points: np.ndarray, shape: np.ndarray, low: np.ndarray, step: np.ndarray, high: np.ndarray) -> np.ndarray:
    indices, states = indices_of(points, shape), np.empty((len(points), len(shape)))
    for k in range(len(shape)):
        start, size, end = low[k], step[k], high[k]
        for i in range(len(points)):
            states[i, k] = min(start + indices[i, k] * size, end)
    return states


@njit(cache=True, nogil=True)
def _renumber(boxes: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Each box's lowest corner."""
    indices, lowest = indices_of(boxes, shape), np.zeros(len(boxes), np.int64)
    for i in range(len(boxes)):
        for k in range(len(shape) - 1, -1, -1):
            lowest[i] = lowest[i] * (shape[k] + 1) + indices[i, k]
    return lowest


@njit(cache=True, nogil=True)
def _with_shifted(points: np.ndarray, shift: int) -> np.ndarray:
    merged, count, behind = np.empty(2 * len(points), np.int64), 0, 0
    for point in points:
        while points[behind] + shift <= point:
            merged[count] = points[behind] + shift
            count, behind = count + (merged[count] < point), behind + 1
        merged[count], count = point, count + 1
    for rest in range(behind, len(points)):
        merged[count], count = points[rest] + shift, count + 1
    return merged[:count]


@njit(cache=True, nogil=True)
def _find_corners(points: np.ndarray, lowest: np.ndarray, strides: np.ndarray) -> np.ndarray:
    places = np.empty((len(lowest), 1 << len(strides)), np.int32)
    for corner in range(places.shape[1]):
        offset, place = 0, 0
        for k in range(len(strides)):
            offset += strides[k] * (corner >> k & 1)
        for i in range(len(lowest)):
            while place < len(points) - 1 and points[place] < lowest[i] + offset:
                place += 1
            places[i, corner] = place if points[place] == lowest[i] + offset else -1
    return places


@njit(cache=True, nogil=True)
def _children(indices: np.ndarray, shape: np.ndarray, strides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n, d = indices.shape
    boxes, parents = np.empty(n << d, np.int64), np.empty(n << d, np.int32)
    source, source_parents = np.empty(n << d, np.int64), np.empty(n << d, np.int32)
    for i in range(n):
        boxes[i], parents[i] = 0, i
        for k in range(d):
            boxes[i] += 2 * indices[i, k] * strides[k]
    count = n
    for k in range(d):  # each run of boxes that agree from this axis on is followed by its copy one step further
        boxes, source, parents, source_parents = source, boxes, source_parents, parents
        start, total, count = 0, count, 0
        while start < total:
            end, limit = start + 1, source[start] + 1 if k == 0 else (source[start] // strides[k] + 1) * strides[k]
            while end < total and source[end] < limit:
                end += 1
            for half in range(2 if 2 * indices[source_parents[start], k] + 1 < shape[k] else 1):
                for i in range(start, end):
                    boxes[count], parents[count], count = source[i] + half * strides[k], source_parents[i], count + 1
            start = end
    return boxes[:count], parents[:count]
