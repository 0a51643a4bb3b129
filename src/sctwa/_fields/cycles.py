"""A periodic orbit in steps that are short wherever it is fast or bends, and the linear flow along it."""

from dataclasses import dataclass

import numpy as np

from sctwa._fields.cloud import unit
from sctwa._fields.orbits import Dynamics

FIRST_STEPS, MOST_STEPS, PASSES = 256, 3000, 10
LONGEST, SHARPEST, ROUGHEST = 1 / 200, 0.06, 0.05  # a step's share of the length, its turn, and its Jacobian's change


@dataclass(frozen=True)
class Cycle:
    """Step k leads from state k to the next, and the last step back to the first state."""

    durations: np.ndarray
    states: np.ndarray
    velocities: np.ndarray
    jacobians: np.ndarray

    @property
    def period(self) -> float:
        return float(self.durations.sum())

    @property
    def phases(self) -> np.ndarray:
        return 2 * np.pi * (np.cumsum(self.durations) - self.durations) / self.period

    @property
    def dwell(self) -> np.ndarray:
        """The time spent at each state."""
        return (self.durations + np.roll(self.durations, 1)) / 2

    @property
    def step_jacobians(self) -> np.ndarray:
        return (self.jacobians + np.roll(self.jacobians, -1, axis=0)) / 2


def sample_cycle(dynamics: Dynamics, start: np.ndarray, period: float) -> Cycle:
    times = np.linspace(0, period, FIRST_STEPS + 1)
    for remaining in reversed(range(PASSES)):
        states = dynamics.flow(start, times, 1e-9)
        times = times[: len(states)]
        velocities, jacobians, durations = dynamics.field(states), dynamics.jacobian(states), np.diff(times)
        jacobians = np.nan_to_num(jacobians, posinf=0, neginf=0)
        lengths = np.linalg.norm(np.diff(states, axis=0), axis=1)
        sizes, changes = (np.sqrt(np.einsum("kij,kij->k", a, a)) for a in (jacobians[1:], np.diff(jacobians, axis=0)))
        excess = [
            lengths / (LONGEST * lengths.sum()),
            np.linalg.norm(np.diff(unit(velocities), axis=0), axis=1) / SHARPEST,
            changes / (sizes + 1 / durations) / ROUGHEST,
        ]
        parts = np.ceil(np.clip(np.max(excess, axis=0), 1, 8)).astype(int)
        if remaining == 0 or parts.max() == 1 or parts.sum() > MOST_STEPS:
            break
        times = np.interp(np.arange(parts.sum() + 1), np.append(0, np.cumsum(parts)), times)
    return Cycle(durations, states[:-1], velocities[:-1], jacobians[:-1])


def propagate(cycle: Cycle, diffusion: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """For each step, the matrix that carries a small offset along, and the covariance that noise adds meanwhile.

    By a series for a sliver of the step, doubled again and again, which is stable however stiff the flow.
    """
    scaled = cycle.step_jacobians * cycle.durations[:, None, None]
    doublings = np.ceil(np.log2(np.maximum(np.abs(scaled).sum(axis=2).max(axis=1) / 0.1, 1))).astype(int)
    scaled /= 2.0 ** doublings[:, None, None]
    carried = identity = np.eye(scaled.shape[1])
    for order in (4, 3, 2, 1):
        carried = identity + scaled @ carried / order
    added = np.zeros((len(scaled), 0, 0))
    if diffusion is not None:
        added = fresh = 2 * diffusion * (cycle.durations / 2.0**doublings)[:, None, None]
        for order in (4, 3, 2):
            half = scaled @ added / order
            added = fresh + half + half.swapaxes(1, 2)
    for done in range(doublings.max()):
        chosen = np.flatnonzero(doublings > done)
        own = carried[chosen]
        if diffusion is not None:
            added[chosen] += own @ added[chosen] @ own.swapaxes(1, 2)
        carried[chosen] = own @ own
    return carried, added
