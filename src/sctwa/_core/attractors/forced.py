"""The attractors of a forced flow, from those of the flow that has the forcing's phase as a variable."""

from dataclasses import replace

import numpy as np

from sctwa._core.attractors.kinds import Attractor, Census
from sctwa._core.orbits import Dynamics

STILL = 1e-6  # in widths of the box


def _without_phase(phased: Dynamics, attractor: Attractor) -> Attractor:
    route = attractor.route[:, :-1]
    if attractor.kind != "cycle":
        return replace(attractor, route=route)
    if np.abs(phased.offset(attractor.route, attractor.route[0])[:, :-1]).max() < STILL:
        return Attractor(route[:1], np.nan, attractor.rate)
    return replace(attractor, route=route, turns=round(attractor.period / phased.widths[-1]))


def without_phase(phased: Dynamics, census: Census) -> Census:
    attractors = [_without_phase(phased, attractor) for attractor in census.attractors]
    return replace(census, starts=census.starts[:, :-1], attractors=attractors)
