"""Training examples: a random population, drawn as the tool will draw it, with its truth."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from sctwa._core.cloud import FEWEST_CELLS
from sctwa._fit.axes import CELLS_PER_DIMENSION
from sctwa._regime.labels import REGIMES, UNDETERMINED
from sctwa._regime.raster import SIDE, splat
from sctwa._regime.view import View, make_view
from sctwa.train.cells.layouts import any_layout
from sctwa.train.cells.planes import candidate_planes
from sctwa.train.cells.realism import as_columns, measure, patchy
from sctwa.train.cells.scene import Scene, loops_are_closed, population_regime
from sctwa.train.draws import chance, log_uniform, sometimes
from sctwa.train.warps import push_forward, random_warp


def random_population(rng: Generator) -> Scene:
    """A random layout, warped, thinned and measured."""
    while True:
        n = int(log_uniform(rng, 22, 700) if chance(rng, 0.9) else log_uniform(rng, 700, 3000))
        cells = any_layout(rng, n)
        if cells is not None and chance(rng, 0.2):
            cells = cells[patchy(rng, cells.z)]
        if cells is not None and len(cells) >= FEWEST_CELLS and loops_are_closed(cells):
            break
    z = (cells.z - cells.z.mean()) / cells.z.std()
    z, v = measure(rng, *push_forward(random_warp(rng, sometimes(rng, 0.8, 0, 1.2)), z, cells.v))
    return replace(cells, z=z, v=v)


def _view(rng: Generator, cells: Scene) -> View:
    positions, velocities = as_columns(cells.z), as_columns(cells.v)
    if chance(rng, 0.8):
        return make_view(positions, velocities, np.eye(2), 2)
    dimensions = int(log_uniform(rng, 3, max(4, min(50, len(cells) / CELLS_PER_DIMENSION + 1))))
    if np.any(cells.regime != UNDETERMINED):
        return make_view(positions, velocities, np.eye(2), dimensions)
    # Show the network how much rotation a search through many dimensions finds in noise.
    x, v = rng.standard_normal((2, len(cells), dimensions))
    if chance(rng, 0.5):
        waves = np.cos(x @ rng.standard_normal((dimensions, 96)) * rng.uniform(2.5, 6) / dimensions**0.5)
        v = waves @ rng.standard_normal((96, dimensions))
        v -= v.mean(axis=0)
    planes, searched = candidate_planes(x, v)
    cells.z[:] = x @ planes[1] @ (1, 1j)
    return make_view(as_columns(cells.z), v @ planes[1], np.eye(2), searched)


def make_examples(seed: tuple[int, ...], count: int) -> tuple[np.ndarray, ...]:
    """Pictures, contexts, each population's regime, and the share of its cells by pixel and regime."""
    rng = np.random.default_rng(seed)
    rows = []
    for _ in range(count):
        cells = random_population(rng)
        view = _view(rng, cells)
        shares = splat(view.locate(as_columns(cells.z)), np.eye(len(REGIMES))[cells.regime], SIDE // 2, 1.3)
        shares = (shares / shares.sum()).astype(np.float16)
        rows.append((view.picture.astype(np.float16), view.context, population_regime(cells.regime), shares))
    return tuple(map(np.stack, zip(*rows, strict=True)))
