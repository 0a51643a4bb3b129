"""The linear flow about a loop or a point, regressed on the cells round it."""

from dataclasses import dataclass

import numpy as np

from sctwa._core.cloud import Cloud, squared_lengths, unit
from sctwa._core.cycles import Cycle
from sctwa._landscape.cells.harmonics import evaluate, fit_waves
from sctwa._landscape.cells.route import Route
from sctwa._landscape.components import Component, at_rest
from sctwa._landscape.mixture import outer

STATES = 256
CROWD_SHARPNESS = 8
SLOWEST, SLOWEST_IF_THICK = 0.05, 0.25  # of the mean speed


@dataclass(frozen=True)
class Estimate:
    """`pulls` is False if the cells show no pull towards a loop, so that the weakest that they allow is assumed."""

    component: Component  # for a diffusion of 1
    nearest: np.ndarray  # each cell's state of the cycle
    pulls: bool


def _normals(tangents: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """(states, d, d − 1), turning smoothly round a loop about this axis."""
    if tangents.shape[1] == 2:
        return (tangents @ [[0, 1], [-1, 0]])[:, :, None]
    first = unit(np.cross(tangents, axis))
    return np.stack([first, np.cross(tangents, first)], axis=2)


def fit_loop(cloud: Cloud, route: Route) -> Estimate:
    """In two or three dimensions. A thick loop is given a plainer flow, since its cells are on many orbits."""
    angles, even, is_thin = route.angles_of(cloud.positions), np.arange(STATES) * 2 * np.pi / STATES, route.is_thin
    states, slopes = route.at(even), route.at(even, slope=True)
    axis = np.linalg.svd(states - states.mean(axis=0), full_matrices=False)[2][-1]
    mean_flow = fit_waves(angles, cloud.velocities, range(1, 14 if is_thin else 3))
    # Arrows tell the direction of a thin loop better than the wobbles of its route do.
    tangents, own_tangents = (
        unit(evaluate(mean_flow, a)[:, 0] if is_thin else route.at(a, slope=True)) for a in (even, angles)
    )
    normals, own_normals = _normals(tangents, axis), _normals(own_tangents, axis)
    offsets = np.einsum("ki,kij->kj", cloud.positions - route.at(angles), own_normals)
    residuals = cloud.velocities - evaluate(mean_flow, angles)[:, 0]
    along, across = np.sum(residuals * own_tangents, axis=1)[:, None], np.einsum("ki,kij->kj", residuals, own_normals)
    counts = range(7 if is_thin else 1)
    pull = evaluate(fit_waves(angles, across, counts, offsets), even).swapaxes(1, 2)
    shear = evaluate(fit_waves(angles, along, counts, offsets), even)[..., 0]

    flows = evaluate(mean_flow, even)[:, 0]
    floor = (SLOWEST if is_thin else SLOWEST_IF_THICK) * np.linalg.norm(flows, axis=1).mean()
    speeds = np.maximum(np.sum(flows * tangents, axis=1), floor)
    advance = np.maximum(np.sum(slopes * tangents, axis=1), 0.1 * np.linalg.norm(slopes, axis=1))
    paces = advance / speeds * 2 * np.pi / STATES
    if not is_thin:  # where arrows disagree, the number of cells is the better guide to the time spent
        crowding = np.exp(CROWD_SHARPNESS * np.cos(even[:, None] - angles)).sum(axis=1)
        paces = crowding * paces.sum() / crowding.sum()
        speeds = advance / paces * 2 * np.pi / STATES
    durations, velocities = (paces + np.roll(paces, -1)) / 2, speeds[:, None] * tangents
    growth = np.linalg.eigvalsh(np.average(pull + pull.swapaxes(1, 2), axis=0, weights=paces) / 2).max()
    doubt = 2 * across.std() / (offsets.std(axis=0).min() * len(angles) ** 0.5 + 1e-300) + 1e-3 / durations.sum()
    accelerations = (np.roll(velocities, -1, axis=0) - np.roll(velocities, 1, axis=0)) / (2 * paces[:, None])
    fixed = outer(accelerations / speeds[:, None], tangents) + outer(tangents, np.einsum("kij,kj->ki", normals, shear))

    def with_pull(extra: float) -> Cycle:
        return Cycle(
            durations,
            states,
            velocities,
            fixed + normals @ (pull - extra * np.eye(len(axis) - 1)) @ normals.swapaxes(1, 2),
        )

    # The mean of the symmetric part can understate the pull, so the multiplier has the first word.
    measured = Component.of(with_pull(-doubt), np.eye(len(axis))) is not None
    extra = 0.0 if measured else max(growth, 0) + doubt
    while (component := Component.of(with_pull(extra), np.eye(len(axis)))) is None:
        extra = 2 * extra + doubt
    return Estimate(component, np.rint(angles * STATES / (2 * np.pi)).astype(int) % STATES, measured)


def fit_point(cloud: Cloud, centre: np.ndarray, jacobian: np.ndarray) -> Estimate:
    """The fitted field's `jacobian` rests on few cells. It is kept if all of them give no stable point close by."""
    offsets = cloud.positions - centre
    distances = np.sum(offsets @ np.linalg.pinv(offsets.T @ offsets) * offsets, axis=1)
    near = distances <= np.quantile(distances, 0.9)
    drift, *slopes = np.linalg.lstsq(
        np.column_stack([np.ones(near.sum()), offsets[near]]), cloud.velocities[near], rcond=None
    )[0]
    shift = -np.linalg.lstsq(np.transpose(slopes), drift, rcond=None)[0]
    is_close = 4 * shift @ shift < np.median(squared_lengths(offsets))
    choices = [at_rest(centre + shift, np.transpose(slopes))] * int(is_close) + [at_rest(centre, jacobian)]
    component = next(filter(None, (Component.of(choice, np.eye(len(centre))) for choice in choices)))
    return Estimate(component, np.zeros(len(cloud), int), True)
