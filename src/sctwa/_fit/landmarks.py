"""Any number of cells, summed onto a bounded number of landmarks."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from sctwa._core.cloud import Cloud, canonical_sample, nearest, squared_lengths

MOST_LANDMARKS = 4000
LONGEST_ARROW = 4  # times the median among neighbours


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

    def with_places(self, positions: np.ndarray) -> "Landmarks":
        """And more, which have no cells."""
        cloud = Cloud(np.vstack([self.cloud.positions, positions]), np.vstack([self.cloud.velocities, 0 * positions]))
        return Landmarks(cloud, *(np.pad(one, (0, len(positions))) for one in (self.counts, self.moving, self.scatter)))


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
