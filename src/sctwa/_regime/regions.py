"""Dividing cells into regions of one regime each, when the user gives no groups."""

from dataclasses import dataclass

import numpy as np

from sctwa._core.cloud import Cloud, NeighbourGraph, nearest, squared_lengths, unit
from sctwa._regime.classifier import Classifier, Reading
from sctwa._regime.confirmation import ConfirmedLoop, LoopTester
from sctwa._regime.labels import CYCLE, FEWEST_CELLS, POINT, REGIMES, TRANSIENT, UNDETERMINED
from sctwa._regime.verdict import judge
from sctwa._regime.windows import Window, tile

CELLS_PER_GLANCE = 600
FINE_SCALE, ONE_WAY = 4, 0.8
ATTEMPTS = 4  # at confirming a loop among the same cells
STRAY = 0.25  # in radii of the whole cloud: how far a few cells may lie from a region and still join it


@dataclass(frozen=True)
class Region:
    cells: np.ndarray
    probabilities: np.ndarray
    reading: Reading | None = None  # of its cells alone, where that was part of finding it


def _glance(classifier: Classifier, cloud: Cloud, windows: list[Window]) -> list[np.ndarray]:
    """Probabilities for each window's cells. A small window whose arrows all point one way needs no network."""
    directions = unit(cloud.velocities)
    passing = [
        w.scale >= FINE_SCALE and np.linalg.norm(directions.take(w.cells, axis=0).sum(axis=0)) > ONE_WAY * len(w.cells)
        for w in windows
    ]
    unclear = [cloud[w.cells[:CELLS_PER_GLANCE]] for w, clear in zip(windows, passing, strict=True) if not clear]
    readings, transient = iter(judge(classifier, unclear, thorough=False)), np.eye(len(REGIMES))[TRANSIENT]
    return [
        np.tile(transient, (len(w.cells), 1)) if clear else next(readings).at(cloud.positions.take(w.cells, axis=0))
        for w, clear in zip(windows, passing, strict=True)
    ]


def _vote(n: int, windows: list[Window], opinions: list[np.ndarray]) -> np.ndarray:
    """Each cell's mean probabilities. Coarse scales count more: close up, smoothed noise looks like flow."""
    sums = np.zeros((windows[-1].scale + 1, n, len(REGIMES)))
    for window, opinion in zip(windows, opinions, strict=True):
        sums[window.scale, window.cells] += opinion * window.centrality[:, None]
    by_scale = sums / sums.sum(axis=2, keepdims=True)
    return np.average(by_scale, axis=0, weights=0.65 ** np.arange(len(sums)))


def _find_loops(tester: LoopTester, windows: list[Window], opinions: list[np.ndarray]) -> list[ConfirmedLoop]:
    sightings = [(w.cells[o[:, CYCLE] > 0.5], np.sum(o[:, CYCLE] ** 2)) for w, o in zip(windows, opinions, strict=True)]
    free, tried, loops = np.ones(len(tester.cloud), bool), np.zeros(len(tester.cloud), int), []
    for sighted, _ in sorted(sightings, key=lambda sighting: -sighting[1]):
        if free[sighted].sum() < FEWEST_CELLS:
            continue
        # Pieces may be separate loops, or parts of one loop with sparse legs.
        pieces = [piece for piece in tester.graph.pieces(sighted) if len(piece) >= FEWEST_CELLS]
        for candidate in [*pieces, sighted] if len(pieces) > 1 else [sighted]:
            if free[candidate].mean() < 0.7 or np.median(tried[candidate]) >= ATTEMPTS:
                continue
            candidate = candidate[free[candidate]]
            tried[candidate] += 1
            if len(candidate) >= FEWEST_CELLS and (loop := tester.confirm(candidate, free)):
                loops.append(loop)
                free[loop.cells] = False
    return loops


def _absorb_fragments(positions: np.ndarray, region_of: np.ndarray, graph: NeighbourGraph) -> None:
    """Cells in no region join the nearest one, unless they are strays."""
    loose, hosts = np.flatnonzero(region_of < 0), np.flatnonzero(region_of >= 0)
    if len(loose) and len(hosts):
        host = hosts[nearest(positions[hosts], positions[loose])]
        radius = np.sqrt(np.median(squared_lengths(positions - positions[hosts].mean(axis=0))))
        close = squared_lengths(positions[loose] - positions[host]) <= max(STRAY * radius, 2 * graph.reach) ** 2
        region_of[loose[close]] = region_of[host[close]]


def find_regions(classifier: Classifier, cloud: Cloud) -> tuple[list[Region], np.ndarray]:
    """Regions that share out all the cells, and each cell's probabilities. Cells are in canonical order."""
    graph = NeighbourGraph(cloud.positions)
    windows = tile(cloud.positions, graph)
    opinions = _glance(classifier, cloud, windows)
    loops = _find_loops(LoopTester(classifier, cloud, graph), windows, opinions)

    probabilities = _vote(len(cloud), windows, opinions)
    # What was taken for a loop and not confirmed is left in doubt.
    doubt = np.maximum(probabilities[:, CYCLE] - 0.25, 0)
    probabilities[:, CYCLE] -= doubt
    probabilities[:, UNDETERMINED] += doubt
    regime = 1 + probabilities[:, 1:].argmax(axis=1)
    region_of = np.full(len(cloud), -1)
    for index, loop in enumerate(loops):
        region_of[loop.cells], regime[loop.cells], probabilities[loop.cells] = index, CYCLE, loop.opinions
    count = len(loops)
    for code in (POINT, TRANSIENT, UNDETERMINED):
        for piece in graph.pieces(np.flatnonzero(regime == code)):
            if len(piece) >= FEWEST_CELLS:
                region_of[piece], count = count, count + 1
    core = region_of.copy()
    _absorb_fragments(cloud.positions, region_of, graph)

    regions = []
    for index in range(count):
        cells = np.flatnonzero(region_of == index)
        if index < len(loops):
            regions.append(Region(cells, loops[index].probabilities, loops[index].reading))
        else:
            regions.append(Region(cells, probabilities[core == index].mean(axis=0)))
        probabilities[cells[core[cells] < 0]] = regions[-1].probabilities
    if len(strays := np.flatnonzero(region_of < 0)):
        regions.append(Region(strays, np.eye(len(REGIMES))[UNDETERMINED]))
        probabilities[strays] = regions[-1].probabilities
    return regions, probabilities
