"""Structures put together as in tissues: lineages, leaking loops, islands, and windows cut from them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from sctwa._regime.labels import CYCLE, POINT, TRANSIENT, UNDETERMINED
from sctwa.train.cells import shapes
from sctwa.train.cells.random_fields import in_random_field
from sctwa.train.cells.realism import smoothed_noise
from sctwa.train.cells.scene import Scene, cut, join, scene
from sctwa.train.draws import chance, heading, log_uniform, normal, sign, sometimes

Layout = Callable[[Generator, int], Scene | None]


def _shares(rng: Generator, n: int, parts: int) -> np.ndarray:
    return 2 + rng.multinomial(max(n - 2 * parts, 0), rng.dirichlet(np.full(parts, 4.0)))


def lineage(rng: Generator, n: int, settling: float = 0.0) -> Scene:
    """A stream that leaves the origin along x and may branch; each tip settles with this probability."""
    width = log_uniform(rng, 0.015, 0.2)
    branches = rng.choice([0, 2, 3], p=[0.5, 0.4, 0.1])
    sizes = _shares(rng, n, 1 + branches)
    trunk, end, direction = shapes.stream(rng, sizes[0], width, settles=not branches and chance(rng, settling))
    parts, fan = [trunk], rng.uniform(0.4, 1.4)
    for size, angle in zip(sizes[1:], np.linspace(-fan, fan, branches), strict=True):
        tip = shapes.stream(rng, size, width, settles=chance(rng, settling))[0]
        parts.append(tip.moved(direction * np.exp(1j * angle) * rng.uniform(0.6, 1.3), end, log_uniform(rng, 0.5, 2)))
    return join(*parts).moved(1.5 if branches else 2.5)


def _reversed(cells: Scene) -> Scene:
    return replace(cells, v=-cells.v)


def tree(rng: Generator, n: int) -> Scene:
    cells = lineage(rng, n)
    return (_reversed(cells) if chance(rng, 0.2) else cells).moved(shift=-cells.z.mean())


def settling_tree(rng: Generator, n: int) -> Scene:
    cells = lineage(rng, n, settling=0.85)
    return cells.moved(shift=-cells.z.mean())


def counterflow(rng: Generator, n: int) -> Scene:
    """Two lanes side by side that run opposite ways and never meet."""
    t, lane = rng.uniform(-1, 1, n), rng.choice([-1.0, 1.0], n)
    z = t + lane * (sometimes(rng, 0.5, -0.5, 0.5) + 0.5j) + 1j * rng.uniform(0.02, 0.15) * rng.standard_normal(n)
    return scene(z, lane + 0j, TRANSIENT)


def wells(rng: Generator, n: int) -> Scene:
    """Two or three sinks whose basins meet."""
    count = int(rng.integers(2, 4))
    centres = np.exp(2j * np.pi * np.arange(count) / count) + 0.2 * normal(rng, count)
    z = rng.choice(centres, n, p=rng.dirichlet(np.full(count, 5.0))) + rng.uniform(0.08, 0.45) * normal(rng, n)
    offsets = z[:, None] - centres
    nearest = np.abs(offsets).argmin(axis=1)
    weights = np.exp(-3 * np.abs(offsets) ** 2) + 1e-300
    v = -(offsets * weights).sum(axis=1) / weights.sum(axis=1) * (1 + 1j * sometimes(rng, 0.3, -1.5, 1.5))
    return replace(scene(z, v, POINT, offsets[np.arange(n), nearest]), part=nearest)


def _with_streams(rng: Generator, n: int, core: tuple[Layout, ...]) -> Scene | None:
    """A structure that streams leave or feed."""
    own = max(12, int(n * rng.uniform(0.12, 0.9)))
    if (body := core[rng.integers(len(core))](rng, own)) is None:
        return None
    parts = [body]
    for size in _shares(rng, n - own, 1 + chance(rng, 0.25)):
        root = body.z[np.argsort(np.abs(body.z))[int(own * rng.uniform(0.6, 0.95))]]
        length = np.sqrt(size / own) * log_uniform(rng, 0.5, 2.2)
        leaving = chance(rng, 0.75)
        slant = sometimes(rng, 0.7, 0, 1.1) * (1 if leaving else -1)
        cells = lineage(rng, size, 0.3) if leaving else _reversed(lineage(rng, size))
        parts.append(cells.moved(length * np.exp(1j * (np.angle(root) + slant)), root, log_uniform(rng, 0.4, 3)))
    return join(*parts)


def _noise_over(rng: Generator, cells: Scene | None) -> Scene | None:
    return None if cells is None else scene(cells.z, smoothed_noise(rng, cells.z), UNDETERMINED)


def idle_cloud(rng: Generator, n: int) -> Scene | None:
    return _noise_over(rng, shapes.passing_cloud(rng, n))


def idle_ring(rng: Generator, n: int) -> Scene | None:
    return _noise_over(rng, shapes.ring(rng, n))


def idle_shape(rng: Generator, n: int) -> Scene | None:
    """Noise on the cells of any other layout."""
    return _noise_over(rng, _pick(rng, _FLOWING)(rng, n))


_LOOPS = (shapes.ring, shapes.ring, shapes.pooled_ring, shapes.pooled_ring, shapes.vortex)
_NOT_LOOPS = (shapes.horseshoe, shapes.broken_ring, shapes.passing_cloud, shapes.sink, idle_cloud, idle_ring)
leaking_loop = partial(_with_streams, core=_LOOPS)


def ring_about_a_core(rng: Generator, n: int) -> Scene | None:
    """Resting cells within a loop."""
    resting = max(8, int(n * rng.uniform(0.1, 0.5)))
    core = shapes.sink(rng, resting) if chance(rng, 0.5) else idle_cloud(rng, resting)
    loop = shapes.ring(rng, max(12, n - resting))
    return None if core is None else join(loop, core.moved(rng.uniform(0.15, 0.4), pace=rng.uniform(0.1, 1)))


def idle_tree(rng: Generator, n: int) -> Scene | None:
    return _noise_over(rng, tree(rng, n))


def mosaic(rng: Generator, n: int) -> Scene | None:
    """Unrelated structures that touch or lie apart."""
    parts: list[Scene] = []
    for size in _shares(rng, n, int(rng.integers(2, 5))):
        if (cells := _pick(rng, _SINGLE)(rng, max(size, 12))) is None:
            return None
        cells = cells.moved(shift=-cells.z.mean())
        if chance(rng, 0.5):
            cells = replace(cells, z=cells.z.conj(), v=cells.v.conj())
        scale = np.sqrt(size / n) * log_uniform(rng, 0.6, 1.6) / cells.z.std()
        cells = cells.moved(scale * heading(rng), pace=log_uniform(rng, 0.3, 3))
        if parts:
            way, placed = heading(rng), np.concatenate([part.z for part in parts])
            edge = np.quantile((placed / way).real, 0.97) - np.quantile((cells.z / way).real, 0.03)
            cells = cells.moved(shift=way * (edge + sometimes(rng, 0.6, 0, 1)))
        parts.append(cells)
    return join(*parts)


def window(rng: Generator, n: int) -> Scene | None:
    """The cells nearest to one cell of a larger layout, or those on one side of a line."""
    layout = _pick(rng, {leaking_loop: 3, mosaic: 2, settling_tree: 1, _any_single: 4})
    if (whole := layout(rng, int(n * log_uniform(rng, 1.2, 4)))) is None:
        return None
    focus = rng.choice(whole.z) if chance(rng, 0.75) else 100 * heading(rng) * sign(rng)
    distance = np.abs(whole.z - focus)
    return cut(whole, distance <= np.sort(distance)[min(n, len(whole) - 1)])


def _any_single(rng: Generator, n: int) -> Scene | None:
    return _pick(rng, _SINGLE)(rng, n)


def _pick(rng: Generator, weights: dict[Layout, float]) -> Layout:
    cumulative = np.cumsum(list(weights.values()))
    return list(weights)[np.searchsorted(cumulative, rng.random() * cumulative[-1])]


_FLOWING: dict[Layout, float] = {
    shapes.ring: 7,
    shapes.pooled_ring: 7.5,
    shapes.blurred_ring: 3.5,
    shapes.stalling_ring: 6,
    shapes.vortex: 6.5,
    partial(in_random_field, regime=CYCLE): 5,
    shapes.sink: 8.5,
    shapes.stiffening_focus: 2.5,
    partial(in_random_field, regime=POINT): 2,
    wells: 1.5,
    settling_tree: 4,
    shapes.spiral_arm: 3,
    shapes.horseshoe: 7.5,
    shapes.broken_ring: 3,
    shapes.passing_cloud: 7,
    partial(in_random_field, regime=TRANSIENT): 2,
    tree: 5,
    counterflow: 0.5,
}
_SINGLE = _FLOWING | {idle_cloud: 8, idle_ring: 9, idle_tree: 6, idle_shape: 5}
_ALL: dict[Layout, float] = _SINGLE | {
    leaking_loop: 10,
    partial(_with_streams, core=_NOT_LOOPS): 6,
    mosaic: 6,
    window: 20,
    ring_about_a_core: 1,
}


def any_layout(rng: Generator, n: int) -> Scene | None:
    """About n cells in a random layout, or None if this draw has no clear regime."""
    return _pick(rng, _ALL)(rng, n)
