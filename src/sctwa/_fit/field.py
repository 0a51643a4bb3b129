"""The field of all the cells."""

from dataclasses import dataclass

import numpy as np

from sctwa._core.cloud import Cloud, nearest, split_by, squared_lengths
from sctwa._fit.gaps import find_islands, stepping_stones
from sctwa._fit.island import Island
from sctwa._fit.landmarks import find_landmarks

FARTHEST_STRAY = 2  # from an island, in its standard deviations


@dataclass(frozen=True, eq=False)
class Part:
    """An island, its cells, and the place of each one's landmark among the island's."""

    island: Island
    cells: np.ndarray
    landmarks: np.ndarray

    def places(self, positions: np.ndarray) -> np.ndarray:
        """Of its cells, in its frame, given the positions of all."""
        return (positions @ self.island.matrix)[self.cells] - self.island.origin @ self.island.matrix

    def landmarks_of(self, chosen: np.ndarray) -> np.ndarray:
        """Those whose cells are mostly chosen, given a choice among all cells."""
        count = len(self.island.landmarks)
        return np.flatnonzero(np.bincount(self.landmarks, chosen[self.cells] - 0.5, count) > 0)


def fit_field(cloud: Cloud, rng: np.random.Generator) -> list[Part]:
    """Islands are fitted apart. A stray cell joins one that is near, without a say in its field, or is left out."""
    landmarks, own = find_landmarks(cloud)
    members = find_islands(landmarks.cloud.positions)
    if len(members) > 1 and len(stones := stepping_stones(landmarks.cloud, members)):
        landmarks = landmarks.with_places(stones)
        members = find_islands(landmarks.cloud.positions)
    positions = landmarks.cloud.positions
    islands = [Island.fit(landmarks[chosen], rng) for chosen in members]
    home, place = np.full((2, len(landmarks)), len(islands))
    for k, chosen in enumerate(members):
        home[chosen], place[chosen] = k, np.arange(len(chosen))
    if len(strays := np.flatnonzero(home == len(islands))):
        settled = np.concatenate(members)
        like = settled[nearest(positions[settled], positions[strays])]
        sizes = np.array([np.sqrt(positions[chosen].var(axis=0).sum()) for chosen in members])
        near = squared_lengths(positions[like] - positions[strays]) < (FARTHEST_STRAY * sizes[home[like]]) ** 2
        home[strays[near]], place[strays[near]] = home[like[near]], place[like[near]]
    cells = split_by(home[own], np.arange(len(cloud)), len(islands))
    return [Part(island, chosen, place[own[chosen]]) for island, chosen in zip(islands, cells, strict=False)]
