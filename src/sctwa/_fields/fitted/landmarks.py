"""Any number of cells, summed onto a bounded number of landmarks, and those split into islands."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from sctwa._fields.cloud import Cloud, canonical_sample, nearest, split_by, squared_lengths

MOST_LANDMARKS = 4000
LONGEST_ARROW = 4  # times the median among neighbours
FEWEST_ON_ISLAND = 15
SPACING_NEIGHBOUR, LINKS = 5, 40


@dataclass(frozen=True)
class Landmarks:
    """Each stands for the cells nearest to it, with their mean position and velocity."""

    cloud: Cloud
    counts: np.ndarray
    moving: np.ndarray  # how many of them have an arrow; a zero vector is no evidence
    scatter: np.ndarray  # the mean squared distance of those arrows from their mean

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, chosen: np.ndarray) -> "Landmarks":
        return Landmarks(self.cloud[chosen], self.counts[chosen], self.moving[chosen], self.scatter[chosen])


def find_landmarks(cloud: Cloud) -> tuple[Landmarks, np.ndarray]:
    """The landmarks, in an order of which every leading part is a fair sample, and each cell's."""
    seeds = canonical_sample(cloud, MOST_LANDMARKS)
    speeds = np.sqrt(squared_lengths(cloud.velocities))
    if len(seeds) == len(cloud):
        own = np.argsort(seeds)
    else:
        own = nearest(cloud.positions[seeds], cloud.positions)
        own[seeds] = np.arange(len(seeds))
    arrows, clipped = seeds[speeds[seeds] > 0], speeds
    if len(arrows):  # one wild arrow must not turn its neighbourhood
        around = KDTree(cloud.positions[arrows]).query(cloud.positions[seeds], np.arange(min(len(arrows), 15)) + 1)[1]
        clipped = np.minimum(speeds, LONGEST_ARROW * np.median(speeds[arrows][around], axis=1)[own])
    sums, clipped_sums = (
        csr_array((weights, own, np.arange(len(own) + 1))).T
        for weights in (np.ones(len(own)), clipped / np.where(speeds > 0, speeds, 1))
    )
    counts, moving = np.bincount(own), np.bincount(own, speeds > 0)
    velocities = clipped_sums @ cloud.velocities / np.maximum(moving, 1)[:, None]
    scatter = np.maximum(np.bincount(own, clipped**2) / np.maximum(moving, 1) - squared_lengths(velocities), 0)
    return Landmarks(Cloud(sums @ cloud.positions / counts[:, None], velocities), counts, moving, scatter), own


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
