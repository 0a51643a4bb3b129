"""An island's recurrent sets as the nodes of a graph: their stability, their Conley index, and what leads where."""

from dataclasses import dataclass, replace

import numpy as np

from sctwa._cells.evidence import Finding
from sctwa._cells.island import Island
from sctwa._cells.sinks import DRAWN
from sctwa._core.cloud import lengths, radius_of, unit
from sctwa._core.neighbours import nearest
from sctwa._fit.axes import BULK
from sctwa._fit.harmonics import slopes_of
from sctwa._fit.route import Route
from sctwa._fit.zeros import CLOSE, FixedPoint
from sctwa._morse.conley.index import index_text
from sctwa._morse.description import Description

LEAKY = 0.01  # of a loop's flux; the shell round a closed ring carries less by chance
SHELL = 1.5  # radii of a loop, over which its leak is averaged: past its fringe, and short of where cells slow down
LEAST_CHANCE = 0.001  # of an edge; the walk's noise reaches anything with less


@dataclass(frozen=True)
class RecurrentSet(Description):
    support: float
    conley_index: str = ""
    evidence: str = ""


def _index(dimensions: int, *degrees: int) -> str:
    """That of a flow, which acts on one class of homology in each of these degrees as the identity."""
    return index_text([[(1, -1)] * (degree in degrees) for degree in range(dimensions + 1)])


def point_index(point: FixedPoint) -> str:
    """A hyperbolic zero has the index of its linear flow."""
    return _index(len(point.rates), point.unstable)


def loop_index(island: Island, route: Route, members: np.ndarray) -> str:
    """In a plane, that of an annulus round the loop if the field enters it all along both rims. Otherwise none."""
    if island.cloud.dimensions > 2:
        return ""
    states, places = route.states @ island.axes, island.cloud.positions[island.cells(members)]
    width = np.quantile(lengths(places - states[nearest(states, places)]), BULK)
    normals = unit(slopes_of(states)) @ [[0, 1], [-1, 0]]
    for outward in (normals, -normals):
        rim = states + width * outward
        flow = island.field.at(rim, nearest(island.positions, rim))
        if width > radius_of(states) / 2 or np.sum(flow * outward, axis=1).max() >= 0:
            return ""
    return _index(2, 0, 1)


def outflow(island: Island, route: Route, members: np.ndarray, tips: list[int], passing: np.ndarray) -> np.ndarray:
    """For a cell of each landmark, its part in the flux that leaves a loop towards any of these ends, in each period.

    Only `passing` landmarks carry it: where cells rest, diffusion balances their drift.
    """
    links, distances, pieces = island.links, island.links.distances_from(members), island.links.pieces(members)
    # Cells in a shell, times their speed away from the loop, over its thickness.
    steps = links.rise(island.positions) * (links.rise(distances) / links.lengths**2)[:, None]
    away = np.sum(unit(np.add.reduceat(steps, links.starts[:-1])) * island.field.velocities, axis=1)
    parts = np.zeros(len(members))
    for piece in np.unique(pieces[tips]):
        own = (pieces == piece) & ~members
        thickness = min(distances[own].max(initial=0), SHELL * radius_of(route.states @ island.axes))
        if island.landmarks.counts[shell := own & passing & (distances <= thickness)] @ away[shell] > 0:
            parts[shell] = away[shell] * route.period / (thickness + 1e-300)
    return parts


def with_leak(
    finding: Finding, island: Island, route: Route, members: np.ndarray, tips: list[int], passing: np.ndarray
) -> Finding:
    """The leak is, of the flux that either leaves a loop or goes round it, the share that leaves."""
    leaving = island.landmarks.counts @ (parts := outflow(island, route, members, tips, passing))
    leak = float(leaving / (leaving + island.count(members)))
    return replace(finding, centre=route.centre, route=route, leak=leak, outflow=parts)


def way_stations(
    island: Island, zeros: list[FixedPoint], passing: np.ndarray, fates: np.ndarray, supports: np.ndarray
) -> list[tuple[RecurrentSet, np.ndarray]]:
    """The sources among the `passing` landmarks, and the saddles whose two sides have different fates.

    Noise makes these more readily than ends, so every refit must have them. A saddle is no surer than the attractors
    that it divides, whose `supports` are given.
    """
    found = []
    for zero in zeros:
        if zero.unstable and zero.support == 1 and passing[zero.landmark]:
            distances = island.links.distances_from(np.array([zero.landmark])) / island.field.radii[zero.landmark]
            members, divided = passing & (distances < CLOSE), np.ptp(fates[distances < 1], axis=0) > 0.5
            if (repels := zero.unstable == len(zero.rates)) or divided.any():
                stability, support = ("repeller", 1.0) if repels else ("saddle", supports[divided].min())
                centre, passing = island.in_basis(zero.place, members), passing & ~members
                found.append((RecurrentSet(stability, "point", centre, support, point_index(zero)), members))
    return found


def direct_chances(island: Island, stabilities: list[str], members: np.ndarray, lost: np.ndarray) -> np.ndarray:
    """[i, j]: that a cell of set i comes to set j before any other. `members` is (landmarks, sets)."""
    chances, passing = np.zeros((len(stabilities),) * 2), np.isin(stabilities, ["saddle", "repeller"])
    progress = np.array([island.mean(island.chain.progress, own) for own in members.T])
    for source in np.flatnonzero(passing):
        onward = np.isin(stabilities, ["attractor"]) | (passing & (progress > progress[source]))  # so no edges circle
        met = island.chain.first_met(np.column_stack([members & onward, lost]), DRAWN)
        chances[source] = island.mean(met[:, :-1], members[:, source])
    return chances * (chances >= LEAST_CHANCE)
