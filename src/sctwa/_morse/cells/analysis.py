"""The Morse graph of one island."""

from dataclasses import dataclass

import numpy as np

from sctwa._fit.island import Island
from sctwa._morse.cells.selection import Candidate, choose_attractors, find_candidates, labels_of
from sctwa._morse.cells.terrain import STRIDE, Terrain
from sctwa._morse.cells.walk import Walk
from sctwa._morse.conley.index import Index, conley_index
from sctwa._morse.description import Description
from sctwa._morse.graph import BoxGraph, Images

LEAST_SUPPORT = 0.7  # of a saddle or a repeller
LEAST_CHANCE = 0.001  # of an edge
LEAST_BRANCH = 0.15  # of the second fate from a saddle
FEWEST_MEMBERS = 8


@dataclass(frozen=True)
class IslandGraph:
    """`labels` and `fates` have a row for each box of the terrain, the rest for each set. Attractors come last."""

    terrain: Terrain
    descriptions: list[Description]
    indices: list[Index | None]
    supports: np.ndarray
    chances: np.ndarray  # [i, j]: that a cell of set i comes to set j; zero unless j is downstream
    labels: np.ndarray
    fates: np.ndarray


def _index(terrain: Terrain, graph: BoxGraph, places: np.ndarray) -> Index | None:
    """None if the set has an exit beside it where there is no field."""
    unknown = np.flatnonzero(terrain.around(places, 1, diagonals=True) & (terrain.place_of < 0))
    images = Images(*(part[places] for part in graph.images))
    return None if BoxGraph(terrain.grid, unknown, images).met_by(images).any() else conley_index(graph, places)


def _shape(terrain: Terrain, candidate: Candidate) -> str:
    if candidate.is_cycle:
        return "cycle"
    if candidate.is_eye:
        return "point"
    lengths = 4 * np.sqrt(
        np.linalg.eigvalsh(np.cov(terrain.grid.centres(terrain.boxes[candidate.places]).T, ddof=0)) + 0.1
    )
    is_wide = terrain.cored[candidate.places].sum() > 0.3 * terrain.cored.sum()
    return "other" if is_wide or lengths[-1] > max(5 * lengths[-2], 5 * STRIDE) else "point"


def _with_members(labels: np.ndarray, k: int, terrain: Terrain, homes: np.ndarray, wanted: int) -> None:
    """Extend a set to the boxes of its nearest landmarks. A flow that runs off the data stops just beyond them."""
    centres = terrain.grid.centres(terrain.boxes)
    if np.sum(labels[homes] == k) < wanted:
        free = homes[(labels[homes] < 0) | (labels[homes] == k)]
        distances = np.linalg.norm(centres[free] - centres[labels == k].mean(axis=0), axis=1)
        radius = np.sort(distances)[:wanted].max(initial=0)
        labels[
            (labels < 0) & (np.linalg.norm(centres - centres[labels == k].mean(axis=0), axis=1) <= radius + 1e-9)
        ] = k


def _way_station(candidate: Candidate, index: Index | None, fates: np.ndarray) -> str | None:
    """The stability of a set that is no attractor, or None if it neither cycles, repels nor divides."""
    if index and index[-1]:
        return "repeller"
    divides = index and any(index[1:]) and np.sort([0, *fates])[-2] >= LEAST_BRANCH
    return "saddle" if candidate.is_cycle or divides else None


def _downstream(chances: np.ndarray, passing: int) -> np.ndarray:
    """The chances without the small ones, and without those that go against the main direction."""
    np.fill_diagonal(chances, 0)
    is_passing = np.arange(len(chances)) < passing
    height = np.argsort(np.lexsort((chances[:, :passing].sum(axis=1) - chances.sum(axis=0), is_passing)))
    return chances * ((height[:, None] > height) & is_passing[:, None] & (chances >= LEAST_CHANCE))


def aimless_island(island: Island, terrain: Terrain) -> IslandGraph:
    """Where the arrows show no flow, any cell may come back to any place: the island is one set."""
    description = Description("attractor", "other", island.origin)
    labels, nothing = np.zeros(len(terrain.boxes), int), np.zeros((1, 1))
    return IslandGraph(terrain, [description], [None], nothing[0], nothing, labels, np.ones((len(labels), 1)))


def analyse_island(
    island: Island, terrain: Terrain, loops: list[np.ndarray], eyes: list[np.ndarray], rng: np.random.Generator
) -> IslandGraph:
    """`loops` holds the landmarks of each group of cells that are known to cycle, and `eyes` to rest within a loop."""
    graph, n = terrain.graph(0), len(terrain.boxes)
    homes = terrain.nearest(terrain.states_of(island.landmarks.cloud.positions))
    cells = np.bincount(homes, island.landmarks.counts, n)
    candidates = find_candidates(terrain, graph, [homes[own] for own in loops], [homes[own] for own in eyes])
    walk = Walk(terrain, labels_of(candidates, n), rng)
    attractors = choose_attractors(candidates, terrain, walk, cells)
    fates = walk.first_met(attractors) + 1e-12
    fates /= fates.sum(axis=1, keepdims=True)

    kept, descriptions, indices = [], [], []
    for k in [*(k for k in range(len(candidates)) if k not in attractors), *attractors]:
        one = candidates[k]
        supported = one.recurs >= LEAST_SUPPORT and terrain.cored[one.places].mean() > 0.5 and cells[one.places].any()
        if supported or one.is_cycle or k in attractors:
            centre = terrain.framed.centres(terrain.boxes[one.places]).mean(axis=0)
            index = _index(terrain, graph, one.places)
            stability = "attractor" if k in attractors else _way_station(one, index, one.mean(fates, cells))
            if stability is not None:
                kept.append(k)
                descriptions.append(Description(stability, _shape(terrain, one), island.to_basis(centre)))
                indices.append(index)
    sets, passing = [candidates[k] for k in kept], len(kept) - len(attractors)
    visits = np.column_stack([*(walk.first_met([k, *attractors])[:, 0] for k in kept[:passing]), fates])
    labels = labels_of(sets, n)
    for k, shares in enumerate(fates[homes].T, passing):
        _with_members(labels, k, terrain, homes, max(FEWEST_MEMBERS, int(0.03 * shares.sum())))
    supports = [one.recurs if k < passing or one.is_known else one.attracts for k, one in enumerate(sets)]
    chances = _downstream(np.array([one.mean(visits, cells) for one in sets]), passing)
    return IslandGraph(terrain, descriptions, indices, np.array(supports), chances, labels, fates)
