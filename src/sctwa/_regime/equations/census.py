"""The attractors of a system, whichever its kind."""

import numpy as np

from sctwa._regime.equations.attractors import Census
from sctwa._regime.equations.flows import flow_census
from sctwa._regime.equations.maps import map_census
from sctwa.systems.system import System, check_system


def take_census(system: System, n_starts: int, rng: np.random.Generator) -> Census:
    check_system(system)
    if n_starts < 1:
        raise ValueError(f"n_starts must be at least 1, not {n_starts}.")
    dynamics = system.dynamics()
    starts = dynamics.spread_states(n_starts, rng)
    with np.errstate(all="ignore"):  # orbits may overflow on their way out
        if (undefined := ~np.isfinite(system(starts)).all(axis=1)).any():
            state = dict(zip(system.variables, starts[undefined][0].round(6).tolist(), strict=True))
            raise ValueError(f"The equations are not finite at {state}. Narrow the bounds to where they are defined.")
        return (flow_census if system.kind == "flow" else map_census)(dynamics, starts)
