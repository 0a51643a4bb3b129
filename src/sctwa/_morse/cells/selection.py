"""Which of an island's recurrent sets the cells bear out, and which of those are attractors."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from sctwa._core.cloud import split_by
from sctwa._morse.cells.terrain import STRIDE, Terrain
from sctwa._morse.cells.walk import Walk
from sctwa._morse.graph import BoxGraph

PATIENCE = 5  # times that the flow could cross the island, during which an attractor must hold its cells
MOST_LEAK, MOST_LOOP_LEAK = 0.25, 0.05  # of an attractor's cells
FEWEST_CELLS, LEAST_SHARE = 10, 0.01  # in an attractor's basin
MOST_CANDIDATES = 100
SAME_END, UPSTREAM = 9, 4  # boxes


@dataclass
class Candidate:
    places: np.ndarray
    is_cycle: bool
    is_eye: bool = False
    recurs: float = 0.0  # the share of refits that have a recurrent set there
    attracts: float = 0.0  # and a closed one

    @property
    def is_known(self) -> bool:
        """From the cells' regimes. A rotation blurs the boxes too much for them to show that it attracts."""
        return self.is_cycle or self.is_eye

    def mean(self, values: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Over its cells, given values and counts of cells by box."""
        return np.average(values[self.places], axis=0, weights=cells[self.places] + 1e-3)


def labels_of(candidates: list[Candidate], count: int) -> np.ndarray:
    labels = np.full(count, -1)
    for k, candidate in enumerate(candidates):
        labels[candidate.places] = k
    return labels


def _beside(terrain: Terrain, places: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """A flow that meets a blunt edge of the data stops at another spot of it in each refit."""
    gaps = cdist(*(terrain.grid.indices(terrain.boxes[own]) for own in (places, ends)))
    return gaps.min(axis=1, initial=np.inf) <= SAME_END


def find_candidates(
    terrain: Terrain, graph: BoxGraph, loops: list[np.ndarray], eyes: list[np.ndarray]
) -> list[Candidate]:
    """The `loops` and `eyes`, as the places of their cells, grow into sets. The other sets are the graph's."""
    taken, candidates = np.zeros(len(terrain.boxes), bool), []
    recurrent = graph.components.recurrent
    for places in eyes:
        centres = terrain.grid.centres(terrain.boxes)
        distances = np.linalg.norm(centres - np.median(centres[places], axis=0), axis=1)
        if (own := ~taken & (distances <= np.median(distances[places]) + 1)).any():
            candidates.append(Candidate(np.flatnonzero(own), is_cycle=False, is_eye=True))
            taken |= distances <= np.quantile(distances[places], 0.98) + 1
    for places in loops:
        # A pool at the loop's side, where cells linger between rounds, belongs to it.
        radius = np.sqrt(terrain.grid.indices(terrain.boxes[places]).var(axis=0).sum())
        beside = terrain.around(places, max(5, int(0.45 * radius)))[terrain.boxes]
        seeds = np.isin(recurrent, recurrent[beside & terrain.cored & (recurrent >= 0)])
        seeds[places] = True
        own = graph.between(seeds) & ~taken
        if np.mean(own[places]) > 0.5:
            candidates.append(Candidate(np.flatnonzero(own), is_cycle=True))
            taken |= own
    places = np.flatnonzero((recurrent >= 0) & ~taken)
    sets = sorted(split_by(recurrent[places], places), key=len, reverse=True)
    candidates += [Candidate(own, is_cycle=False) for own in sets[:MOST_CANDIDATES] if len(own)]
    refits = len(terrain.fields) - 1
    labels = labels_of(candidates, len(terrain.boxes)) + 1
    met = np.zeros((2, len(candidates) + 1))
    rim = np.flatnonzero(~terrain.cored & (labels > 0))
    for fit in range(1, refits + 1):
        recurrent, closed, *_ = terrain.graph(fit).components
        ends = np.append(closed, False)[recurrent]
        ends[rim] = _beside(terrain, rim, np.flatnonzero(ends & ~terrain.cored))
        for row, chosen in zip(met, (recurrent >= 0, ends), strict=True):
            row += np.bincount(labels[chosen], minlength=len(row)) > 0
    for candidate, (recurs, attracts) in zip(candidates, met.T[1:] / refits, strict=True):
        candidate.recurs, candidate.attracts = recurs, attracts
    return candidates


def _same_front(terrain: Terrain, sets: list[Candidate]) -> np.ndarray:
    """For each pair, whether both are only hollows in one edge of the data, over which the flow runs straight."""
    centres = np.array([terrain.grid.centres(terrain.boxes[one.places]).mean(axis=0) for one in sets])
    backwards = -UPSTREAM * np.array([terrain.headings[one.places].mean(axis=0) for one in sets])
    is_point, joined = np.array([not one.is_cycle for one in sets]), np.zeros((len(sets),) * 2, bool)
    for ends, least in ((centres, 0.35), (centres + backwards, 0.7)):  # the edge itself is ragged
        ways = ends[:, None, None] + np.linspace(0, 1, 12)[:, None] * (ends[None, :, None] - ends[:, None, None])
        places = terrain.locate(ways.reshape(-1, ends.shape[1])).reshape(ways.shape[:3])
        headings = terrain.true_headings[places]
        alike = np.sum(headings * headings[:, :, :1], axis=3) > least
        joined |= (alike & (places >= 0) & (terrain.beyond[places] < 3)).all(axis=2)
    return joined & is_point & is_point[:, None]


def choose_attractors(candidates: list[Candidate], terrain: Terrain, walk: Walk, cells: np.ndarray) -> list[int]:
    """Remove the weakest again and again, until all hold their cells and have a basin. `cells` counts them by box."""
    closed = np.array([1.0 if one.is_known else one.attracts for one in candidates])
    kept = np.flatnonzero(closed >= min(0.05, closed.max()))
    while len(kept) > 1:
        now, later = walk.prospects(list(kept), int(PATIENCE * terrain.length / STRIDE))
        sets, basins = [candidates[k] for k in kept], cells @ (now > 0.5)
        leaks = np.array([1 - one.mean(later[:, column], cells) for column, one in enumerate(sets)])
        faults = [
            leaks / [np.inf if one.is_eye else MOST_LOOP_LEAK if one.is_cycle else MOST_LEAK for one in sets],
            max(FEWEST_CELLS, LEAST_SHARE * cells.sum()) / (basins + 1e-9) * (basins < basins.max()),
            1.02 * (closed[kept] < 0.5) * (leaks > MOST_LOOP_LEAK),  # cells that cannot leave must end there
            1.01 * (_same_front(terrain, sets) & (basins[:, None] < basins)).any(axis=1),
        ]
        if (worst := np.max(faults, axis=0)).max() <= 1:
            break
        # Sets with next to no basin can go together; others may be leaking into each other.
        doomed = (cells @ now < 3) & (basins < basins.max())
        kept = kept[~doomed] if doomed.any() else np.delete(kept, worst.argmax())
    return list(kept)
