"""From above, a helix looks like a loop, and so can any long curve. The other dimensions tell them apart."""

import numpy as np

from sctwa._core.cloud import Cloud, split_by, squared_lengths, unit
from sctwa._regime.loop import SECTORS, Axis, find_axis, out_of_plane, sector_of
from sctwa._regime.view import View

MOST_CELLS = 600
STEADY = 3.0  # a drift's mean over its spread round the loop
MINOR, CLEAN_TURNING = 0.5, 0.63
SHEER_FALL = 1.5  # in radii of the loop
OPEN = 3.2  # closed loops score up to about 2.5, and most open curves 4 or more


def _fall(sectors: list[Cloud]) -> float:
    """How far the cells fall back from one sector to the next, where no arrows carry them back."""
    headings = unit(np.array([unit(sector.velocities).mean(axis=0) for sector in sectors]))
    headings = unit(headings + np.roll(headings, -1, axis=0))
    means = np.array([sector.positions.mean(axis=0) for sector in sectors])
    hops = np.roll(means, -1, axis=0) - means
    # The cells may drift along their net flow, or against any one hop.
    drifts = unit(np.vstack([headings.sum(axis=0), -hops]))
    scatter = np.concatenate([sector.positions - mean for sector, mean in zip(sectors, means, strict=True)])
    shares = 1 / np.array([len(sector) for sector in sectors])
    error = np.sqrt(shares + np.roll(shares, -1))[:, None] * (scatter @ drifts.T).std(axis=0)
    carried = 2 * np.sqrt(squared_lengths(hops))[:, None] * np.maximum(-headings @ drifts.T, 0)
    return float(np.maximum(-hops @ drifts.T - carried - 3 * error, 0).sum(axis=0).max())


def drift(cloud: Cloud, phase: np.ndarray) -> tuple[float, np.ndarray]:
    """How steadily cells climb along some direction all the way round, and each cell's height along it."""
    sector, arrows = sector_of(phase), unit(cloud.velocities)
    sizes = np.bincount(sector)
    weights = 1 / (sizes[sector] + 0.02 * len(cloud))
    moments = (arrows.T * weights) @ arrows
    ridge = 0.02 * np.linalg.eigvalsh(moments)[-1] * np.eye(cloud.dimensions)
    upwards = np.linalg.solve(moments + ridge, weights @ arrows)
    climb = np.bincount(sector, arrows @ upwards)[sizes > 2] / sizes[sizes > 2]
    return climb.mean() / (climb.std() + 1e-12), cloud.positions @ upwards


def _locking(phase: np.ndarray, height: np.ndarray) -> float:
    """How far height fixes phase. Cells that differentiate while they cycle are at every phase at each height."""
    by_height = np.exp(1j * phase[np.argsort(height)])
    alike = np.mean([(by_height[k:] * by_height[:-k].conj()).real.mean() for k in (1, 2, 3)])
    by_chance = abs(by_height.mean()) ** 2
    return (alike - by_chance) / (1 - by_chance)


def loop_radius(cloud: Cloud, axis: Axis) -> float:
    return out_of_plane(cloud.positions, np.arange(len(cloud)), axis.matrix)[1]


def rides_a_stream(cloud: Cloud, radius: float, steadiness: float) -> bool:
    """Whether a loop of this radius is a minor part of the spread of cells that drift steadily."""
    return radius < MINOR * np.sqrt(cloud.positions.var(axis=0).sum()) and steadiness > STEADY


def closes(cloud: Cloud, view: View, looping: np.ndarray) -> bool:
    """Whether the loop that this view shows is closed in all dimensions."""
    axis = find_axis(cloud, view, looping)
    cloud = cloud[looping >= 0.5 * looping.max()][:MOST_CELLS]
    phase = axis.phase(cloud.positions)
    sectors = [cloud[cells] for cells in split_by(sector_of(phase), np.arange(len(cloud))) if len(cells)]
    if len(sectors) < SECTORS - 3 or len(cloud) <= 2 * SECTORS:
        return False
    radius, (steadiness, height) = loop_radius(cloud, axis), drift(cloud, phase)
    # Some minor plane of any curved stream turns a little, so a loop on a stream must turn cleanly.
    if rides_a_stream(cloud, radius, steadiness) and axis.turning(cloud).mean() < CLEAN_TURNING:
        return False
    fall = _fall(sectors) / radius
    # Each sign of an open curve also occurs on closed loops, so it is their product that counts.
    openness = min(steadiness, 5) * (fall + 1.5 * _locking(phase, height))
    return bool(fall < SHEER_FALL and openness < OPEN)
