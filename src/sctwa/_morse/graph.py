"""The graph of a box map. Each box's image is a rectangle of boxes, so no list of edges is ever made."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numba import njit

from sctwa._core.compiling import inlined, wide
from sctwa._core.interrupts import interruptibly
from sctwa._morse.grid import Grid
from sctwa._morse.lookup import WORD, Lookup, count_bits, lookup, places_in, rank

INSIDE, PARTLY_OUT, OUTSIDE, NOT_FINITE = range(4)
BITS = 30  # recurrent components that one search can follow
ESCAPE, DONE = 1 << BITS, 1 << BITS + 1


class Images(NamedTuple):
    """`rectangles` (boxes, 2, d) holds the first and last index on each axis, moved into the grid if need be.

    A last index beyond the grid stands for boxes past the seam of a periodic axis.
    """

    rectangles: np.ndarray
    status: np.ndarray

    @classmethod
    def empty(cls, count: int, dimensions: int) -> "Images":
        return cls(np.empty((count, 2, dimensions), np.int32), np.empty(count, np.uint8))


class Components(NamedTuple):
    """The strong components that hold a cycle, numbered so that none leads to a later one."""

    recurrent: np.ndarray  # for each box, the number of its component, or −1
    closed: np.ndarray  # for each component, whether it leads to no other box
    escapes: np.ndarray  # for each, whether it leads out of the grid, other than through another closed one
    marks: np.ndarray  # for each box, `ESCAPE` likewise, and the bits of the components that it leads to


@dataclass(frozen=True)
class BoxGraph:
    """Edges that lead to a box outside `boxes` are left out."""

    grid: Grid
    boxes: np.ndarray
    images: Images

    @classmethod
    def reached_from(cls, grid: Grid, roots: np.ndarray, images_of: Callable[[np.ndarray], Images]) -> "BoxGraph":
        """The graph on these boxes and all that they lead to."""
        if len(roots) == grid.count:
            return cls(grid, roots, images_of(roots))
        reached, seen = np.zeros((2, (grid.count >> WORD) + 1), np.uint32)
        waves = []
        _set_bits(roots, reached)
        while len(fresh := _take_unseen(reached, seen)):
            waves.append((fresh, images_of(fresh)))
            _set_images(waves[-1][1], grid.spans, reached)
        boxes = _take_unseen(reached, np.zeros_like(seen))
        graph = cls(grid, boxes, Images.empty(len(boxes), len(grid.shape)))
        while waves:
            _scatter(*waves.pop(), graph._lookup, graph.images)
        return graph

    @cached_property
    def _lookup(self) -> Lookup:
        return lookup(self.boxes, self.grid.count)

    @cached_property
    def components(self) -> Components:
        """Component k has bit k, as far as they go."""
        return self.search(1 << np.arange(BITS))

    def search(self, bits: np.ndarray) -> Components:
        """The components, given the bit of each."""
        return interruptibly(partial(_search, self.images, self.grid.spans, self._lookup, bits), 200 * len(self.boxes))

    def places(self, boxes: np.ndarray) -> np.ndarray:
        """Where each of these boxes is in the graph, or −1."""
        return places_in(self._lookup, boxes)

    def exits(self, places: np.ndarray) -> np.ndarray:
        """The other boxes that those at these places lead to in one step."""
        met = self.met_by(Images(*(part.take(places, axis=0) for part in self.images)))
        met[places] = False
        return np.flatnonzero(met)

    def between(self, chosen: np.ndarray) -> np.ndarray:
        """Whether each box is on a path from a chosen box to a chosen box. Together they are a coarser Morse set."""
        after, before, count = chosen.copy(), chosen.copy(), -1
        while count < (count := after.sum() + before.sum()):
            after |= self.met_by(Images(*(part[after] for part in self.images)))
            before |= _meeting(self.images, self.grid.spans, lookup(self.boxes[before], self.grid.count))
        return after & before

    def met_by(self, images: Images) -> np.ndarray:
        """Whether each box of the graph is in one of these images."""
        return _met(images, self.grid.spans, self._lookup)


@inlined
def _rows(images: Images, spans: np.ndarray, i: int) -> int:
    """An image is made of rows along the first axis. One that crosses its seam counts as two."""
    rectangles, box = images.rectangles, np.uint64(i)
    rows = 0 if images.status[box] >= OUTSIDE else 1 + (rectangles[box, 1, 0] >= spans[1])
    for k in range(1, rectangles.shape[2]):
        rows *= rectangles[box, 1, k] - rectangles[box, 0, k] + 1
    return rows


@inlined
def _row(images: Images, spans: np.ndarray, i: int, row: int) -> tuple[int, int]:
    """The first box of a row, and the one after its last."""
    rectangles, box, last, rest = images.rectangles, np.uint64(i), len(spans) - 2, np.uint32(row)
    first, after, base = wide(rectangles[box, 0, 0]), wide(rectangles[box, 1, 0]) + 1, 0
    if after > spans[1]:
        first, after = (0, after - spans[1]) if rest & 1 else (first, spans[1])
        rest = np.uint32(rest >> 1)
    for k in range(1, last + 1):
        along = wide(rest)
        if k < last:
            side = np.uint32(rectangles[box, 1, k] - rectangles[box, 0, k] + 1)
            along, rest = wide(rest % side), np.uint32(rest // side)
        offset = (rectangles[box, 0, k] + along) * spans[k]
        base += offset if offset < spans[k + 1] else offset - spans[k + 1]
    return base + first, base + after


@njit(cache=True, nogil=True)
def _search(images: Images, spans: np.ndarray, table: Lookup, bits: np.ndarray) -> Components:
    """Tarjan's algorithm. A box's link is 0 until it is met, then a height on the stack, and at last its marks."""
    n = len(table.boxes)
    link, recurrent = np.zeros(n, np.uint32), np.full(n, -1, np.int32)
    stack, path = np.empty(n + 1, np.uint32), np.empty((n, 6), np.uint32)
    closed, escapes = np.empty(n, np.bool_), np.empty(n, np.bool_)
    height = found = 0
    for root in range(n):
        if link[root] != 0:
            continue
        depth, node, entering, looped = 0, root, True, False
        row = at = end = own = marks = 0
        while True:
            if entering:
                height += 1
                stack[height], link[node], own, entering, looped = node, height, height, False, False
                row, at, end, marks = _rows(images, spans, node), 0, 0, 0 if images.status[node] == INSIDE else ESCAPE
            lowest = wide(link[node])
            while True:
                while at < end and link[np.uint64(at)] != 0:
                    other = wide(link[np.uint64(at)])
                    lowest, marks, at = min(lowest, other), marks | other & -(other >> BITS + 1), at + 1
                if at < end or row == 0:
                    break
                row -= 1
                first, after = _row(images, spans, node, row)
                at, end = rank(table, first), rank(table, after)
                looped |= (at <= node) & (node < end)
            link[node] = lowest
            if at < end:
                path[depth, 0], path[depth, 1], path[depth, 2], path[depth, 3] = node, row << 1 | looped, at, end
                path[depth, 4], path[depth, 5] = own, marks
                depth, node, entering = depth + 1, at, True
                continue
            if lowest == own and height == own and not looped:
                link[node], height = marks | DONE, height - 1
            elif lowest == own:
                closed[found], escapes[found] = marks & DONE == 0, marks & ESCAPE != 0
                marks = (0 if closed[found] else marks) | (bits[found] if found < len(bits) else 0)
                for member in range(own, height + 1):
                    link[stack[member]], recurrent[stack[member]] = marks | DONE, found
                height, found = own - 1, found + 1
            if depth == 0:
                break
            depth -= 1
            node = wide(path[depth, 0])
            at = wide(path[depth, 2])
            end = wide(path[depth, 3])
            own = wide(path[depth, 4])
            row = wide(path[depth, 1]) >> 1
            looped = path[depth, 1] & 1 == 1
            marks = marks | wide(path[depth, 5])
    return Components(recurrent, closed[:found].copy(), escapes[:found].copy(), link)


@njit(cache=True, nogil=True)
def _met(images: Images, spans: np.ndarray, table: Lookup) -> np.ndarray:
    changes = np.zeros(len(table.boxes) + 1, np.int32)
    for i in range(len(images.status)):
        for row in range(_rows(images, spans, i)):
            first, after = _row(images, spans, i, row)
            changes[rank(table, first)] += 1
            changes[rank(table, after)] -= 1
    met, depth = np.empty(len(table.boxes), np.bool_), 0
    for i in range(len(met)):
        depth += changes[i]
        met[i] = depth > 0
    return met


@njit(cache=True, nogil=True)
def _meeting(images: Images, spans: np.ndarray, table: Lookup) -> np.ndarray:
    meets = np.zeros(len(images.status), np.bool_)
    for i in range(len(meets)):
        for row in range(_rows(images, spans, i)):
            first, after = _row(images, spans, i, row)
            meets[i] |= rank(table, after) > rank(table, first)
    return meets


@njit(cache=True, nogil=True)
def _set_bits(boxes: np.ndarray, bits: np.ndarray) -> None:
    for box in boxes:
        bits[box >> WORD] |= 1 << (box & 31)


@njit(cache=True, nogil=True)
def _set_images(images: Images, spans: np.ndarray, bits: np.ndarray) -> None:
    for i in range(len(images.status)):
        for row in range(_rows(images, spans, i)):
            first, after = _row(images, spans, i, row)
            while first < after:
                end = min(after, (first | 31) + 1)
                bits[np.uint64(first >> WORD)] |= (1 << end - first) - 1 << (first & 31)
                first = end


@njit(cache=True, nogil=True)
def _take_unseen(reached: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The boxes that are reached but not seen, and now are."""
    total = 0
    for word in range(len(reached)):
        total += count_bits(wide(reached[word] ^ seen[word]))
    boxes, count, word = np.empty(total, np.int64), 0, 0
    while count < total:
        fresh = wide(reached[word] ^ seen[word])
        while fresh:
            boxes[count], count, seen[word] = (word << WORD) + count_bits(fresh - 1 & ~fresh), count + 1, reached[word]
            fresh &= fresh - 1
        word += 1
    return boxes


@njit(cache=True, nogil=True)
def _scatter(wave: np.ndarray, images: Images, table: Lookup, whole: Images) -> None:
    for i in range(len(wave)):
        place = rank(table, wave[i])
        whole.status[place] = images.status[i]
        for k in range(images.rectangles.shape[2]):
            whole.rectangles[place, 0, k] = images.rectangles[i, 0, k]
            whole.rectangles[place, 1, k] = images.rectangles[i, 1, k]
