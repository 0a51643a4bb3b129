"""Which landmarks hang together as islands, and which gaps between those are only chance."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from sctwa._core.cloud import Cloud, split_by, squared_lengths, unit

FEWEST_ON_ISLAND = 15
SPACING_NEIGHBOUR, LINKS = 5, 40
LINKED, LONGEST_GAP = 0.75, 3  # in the sum of two landmarks' reaches
MOST_NEARER, STONES = 14, 4
LEAST_COSINE = 0.5


def reaches(positions: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """How far each landmark vouches for the field: further where they are sparse, but not across a wide gap.

    `distances` are to each one's nearest landmarks, itself first.
    """
    spacing = distances[:, min(SPACING_NEIGHBOUR, distances.shape[1] - 1)]
    radius = np.sqrt(np.median(squared_lengths(positions - np.median(positions, axis=0))))
    usual = np.median(spacing)
    return np.clip(spacing, max(usual, 0.04 * radius), max(2.5 * usual, 0.15 * radius))


def find_islands(positions: np.ndarray, members: np.ndarray | None = None) -> list[np.ndarray]:
    """The landmarks of each island, largest first. Strays belong to none."""
    members = np.arange(len(positions)) if members is None else members
    own, n = positions[members], len(members)
    distances, neighbours = KDTree(own).query(own, np.arange(min(n, LINKS)) + 1)
    reach = reaches(own, distances)
    first, column = np.nonzero(distances <= LINKED * (reach[:, None] + reach[neighbours]))
    links = csr_array((np.ones(len(first), bool), (first, neighbours[first, column])), shape=(n, n))
    pieces = [
        piece
        for piece in split_by(connected_components(links, directed=False)[1], members)
        if len(piece) >= FEWEST_ON_ISLAND
    ]
    if len(pieces) > 1:  # on its own scale, a piece may be several
        pieces = [island for piece in pieces for island in find_islands(positions, piece)]
    return sorted(pieces, key=len, reverse=True) or [members]


def stepping_stones(cloud: Cloud, islands: list[np.ndarray]) -> np.ndarray:
    """Places across each gap between islands or strays that chance may have left in a sparse stream.

    The flow runs over such a gap, and at one of its ends few landmarks are nearer than the other end is.
    """
    distances, around = KDTree(cloud.positions).query(cloud.positions, MOST_NEARER + 1)
    reach, headings = reaches(cloud.positions, distances), unit(unit(cloud.velocities)[around[:, :4]].sum(axis=1))
    ways = cloud.positions[around] - cloud.positions[:, None]
    here, there = (np.sum(ways * ends, axis=2) for ends in (headings[:, None], headings[around]))
    lengths, gaps = distances / (reach[:, None] + reach[around] + 1e-300), []
    for side in (1, -1):  # downstream and upstream
        along = (np.minimum(side * here, side * there) > LEAST_COSINE * distances) & (lengths < LONGEST_GAP)
        column = along.argmax(axis=1)
        ends = np.flatnonzero(along.any(axis=1) & (lengths[np.arange(len(cloud)), column] > LINKED))
        gaps.append(np.column_stack([ends, around[ends, column[ends]]])[:, ::side])
    pairs, piece = np.unique(np.vstack(gaps), axis=0), np.arange(len(cloud))
    for members in islands:
        piece[members] = members[0]
    starts, ends = cloud.positions[pairs[piece[pairs[:, 0]] != piece[pairs[:, 1]]].T]
    shares = np.linspace(0, 1, STONES + 2)[1:-1, None, None]
    return (starts + shares * (ends - starts)).reshape(-1, cloud.dimensions)
