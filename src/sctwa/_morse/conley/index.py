"""The map that a box map induces on the homology of a Morse set relative to its exits.

Each lattice point is sent to a point in the images of all the boxes round it. A cube is cut into simplices, and each
of those goes to a sum of cuboids by the Alexander–Whitney formula. That is a chain map, and it stays within the
images because they are rectangles.
"""

from itertools import permutations

import numpy as np
from numba import njit

from sctwa._core.compiling import inlined, wide
from sctwa._morse.conley import algebra
from sctwa._morse.conley.algebra import Polynomial
from sctwa._morse.conley.cubes import CRITICAL, Cubes, add, boundary_matrix, boundary_of, match, project
from sctwa._morse.graph import OUTSIDE, BoxGraph, Images
from sctwa._morse.lookup import Lookup, count_bits, lookup, place_of

MOST_CRITICAL = 20_000  # cells of one dimension; their matrices are dense

Index = list[list[Polynomial]]  # for each degree of homology, the invariant factors of the map


@inlined
def _nearest(index: int, other: int, period: int) -> int:
    """The index at the turn of its axis that is nearest to the other."""
    return other + (index - other + period // 2) % period - period // 2 if period else index


@njit(cache=True, nogil=True)
def _choose_targets(targets: np.ndarray, corners: np.ndarray, rectangles: np.ndarray, periods: np.ndarray) -> None:
    for box in range(len(corners)):
        for corner in range(corners.shape[1]):
            for k in range(targets.shape[1] if corners[box, corner] >= 0 else 0):
                chosen, first = wide(targets[corners[box, corner], k]), wide(rectangles[box, 0, k])
                if chosen < 0 or _nearest(first, chosen, periods[k]) > chosen:
                    targets[corners[box, corner], k] = first


@njit(cache=True, nogil=True)
def _add_simplex(
    cubes: Cubes,
    points: Lookup,
    strides: np.ndarray,
    periods: np.ndarray,
    ends: np.ndarray,
    times: int,
    work: np.ndarray,
    heap: list[int],
) -> None:
    """Add the cuboids that stand for the simplex with these `ends`."""
    d = len(strides)
    for axes in range(1 << d):
        if count_bits(axes) != len(ends) - 1:
            continue
        sign, volume, vertex = times, 1, 0
        for k in range(d):
            a, b = ends[vertex, k], ends[vertex + (axes >> k & 1), k]
            vertex += axes >> k & 1
            if axes >> k & 1:
                sign, volume = sign if b > a else -sign, volume * abs(b - a)
        for cube in range(volume):
            point, rest, vertex = 0, cube, 0
            for k in range(d):
                index = ends[vertex, k]
                if axes >> k & 1:
                    rest, along = divmod(rest, abs(ends[vertex + 1, k] - ends[vertex, k]))
                    index, vertex = min(index, ends[vertex + 1, k]) + along, vertex + 1
                point += (index % periods[k] if periods[k] else index) * strides[k]
            place = place_of(points, point)
            if place >= 0:
                add(cubes, place << d | axes, sign, work, heap)


@njit(cache=True, nogil=True)
def _images(
    cubes: Cubes,
    points: Lookup,
    strides: np.ndarray,
    periods: np.ndarray,
    targets: np.ndarray,
    orders: np.ndarray,
    critical: np.ndarray,
    lower: np.ndarray,
    cycles: np.ndarray,
) -> np.ndarray:
    """The image of each row of `cycles`. A row of `orders` is a permutation of a cube's axes, and then its sign."""
    d, degree = len(strides), orders.shape[1] - 1
    images, work, nothing = np.zeros_like(cycles), np.zeros(len(cubes.partner), np.int8), np.zeros(len(lower), np.uint8)
    ends, axes = np.empty((degree + 1, d), np.int64), np.empty(d + 1, np.int64)
    for row in range(len(cycles)):
        heap = [wide(0) for _ in range(0)]
        for cell, times in boundary_of(cubes, critical, cycles[row], work, lower, nothing):
            count = 0
            for k in range(d):
                axes[count], count = k, count + (cell >> k & 1)
            for order in range(len(orders)):
                point = cell >> d
                for vertex in range(degree + 1):
                    for k in range(d):
                        ends[vertex, k] = _nearest(wide(targets[point, k]), wide(targets[cell >> d, k]), periods[k])
                    point = cubes.above[point, axes[orders[order, vertex]]] if vertex < degree else point
                _add_simplex(cubes, points, strides, periods, ends, times * orders[order, degree], work, heap)
        project(cubes, work, heap, critical, images[row])
    return images


def _orders(degree: int) -> np.ndarray:
    def sign(order: tuple[int, ...]) -> int:
        return (-1) ** sum(a > b for k, a in enumerate(order) for b in order[k:])

    return np.array([(*order, sign(order)) for order in permutations(range(degree))])


def conley_index(graph: BoxGraph, places: np.ndarray) -> Index | None:
    """None if the edge of the grid cuts through the set so that it has none, or if the set is too ragged."""
    d, (rectangles, status) = len(graph.grid.shape), graph.images
    periods, exits = graph.grid.periods, graph.exits(places)
    if periods.any() and np.any((2 * (np.ptp(rectangles[places], axis=1) + 2) > periods) & (periods > 0)):
        return None  # an image reaches so far round that its two ends cannot be told apart
    corners, around = (graph.grid.corners(graph.boxes[own]).glued(periods) for own in (places, exits))
    outer = corners.of_other(around)
    lost = exits[(status[exits] == OUTSIDE) & (outer >= 0).any(axis=1)]
    if len(lost) and graph.met_by(Images(rectangles[lost], np.zeros(len(lost), np.uint8)))[places].any():
        return None
    cubes = match(corners.of_boxes, outer, len(corners.points), d)
    cells = np.flatnonzero(cubes.partner == CRITICAL)
    degrees = ((cells[:, None] >> np.arange(d)) & 1).sum(axis=1)
    if np.bincount(degrees).max(initial=0) > MOST_CRITICAL:
        return None
    critical = [cells[degrees == degree] for degree in range(-1, d + 2)]
    boundaries = [boundary_matrix(cubes, critical[k + 1], critical[k]).T for k in range(d + 2)]
    targets, points = np.full((len(corners.points), d), -1, np.int32), lookup(corners.points, corners.lattice.count)
    _choose_targets(targets, corners.of_boxes, rectangles[places], periods)
    _choose_targets(targets, outer, rectangles[exits], periods)
    index: Index = [[] for _ in range(d + 1)]
    for degree in np.unique(degrees):
        cycles = algebra.independent(algebra.null_space(boundaries[degree]), boundaries[degree + 1])
        if cycles.size:
            chains = critical[degree + 1], critical[degree], np.ascontiguousarray(cycles.T)
            images = _images(cubes, points, corners.lattice.strides, periods, targets, _orders(degree), *chains)
            induced = algebra.coordinates(images.T, cycles, boundaries[degree + 1])
            index[degree] = algebra.invariant_factors(algebra.invertible_part(induced))
    return index


def index_text(index: Index | None) -> str:
    return "" if index is None else f"({', '.join(map(algebra.as_text, index))})"
