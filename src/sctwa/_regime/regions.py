"""Dividing cells into regions of one regime each, when the user gives no groups."""

from dataclasses import dataclass

import numpy as np

from sctwa._fields.cloud import Cloud, NeighbourGraph, nearest, squared_lengths
from sctwa._regime.classifier import Classifier, Reading
from sctwa._regime.labels import CYCLE, FEWEST_CELLS, POINT, REGIMES, TRANSIENT, UNDETERMINED
from sctwa._regime.loop import find_axis
from sctwa._regime.verdict import judge
from sctwa._regime.view import MOST_CELLS, make_view
from sctwa._regime.windows import Window, surroundings, tile

CELLS_PER_GLANCE = 800
STRAY = 0.25  # in radii of the whole cloud: how far a few cells may lie from a region and still join it


@dataclass(frozen=True)
class Region:
    cells: np.ndarray
    probabilities: np.ndarray
    reading: Reading | None = None  # of its cells alone, where that was part of finding it


def _vote(n: int, windows: list[Window], opinions: list[np.ndarray]) -> np.ndarray:
    """Each cell's mean probabilities. Coarse scales count more: close up, smoothed noise looks like flow."""
    sums = np.zeros((windows[-1].scale + 1, n, len(REGIMES)))
    for window, opinion in zip(windows, opinions, strict=True):
        sums[window.scale, window.cells] += opinion * window.centrality[:, None]
    by_scale = sums / sums.sum(axis=2, keepdims=True)
    return np.average(by_scale, axis=0, weights=0.65 ** np.arange(len(sums)))


def _shares_the_plane(cloud: Cloud, graph: NeighbourGraph, candidate: np.ndarray, alone: Reading) -> np.ndarray:
    """Cells that belong to the candidate's loop in all dimensions, and do not merely project onto it."""
    own = cloud[candidate[:MOST_CELLS]]
    axis = find_axis(own, alone.view, alone.at(own.positions)[:, CYCLE])
    offsets = cloud.positions - own.positions.mean(axis=0)
    flat = offsets @ axis.matrix
    in_plane = flat @ np.linalg.lstsq(flat[candidate], offsets[candidate])[0]
    height = squared_lengths(offsets - in_plane)
    leeway = 2 * np.quantile(height[candidate], 0.95) + 0.25 * squared_lengths(in_plane[candidate]).mean()
    turning = graph.smooth(graph.smooth(axis.turning(cloud)))
    return (height <= leeway) & (turning > 0.15 * np.quantile(turning[candidate], 0.75))


def _confirm(
    classifier: Classifier, cloud: Cloud, graph: NeighbourGraph, candidate: np.ndarray, free: np.ndarray
) -> tuple[Region, np.ndarray] | None:
    """A loop must hold alone, and amid its surroundings, where an eddy of noise does not."""
    [alone] = judge(classifier, [cloud[candidate]])
    if alone.regime != CYCLE:
        return None
    balls = surroundings(cloud.positions, candidate)
    samples = [cloud[ball[:MOST_CELLS]] for ball in balls]
    searched = alone.view.searched
    readings = classifier.read([make_view(s.positions, s.velocities, alone.view.matrix, searched) for s in samples])
    sums, counts = np.zeros((len(cloud), len(REGIMES))), np.zeros(len(cloud))
    for ball, reading in zip(balls, readings, strict=True):
        sums[ball] += reading.at(cloud.positions[ball])
        counts[ball] += 1
    opinion = sums / np.maximum(counts, 1)[:, None]
    if cloud.dimensions > 2:
        free = free & _shares_the_plane(cloud, graph, candidate, alone)
    looping = np.flatnonzero((opinion[:, CYCLE] > 0.5) & (counts >= len(balls) - 1) & free)
    own = [piece for piece in graph.pieces(looping) if np.isin(piece, candidate).mean() > 0.2]
    cells = np.sort(np.concatenate(own)) if own else looping[:0]
    if len(cells) < max(FEWEST_CELLS, 0.5 * len(candidate)):
        return None
    [reading] = judge(classifier, [cloud[cells]])
    if reading.regime != CYCLE:
        return None
    doubtful = min(reading.probabilities, opinion[cells].mean(axis=0), key=lambda p: p[CYCLE])
    return Region(cells, doubtful, reading), opinion[cells]


def _find_loops(
    classifier: Classifier, cloud: Cloud, graph: NeighbourGraph, windows: list[Window], opinions: list[np.ndarray]
) -> list[tuple[Region, np.ndarray]]:
    sightings = [(w.cells[o[:, CYCLE] > 0.5], np.sum(o[:, CYCLE] ** 2)) for w, o in zip(windows, opinions, strict=True)]
    free, tried, loops = np.ones(len(cloud), bool), np.zeros(len(cloud), int), []
    for sighted, _ in sorted(sightings, key=lambda sighting: -sighting[1]):
        if free[sighted].sum() < FEWEST_CELLS:
            continue
        # Pieces may be separate loops, or parts of one loop with sparse legs.
        pieces = [piece for piece in graph.pieces(sighted) if len(piece) >= FEWEST_CELLS]
        for candidate in [*pieces, sighted] if len(pieces) > 1 else [sighted]:
            if free[candidate].mean() < 0.7 or np.median(tried[candidate]) >= 4:
                continue
            candidate = candidate[free[candidate]]
            tried[candidate] += 1
            if len(candidate) >= FEWEST_CELLS and (loop := _confirm(classifier, cloud, graph, candidate, free)):
                loops.append(loop)
                free[loop[0].cells] = False
    return loops


def _absorb_fragments(positions: np.ndarray, region_of: np.ndarray, adopting: np.ndarray) -> None:
    """Cells in no region join the nearest cell that is `adopting`, unless they are strays."""
    loose, hosts = np.flatnonzero(region_of < 0), np.flatnonzero(adopting)
    if len(loose) and len(hosts):
        host = hosts[nearest(positions[hosts], positions[loose])]
        squared_radius = np.median(squared_lengths(positions - positions[hosts].mean(axis=0)))
        close = squared_lengths(positions[loose] - positions[host]) <= STRAY**2 * squared_radius
        region_of[loose[close]] = region_of[host[close]]


def find_regions(classifier: Classifier, cloud: Cloud) -> tuple[list[Region], np.ndarray]:
    """Regions that share out all the cells, and each cell's probabilities. Cells are in canonical order."""
    graph = NeighbourGraph(cloud.positions)
    windows = tile(cloud.positions, graph)
    readings = judge(classifier, [cloud[w.cells[:CELLS_PER_GLANCE]] for w in windows], thorough=False)
    opinions = [r.at(cloud.positions.take(w.cells, axis=0)) for w, r in zip(windows, readings, strict=True)]
    loops = _find_loops(classifier, cloud, graph, windows, opinions)

    probabilities = _vote(len(cloud), windows, opinions)
    # What was taken for a loop and not confirmed is left in doubt.
    doubt = np.maximum(probabilities[:, CYCLE] - 0.25, 0)
    probabilities[:, CYCLE] -= doubt
    probabilities[:, UNDETERMINED] += doubt
    regime = 1 + probabilities[:, 1:].argmax(axis=1)
    region_of = np.full(len(cloud), -1)
    for index, (loop, opinion) in enumerate(loops):
        region_of[loop.cells], regime[loop.cells], probabilities[loop.cells] = index, CYCLE, opinion
    count = len(loops)
    for code in (POINT, TRANSIENT, UNDETERMINED):
        for piece in graph.pieces(np.flatnonzero(regime == code)):
            if len(piece) >= FEWEST_CELLS:
                region_of[piece], count = count, count + 1
    core = region_of.copy()
    _absorb_fragments(cloud.positions, region_of, region_of >= 0)

    regions = []
    for index in range(count):
        cells = np.flatnonzero(region_of == index)
        if index < len(loops):
            regions.append(Region(cells, loops[index][0].probabilities, loops[index][0].reading))
        else:
            regions.append(Region(cells, probabilities[core == index].mean(axis=0)))
        probabilities[cells[core[cells] < 0]] = regions[-1].probabilities
    if len(strays := np.flatnonzero(region_of < 0)):
        regions.append(Region(strays, np.eye(len(REGIMES))[UNDETERMINED]))
        probabilities[strays] = regions[-1].probabilities
    return regions, probabilities
