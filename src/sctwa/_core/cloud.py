"""Cells as a cloud of arrows: an order that ignores how they were stored, samples, and neighbours."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from sctwa._core.latest import fingerprint

GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Cloud:
    """Positions and velocities, both (cells, dimensions)."""

    positions: np.ndarray
    velocities: np.ndarray

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, cells: np.ndarray | slice) -> "Cloud":
        if isinstance(cells, np.ndarray) and cells.dtype != bool:
            return Cloud(self.positions.take(cells, axis=0), self.velocities.take(cells, axis=0))
        return Cloud(self.positions[cells], self.velocities[cells])

    @property
    def dimensions(self) -> int:
        return self.positions.shape[1]

    @cached_property
    def fingerprint(self) -> Hashable:
        return fingerprint(self.positions, self.velocities)


def squared_lengths(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", vectors, vectors)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(squared_lengths(vectors) + 1e-300)[:, None]


@njit(cache=True)
def _from_centre(positions: np.ndarray, velocities: np.ndarray, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's squared distance, and how fast it moves away."""
    distance, outward = np.zeros(len(positions)), np.zeros(len(positions))
    for i in range(len(positions)):
        for k in range(len(centre)):
            distance[i] += (positions[i, k] - centre[k]) ** 2
            outward[i] += (positions[i, k] - centre[k]) * velocities[i, k]
    return distance, outward


def canonical_sample(cloud: Cloud, most: int) -> np.ndarray:
    """Up to `most` cells, in an order of which every leading part is a fair sample.

    The choice and the order depend on distances alone, not on storage order, orientation or units.
    """
    centre = np.ones(len(cloud)) @ cloud.positions / len(cloud)
    distance, outward = _from_centre(cloud.positions, cloud.velocities, centre)
    # Arrows break the ties of symmetric or identical positions.
    ranked = np.argsort(distance + outward * (1e-9 * distance.mean() / (np.abs(outward).mean() or 1)))
    size = min(most, len(cloud))
    evenly = ((np.arange(size) + 0.5) * (len(cloud) / size)).astype(int)
    return ranked[evenly[np.argsort(np.arange(size) * GOLDEN % 1)]]


class NeighbourGraph:
    """Links each cell to its nearest ones, unless the link is long for either end."""

    def __init__(self, positions: np.ndarray, neighbours: int = 10) -> None:
        n = len(positions)
        distance, index = KDTree(positions).query(positions, min(n, neighbours + 1), workers=-1)
        self.reach = float(np.median(distance[:, -1]))
        spacing = np.maximum(distance[:, -1], self.reach)
        short = distance <= 3 * spacing[index]
        starts = np.concatenate([[0], np.cumsum(short.sum(axis=1))])
        self._links = csr_array((np.ones(starts[-1], bool), index[short], starts), shape=(n, n))

    def smooth(self, values: np.ndarray) -> np.ndarray:
        """Each cell's mean over its links."""
        return self._links @ values / np.diff(self._links.indptr)

    def pieces(self, cells: np.ndarray) -> list[np.ndarray]:
        """The connected parts of these sorted cells, largest first."""
        if len(cells) == 0:
            return []
        _, piece = connected_components(self._links[cells][:, cells], directed=False)
        return sorted(split_by(piece, cells), key=len, reverse=True)


def split_by(codes: np.ndarray, values: np.ndarray, count: int = 0) -> list[np.ndarray]:
    """The values of each code from 0 upwards, in their order."""
    sizes = np.bincount(codes, minlength=count)
    narrow = codes.astype(np.min_scalar_type(len(sizes)))  # small integers sort in linear time
    return np.split(values[np.argsort(narrow, kind="stable")], np.cumsum(sizes)[:-1])


def nearest(references: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """For each query, the index of the nearest reference."""
    if references.shape[1] <= 6:
        return KDTree(references).query(queries, workers=-1)[1]
    centre = references.mean(axis=0)
    across = np.ascontiguousarray((references - centre).T, np.float32)
    half_lengths = (across**2).sum(axis=0) / 2
    blocks = np.array_split(queries, len(queries) // 256 + 1)
    return np.concatenate([((b - centre).astype(np.float32) @ across - half_lengths).argmax(1) for b in blocks])
