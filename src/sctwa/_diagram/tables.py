"""A diagram as columns, in the user's units."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sctwa._diagram.arcs import Point
from sctwa._diagram.cycles import Cycles
from sctwa._diagram.diagram import MOST_BRANCHES, Diagram, period_of
from sctwa._diagram.hopf import CRITICALITIES

KINDS = (
    *("fold", "hopf", "branch_point", "fold_of_cycles", "period_doubling", "torus", "homoclinic"),
    *("heteroclinic", "unresolved"),
)
SOLUTIONS, STABILITIES = ("equilibrium", "cycle"), ("stable", "unstable", "neutral")
DENSITY = 32  # states in each interval of a cycle, which give its extremes to 1e-4 of its size


class Tables(NamedTuple):
    means: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    solutions: dict[str, Any]
    points: dict[str, Any]
    branches: dict[str, Any]
    gaps: list[str]  # a sentence for each way in which the diagram is known to fall short


def labels(values: Sequence[str | None], categories: Sequence[str]) -> pd.Categorical:
    codes = {name: code for code, name in enumerate(categories)}
    return pd.Categorical.from_codes([-1 if value is None else codes[value] for value in values], list(categories))


def _rows(point: Point) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, float]]:
    """The mean, least and greatest state, and the period."""
    chart, states = point.chart, point.chart.states(point.u)
    if isinstance(chart, Cycles):
        route = chart.route(point.u, DENSITY).T.copy()
        yield chart.mean(states), route.min(axis=1), route.max(axis=1), np.exp(point.u[-2])
    else:
        yield from ((state, state, state, len(states) if len(states) > 1 else np.nan) for state in states)


def _gaps(diagram: Diagram) -> list[str]:
    family, branches = diagram.family, diagram.branches
    places = {
        "A branch could not be followed beyond {}.": [
            branch.points[end].u[-1] for branch in branches for end in (0, -1) if branch.ends[end] == "stalled"
        ],
        "A branch could not be started at {}.": diagram.unstarted,
        "Stability changes abruptly at {}, and no bifurcation could be located.": [
            one.point.u[-1] for one, _ in diagram.bifurcations if one.kind == "unresolved"
        ],
    }
    gaps = []
    for sentence, shares in places.items():
        if values := dict.fromkeys(f"{family.parameters(np.array([share]))[0]:.6g}" for share in shares[:8]):
            gaps.append(sentence.format(f"{family.names[0]} = {', '.join(values)}"))
    if diagram.has_continuum:
        gaps.append("Some equilibria are not isolated, but fill a curve or a surface. Those are left out.")
    if diagram.is_cut_short:
        gaps.append(f"Only {MOST_BRANCHES} branches were followed. Narrow the range, or lower max_period.")
    return gaps if branches or gaps else ["No equilibrium or cycle was found. Widen the system's bounds, or the range."]


def tabulate(diagram: Diagram) -> Tables:
    family, branches = diagram.family, diagram.branches
    states: list[Any] = []
    numbers, stabilities, row_of = [], [], {}
    for number, branch in enumerate(branches):
        # At a bifurcation some direction is neutral, whatever rounding makes of it.
        critical = {one.point for one in branch.bifurcations}
        critical |= {branch.points[end] for end in (0, -1) if branch.ends[end] in KINDS}
        for point in branch.points:
            row_of[point, branch] = len(states)
            for iterate, (*extremes, period) in enumerate(_rows(point)):
                states.append(extremes)
                numbers.append((point.u[-1], period, number, point.spectrum.unstable, iterate))
                stabilities.append("neutral" if point in critical else point.spectrum.stability)
    shares, periods, *counts = np.reshape(numbers, (-1, 5)).T
    values, (owners, unstable, iterates) = family.parameters(shares[:, None])[:, 0], np.array(counts, int)
    solutions = labels([SOLUTIONS[period_of(branch.points[0]) != 1] for branch in branches], SOLUTIONS)

    found = sorted(diagram.bifurcations, key=lambda pair: pair[0].point.u[-1])
    rows = np.array([row_of[one.point, branch] for one, branch in found], int)
    kinds = ["fold_of_cycles" if one.kind == "fold" and period_of(one.point) != 1 else one.kind for one, _ in found]
    hopfs = [one.hopf if one.kind == "hopf" else None for one, _ in found]
    at_points = [2 * np.pi / hopf.frequency if hopf else periods[row] for hopf, row in zip(hopfs, rows, strict=True)]
    firsts, lasts = (np.array([row_of[branch.points[end], branch] for branch in branches], int) for end in (0, -1))
    means, lows, highs = np.reshape(states, (-1, 3, family.d)).swapaxes(0, 1) * family.widths
    return Tables(
        means,
        lows,
        highs,
        solutions={
            "value": values,
            "branch": owners,
            "solution": solutions[owners],
            "stability": labels(stabilities, STABILITIES),
            "n_unstable": unstable,
            "period": periods,
            "iterate": iterates,
        },
        points={
            "value": values[rows],
            "kind": labels(kinds, KINDS),
            "branch": owners[rows],
            "row": rows,
            "period": np.array(at_points, float),
            "criticality": labels([hopf.criticality if hopf else None for hopf in hopfs], CRITICALITIES),
            "lyapunov": np.array([hopf.lyapunov if hopf else np.nan for hopf in hopfs], float),
        },
        branches={
            "solution": solutions,
            "first": values[firsts],
            "last": values[lasts],
            "start": np.array([branch.ends[0] for branch in branches], object),
            "end": np.array([branch.ends[1] for branch in branches], object),
        },
        gaps=_gaps(diagram),
    )
