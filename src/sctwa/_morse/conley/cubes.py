"""A relative cubical complex, shrunk to its few critical cells by a discrete Morse matching.

A cell is `point << d | axes`: the cube that extends from a lattice point along the axes whose bits are set.
"""

import heapq
from typing import NamedTuple

import numpy as np
from numba import njit

from sctwa._core.compiling import inlined, wide
from sctwa._morse.conley.algebra import PRIME
from sctwa._morse.lookup import count_bits

ABSENT, WAITING, CRITICAL, UPPER = -1, -2, -3, -4


class Cubes(NamedTuple):
    above: np.ndarray  # (points, d): the next point along each axis, or −1
    partner: np.ndarray  # of the lower cell of a matched pair, the upper; else `ABSENT`, `CRITICAL` or `UPPER`
    time: np.ndarray  # when each cell was taken out; a cell's other faces went before it and its partner


@inlined
def _face(above: np.ndarray, cell: int, axis: int, side: int) -> int:
    d = above.shape[1]
    return (wide(above[cell >> d, axis]) << d | cell & (1 << d) - 1 if side else cell) ^ 1 << axis


@njit(cache=True, nogil=True)
def match(inner: np.ndarray, outer: np.ndarray, points: int, d: int) -> Cubes:
    """The cells of the boxes with corners `inner`, less those of `outer`, matched by coreduction."""
    above, below = np.full((points, d), -1, np.int32), np.full((points, d), -1, np.int32)
    partner, time = np.full(points << d, ABSENT, np.int32), np.zeros(points << d, np.int32)
    for corners, state in ((inner, WAITING), (outer, ABSENT)):
        for box in range(len(corners)):
            for corner in range(1 << d):
                point = wide(corners[box, corner])
                if point >= 0:
                    for axes in range(1 << d):
                        if axes & corner == 0:
                            partner[point << d | axes] = state
                    for axis in range(d if state == WAITING else 0):
                        (below if corner >> axis & 1 else above)[point, axis] = corners[box, corner ^ 1 << axis]
    faces, queue, head, tail, clock = np.zeros(points << d, np.int8), np.empty(points << d, np.int32), 0, 0, 0
    for cell in range(points << d):
        for axis in range(d if partner[cell] == WAITING else 0):
            for side in range(2 if cell >> axis & 1 else 0):
                faces[cell] += partner[_face(above, cell, axis, side)] == WAITING
        if faces[cell] == 1:
            queue[tail], tail = cell, tail + 1
    dimension, scanned = 0, 0
    while dimension <= d:
        lower = upper = -1
        if head < tail:
            cell, head = wide(queue[head]), head + 1
            for axis in range(d if partner[cell] == WAITING and faces[cell] == 1 else 0):
                for side in range(2 if cell >> axis & 1 else 0):
                    face = _face(above, cell, axis, side)
                    if partner[face] == WAITING:
                        lower, upper, partner[face], partner[cell] = face, cell, cell, UPPER
        else:
            while scanned < len(partner) and (
                partner[scanned] != WAITING or count_bits(scanned & (1 << d) - 1) != dimension
            ):
                scanned += 1
            if scanned == len(partner):
                dimension, scanned = dimension + 1, 0
            else:
                lower, partner[scanned] = scanned, CRITICAL
        for cell in (lower, upper):
            if cell < 0:
                continue
            time[cell], clock = clock, clock + 1
            for axis in range(d):
                for side in range(0 if cell >> axis & 1 else 2):
                    point = wide(below[cell >> d, axis]) if side else cell >> d
                    coface = point << d | cell & (1 << d) - 1 | 1 << axis
                    if point >= 0 and partner[coface] == WAITING:
                        faces[coface] -= 1
                        if faces[coface] == 1:
                            queue[tail], tail = coface, tail + 1
    return Cubes(above, partner, time)


@njit(cache=True, nogil=True)
def _add_boundary(cubes: Cubes, cell: int, times: int, work: np.ndarray, heap: list[int]) -> None:
    for axis in range(cubes.above.shape[1]):
        if cell >> axis & 1:
            for side in range(2):
                add(cubes, _face(cubes.above, cell, axis, side), times if side else -times, work, heap)
            times = -times


@njit(cache=True, nogil=True)
def add(cubes: Cubes, cell: int, times: int, work: np.ndarray, heap: list[int]) -> None:
    """Add to the chain in `work`, whose cells `heap` lists from the latest. Upper cells project to nothing."""
    if cubes.partner[cell] >= 0 or cubes.partner[cell] == CRITICAL:
        if work[cell] == 0:
            heapq.heappush(heap, -(wide(cubes.time[cell]) << 32 | cell))
        work[cell] = (work[cell] + times) % PRIME


@njit(cache=True, nogil=True)
def project(
    cubes: Cubes, work: np.ndarray, heap: list[int], critical: np.ndarray, out: np.ndarray
) -> list[tuple[int, int]]:
    """Empty the chain in `work` into `out`, on critical cells. Returns the cells whose boundaries that added."""
    used = [(wide(0), wide(0)) for _ in range(0)]
    while heap:
        cell = -heapq.heappop(heap) & 0xFFFFFFFF
        times, upper = wide(work[cell]), wide(cubes.partner[cell])
        if times and upper == CRITICAL:
            out[np.searchsorted(critical, cell)], work[cell] = times, 0
        elif times:
            d = cubes.above.shape[1]
            bit = (upper ^ cell) & (1 << d) - 1
            cancelling = times if (count_bits(upper & bit - 1) + (upper >> d != cell >> d)) % 2 == 0 else -times
            _add_boundary(cubes, upper, cancelling, work, heap)
            used.append((upper, cancelling))
    return used


@njit(cache=True, nogil=True)
def boundary_of(
    cubes: Cubes, cells: np.ndarray, chain: np.ndarray, work: np.ndarray, critical: np.ndarray, out: np.ndarray
) -> list[tuple[int, int]]:
    """Put in `out` the boundary of a chain on critical `cells`. Returns the chain that it stands for in the complex."""
    heap = [wide(0) for _ in range(0)]
    own = [(cells[k], wide(chain[k])) for k in range(len(cells)) if chain[k]]
    for cell, times in own:
        _add_boundary(cubes, cell, times, work, heap)
    return own + project(cubes, work, heap, critical, out)


@njit(cache=True, nogil=True)
def boundary_matrix(cubes: Cubes, cells: np.ndarray, lower: np.ndarray) -> np.ndarray:
    """A row for each of these critical cells, with its boundary on the `lower` ones."""
    matrix, work = np.zeros((len(cells), len(lower)), np.uint8), np.zeros(len(cubes.partner), np.int8)
    for k in range(len(cells) if len(lower) else 0):
        boundary_of(cubes, cells[k : k + 1], np.ones(1, np.uint8), work, lower, matrix[k])
    return matrix
