"""Finding a box's place in a sorted set in nearly constant time, with memory in proportion to the set."""

from typing import NamedTuple

import numpy as np
from numba import njit

from sctwa._core.compiling import inlined, wide

WORD = 5  # a word of bits stands for 2**WORD boxes


class Lookup(NamedTuple):
    """Row `box >> shift` of `buckets` has the place of the first such box, and if `shift` is `WORD`, a bit for each."""

    boxes: np.ndarray
    buckets: np.ndarray
    shift: int


@njit(cache=True, nogil=True)
def lookup(boxes: np.ndarray, count: int) -> Lookup:
    shift = WORD
    while count >> shift > (16 if shift == WORD else 2) * len(boxes) + 64:
        shift += 1
    buckets = np.zeros(((count >> shift) + 2, 2), np.uint32)
    for box in boxes:
        buckets[(box >> shift) + 1, 0] += 1
        buckets[box >> shift, 1] |= 1 << (box & 31)
    for k in range(1, len(buckets)):
        buckets[k, 0] += buckets[k - 1, 0]
    return Lookup(boxes, buckets, shift)


@inlined
def count_bits(word: int) -> int:
    word -= word >> 1 & 0x55555555
    word = (word & 0x33333333) + (word >> 2 & 0x33333333)
    return (word + (word >> 4) & 0x0F0F0F0F) * 0x01010101 >> 24 & 0xFF


@inlined
def rank(table: Lookup, box: int) -> int:
    """How many of the boxes come before this one."""
    bucket = np.uint64(box >> table.shift)
    start = wide(table.buckets[bucket, 0])
    if table.shift == WORD:
        return start + count_bits(wide(table.buckets[bucket, 1]) & (1 << (box & 31)) - 1)
    size = wide(table.buckets[bucket + np.uint64(1), 0]) - start
    while size > 0:
        half = size >> 1
        before = table.boxes[np.uint64(start + half)] < box
        start, size = start + before * (size - half), half
    return start


@inlined
def place_of(table: Lookup, box: int) -> int:
    """−1 for a box that is not in the set, or is −1."""
    place = rank(table, max(box, 0))
    return place if place < len(table.boxes) and table.boxes[place] == box else -1


@njit(cache=True, nogil=True)
def places_in(table: Lookup, boxes: np.ndarray) -> np.ndarray:
    places = np.empty(len(boxes), np.int64)
    for i in range(len(boxes)):
        places[i] = place_of(table, boxes[i])
    return places
