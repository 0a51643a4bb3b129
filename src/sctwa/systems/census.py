"""The attractors of a system, whichever its kind."""

import numpy as np

from sctwa._core.attractors.flows import flow_census
from sctwa._core.attractors.kinds import Census
from sctwa._core.attractors.maps import map_census
from sctwa.systems.simulated import SimulatedSystem
from sctwa.systems.system import System, check_system


def take_census(system: System, n_starts: int, rng: np.random.Generator) -> Census:
    """From the system's initial state if it has one, else from all over its box."""
    check_system(system)
    if n_starts < 1:
        raise ValueError(f"n_starts must be at least 1, not {n_starts}.")
    if isinstance(system, SimulatedSystem) and system.initial:
        return system.census()
    dynamics = system.dynamics()
    starts = np.array([list(system.initial.values())]) if system.initial else dynamics.spread_states(n_starts, rng)
    with np.errstate(all="ignore"):  # orbits may overflow on their way out
        if (undefined := ~np.isfinite(system(starts)).all(axis=1)).any():
            state = dict(zip(system.variables, starts[undefined][0].round(6).tolist(), strict=True))
            raise ValueError(f"The equations are not finite at {state}. Narrow the bounds to where they are defined.")
        if system.kind == "map":
            return map_census(dynamics, starts)
        return flow_census(dynamics, starts, explore=not system.initial)
