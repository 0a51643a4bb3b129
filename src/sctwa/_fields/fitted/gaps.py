"""Which landmarks hang together as islands, and which gaps between those are only chance."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from sctwa._fields.cloud import Cloud, split_by, squared_lengths, unit

FEWEST_ON_ISLAND = 15
SPACING_NEIGHBOUR, LINKS = 5, 40
MOST_NEARER, STONES = 14, 6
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
    first, column = np.nonzero(distances <= 0.75 * (reach[:, None] + reach[neighbours]))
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
    """Places across each gap that chance may have left in a sparse stream.

    The flow runs over such a gap, and at one of its ends few landmarks are nearer than the other end is.
    """
    members = np.concatenate(islands)
    home, own = np.repeat(np.arange(len(islands)), [len(one) for one in islands]), cloud[members]
    distances, around = KDTree(own.positions).query(own.positions, MOST_NEARER + 1)
    first, column = np.nonzero(home[:, None] != home[around])
    second, headings = around[first, column], unit(unit(own.velocities)[around[:, :4]].sum(axis=1))
    ways = own.positions[second] - own.positions[first]
    here, there = (np.sum(unit(ways) * headings[end], axis=1) for end in (first, second))
    crossed = np.flatnonzero((np.minimum(abs(here), abs(there)) > LEAST_COSINE) & (here * there > 0))
    crossed = crossed[np.argsort(distances[first, column][crossed], kind="stable")]
    shortest = crossed[
        np.unique(np.sort([home[first], home[second]], axis=0)[:, crossed], axis=1, return_index=True)[1]
    ]
    shares = np.linspace(0, 1, STONES + 2)[1:-1, None, None]
    return (own.positions[first[shortest]] + shares * ways[shortest]).reshape(-1, cloud.dimensions)
