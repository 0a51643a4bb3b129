"""Orbits of a system of equations."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.integrate import ODEintWarning, odeint
from scipy.stats import qmc

FAR_AWAY = 1e4  # in widths of the box


@dataclass(frozen=True)
class Dynamics:
    """A right-hand side `rate(state, time, values)`, its Jacobian, and the box in which it is studied."""

    rate: Callable[[np.ndarray, float, np.ndarray], np.ndarray]
    values: np.ndarray
    jacobian: Callable[[np.ndarray], np.ndarray]
    low: np.ndarray
    high: np.ndarray

    @property
    def widths(self) -> np.ndarray:
        return self.high - self.low

    def __call__(self, state: np.ndarray) -> np.ndarray:
        return self.rate(state, 0.0, self.values)

    def distance(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The largest difference in any variable, in widths of the box."""
        return np.abs((a - b) / self.widths).max(axis=-1)

    def has_left(self, states: np.ndarray) -> np.ndarray:
        return ~(self.distance(states, self.low) < FAR_AWAY)

    def spread_states(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """States that cover the box evenly."""
        return self.low + self.widths * qmc.Halton(len(self.low), seed=rng).random(count)

    def flow(self, start: np.ndarray, times: np.ndarray, tolerance: float = 1e-7) -> np.ndarray:
        """The states at these times, the first of which is the start's; cut short if the solver gives up."""
        with warnings.catch_warnings(action="ignore", category=ODEintWarning):
            path, report = odeint(
                self.rate,
                start,
                times,
                args=(self.values,),
                rtol=tolerance,
                atol=1e-3 * tolerance * self.widths,
                mxstep=20_000,
                full_output=True,
            )
        if report["message"] == "Integration successful.":
            return path
        return path[: 1 + np.argmin(report["tcur"] >= times[1:])]

    def iterate(self, start: np.ndarray, steps: int) -> np.ndarray:
        """The start and its images under a map."""
        path = [start]
        for _ in range(steps):
            path.append(self(path[-1]))
        return np.array(path)
