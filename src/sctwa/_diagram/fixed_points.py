"""The equilibria of a flow, and the fixed points and periodic orbits of a map."""

import math
from functools import partial, reduce

import numpy as np
from scipy.linalg.lapack import dgesv

from sctwa._diagram.arcs import REPEATED, Chart, Linear, Point
from sctwa._diagram.family import Family
from sctwa._diagram.spectrum import Spectrum, eigenvalues, logarithms


def bordered_step(slopes: np.ndarray, values: np.ndarray, normal: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Newton's correction within the plane of the normal, and the tangent."""
    size = len(normal)
    matrix, sides = np.empty((size, size)), np.zeros((size, 2))
    matrix[:-1], matrix[-1], sides[:-1, 0], sides[-1, 1] = slopes, normal, values, 1
    *_, solved, singular = dgesv(matrix, sides)
    return (
        None
        if singular or not math.isfinite(np.vdot(solved, solved) + np.vdot(matrix, matrix))
        else (-solved[:, 0], solved[:, 1])
    )


def spectrum_of(family: Family, slopes: np.ndarray, error: float) -> Spectrum:
    """From the Jacobian at each state of an orbit that is known to within this error."""
    values = eigenvalues(reduce(np.matmul, slopes[::-1, :, : family.d]))
    sizes, share = np.abs(values), 1e-9 + 100 * error
    rounding = family.rounding * max(sizes.tolist())
    if family.is_map:
        return Spectrum(logarithms(values), share + rounding, discrete=True)
    return Spectrum(values, share * sizes + rounding, discrete=False)


class FixedPoints(Chart):
    """The unknowns are each state of an orbit of this `period`, and the parameter."""

    tolerance, longest, sharpest = 3e-6, 0.05, 0.25

    def __init__(self, family: Family, states: np.ndarray) -> None:
        self.family, self.period = family, len(states)
        self.weights = np.ones(states.size + 1)
        self.weights[:-1] = family.scales(states).ravel() ** -2 / states.size

    def states(self, u: np.ndarray) -> np.ndarray:
        return u[:-1].reshape(self.period, -1)

    def _equations(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Their values and derivatives, and the Jacobian at each state."""
        if not self.family.is_map:
            values, slopes = self.family.linearised(u)
            return values, slopes, slopes[None]
        states, d, each = self.states(u), self.family.d, np.arange(self.period)
        images, slopes = self.family.linearised(np.column_stack([states, np.full(self.period, u[-1])]))
        blocks = np.zeros((self.period, d, self.period, d))
        blocks[each, :, each] = slopes[..., :d]
        blocks[each - 1, :, each] -= np.eye(d)
        matrix = np.column_stack([blocks.reshape(states.size, -1), slopes[..., d].ravel()])
        return (images - states[each + 1 - self.period]).ravel(), matrix, slopes

    def linear(self, u: np.ndarray, normal: np.ndarray) -> Linear | None:
        values, matrix, slopes = self._equations(u)
        if (solved := bordered_step(matrix, values, normal)) is None:
            return None
        size = self.length(solved[0])
        return Linear(solved[0], size, solved[1], partial(spectrum_of, self.family, slopes, size))

    def adapted(self, point: Point) -> Point:
        return point.in_chart(FixedPoints(self.family, self.states(point.u)))

    def signature(self, u: np.ndarray) -> np.ndarray:
        if self.period == 1:
            return np.concatenate([self.family.evened(u[:-1]), u[-1:]])
        evened = self.family.evened(self.states(u))
        return np.concatenate([evened.mean(axis=0), evened.std(axis=0), u[-1:]])

    def departures(self, u: np.ndarray) -> dict[str, np.ndarray]:
        return {} if self.period % 2 else {"period_doubling": np.subtract(*np.split(u[:-1], 2))}

    def orientation(self, point: Point) -> float:
        return np.linalg.slogdet(np.vstack([self._equations(point.u)[1], point.tangent]))[0]

    def is_simple(self, u: np.ndarray) -> bool:
        states = self.family.evened(self.states(u))
        return bool((np.abs(states[1:] - states[0]).max(axis=1) > REPEATED).all())

    def simpler(self, u: np.ndarray, kind: str) -> tuple[Chart, np.ndarray]:
        """The orbit of half the period that this one collapses on."""
        states = np.mean(np.split(self.states(u), 2), axis=0)
        return FixedPoints(self.family, states), np.append(states, u[-1])

    def doubled(self, point: Point) -> Point:
        u, tangent = (np.append(one[:-1], one) for one in (point.u, point.tangent))
        return Point(FixedPoints(self.family, np.tile(self.states(point.u), (2, 1))), u, tangent, point.spectrum)

    def across(self, point: Point) -> np.ndarray:
        """At a branch point, the second direction in which the equations do not change."""
        units = self.weights**-0.5
        slopes = self._equations(point.u)[1] * units
        return np.linalg.svd(np.vstack([slopes, point.tangent / units * (1 + np.abs(slopes).max())]))[2][-1] * units
