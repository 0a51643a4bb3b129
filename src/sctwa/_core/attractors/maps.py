"""The attractors of a map: fixed points and periodic orbits, by iterating it."""

from functools import partial, reduce

import numpy as np
from tqdm.auto import tqdm

from sctwa._core.attractors.kinds import ESCAPED, NEUTRAL, UNRESOLVED, Attractor, Census
from sctwa._core.newton import polish
from sctwa._core.orbits import Dynamics

LONGEST_PERIOD = 256
STRETCHES = (600, 2000, 8000)
SAME_POINT = 1e-6  # in widths of the box


def _miss(dynamics: Dynamics, period: int, states: np.ndarray) -> np.ndarray:
    return reduce(lambda images, _: dynamics.field(images), range(period), states) - states


def _periodic_orbit(dynamics: Dynamics, path: np.ndarray) -> Attractor | None:
    """The periodic orbit that the path approaches, if there is one and it does not repel."""
    gaps = dynamics.distance(path[-2 : -LONGEST_PERIOD - 2 : -1], path[-1])
    for period in np.flatnonzero(gaps < 1e-3)[:4] + 1:
        start = polish(partial(_miss, dynamics, period), path[-1], dynamics.widths)
        orbit = dynamics.iterate(start, period)
        returns = dynamics.distance(orbit[1:], start) < SAME_POINT
        if not returns[-1] or dynamics.distance(start, path[-1]) > 0.05:
            continue
        route = orbit[: returns.argmax() + 1]
        product = reduce(np.matmul, dynamics.jacobian(route[::-1]))
        if np.isfinite(product).all() and (largest := np.abs(np.linalg.eigvals(product)).max()) < 1 + NEUTRAL:
            rate = 0.0 if largest > 1 - NEUTRAL else -np.log(max(largest, 1e-300)) / len(route)
            return Attractor(route, len(route) if len(route) > 1 else np.nan, rate)
    return None


def _fate(dynamics: Dynamics, census: Census, state: np.ndarray) -> int:
    for steps in STRETCHES:
        path = dynamics.iterate(state, steps)
        if dynamics.has_left(path).any():
            return ESCAPED
        if (found := _periodic_orbit(dynamics, path)) is not None:
            for index, known in enumerate(census.attractors):
                if dynamics.distance(known.route, found.route[0]).min() < 10 * SAME_POINT:
                    return index
            return census.admit(found)
        state = path[-1]
    return UNRESOLVED


def map_census(dynamics: Dynamics, starts: np.ndarray) -> Census:
    census = Census(starts)
    for start in tqdm(starts, desc="Following orbits", delay=3, leave=False):
        census.fates.append(_fate(dynamics, census, start))
    return census
