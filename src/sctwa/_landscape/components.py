"""An attractor with its Gaussians, and how far noise has taken it beyond them."""

from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import ArrayLike

from sctwa._core.action import principal_spreads
from sctwa._core.cloud import squared_lengths
from sctwa._core.cycles import Cycle
from sctwa._core.orbits import Dynamics
from sctwa._landscape.floquet import pre_solution, resting_covariance, ring, solve_floquet
from sctwa._landscape.mixture import Mixture

WIDEST = 0.3  # of a cycle's spread to its radius
PLANAR_BEND, BEND = 0.06, 0.15  # roughly the KL divergence from the truth that is put up with


def diffusion_matrix(diffusion: ArrayLike, dimensions: int) -> np.ndarray:
    complaint = (
        f"diffusion must be a positive number, {dimensions} that are not negative, or a symmetric {dimensions} × "
        f"{dimensions} matrix with no negative eigenvalue. For noise of size σ·dW, pass σ²/2."
    )
    try:
        given = np.asarray(diffusion, float)
        matrix = given if given.ndim == 2 else np.diag(np.broadcast_to(given, dimensions))
    except (TypeError, ValueError) as error:
        raise ValueError(complaint) from error
    usable = matrix.shape == (dimensions,) * 2 and np.isfinite(matrix).all() and matrix.max() > 0
    if (
        not usable
        or np.abs(matrix - matrix.T).max() > 1e-9 * matrix.max()
        or np.linalg.eigvalsh(matrix)[0] < -1e-9 * matrix.max()
    ):
        raise ValueError(complaint)
    return matrix


def at_rest(state: np.ndarray, jacobian: np.ndarray) -> Cycle:
    """A point, as a cycle of one state."""
    return Cycle(np.ones(1), state[None], np.zeros((1, len(state))), jacobian[None])


@dataclass(frozen=True)
class Component:
    """`covariances` are at each state of a cycle, on the plane that is normal to it in `units`."""

    cycle: Cycle
    diffusion: np.ndarray
    covariances: np.ndarray
    multipliers: np.ndarray  # of a cycle; for a point, its eigenvalues
    phase_diffusion: float
    units: np.ndarray

    @classmethod
    def of(cls, cycle: Cycle, diffusion: np.ndarray, units: np.ndarray | None = None) -> "Component | None":
        """None unless the linear flow attracts."""
        units = np.ones(len(diffusion)) if units is None else units
        areas = np.outer(units, units)
        if len(cycle.states) > 1:
            found = solve_floquet(cycle.in_units(units), diffusion / areas)
            if found is None:
                return None
            return cls(cycle, diffusion, found.covariances * areas, found.multipliers, found.phase_diffusion, units)
        rates = np.linalg.eigvals(cycle.jacobians[0]).astype(complex)
        if not rates.real.max() < -1e-9 * np.abs(rates).max():
            return None
        covariance = resting_covariance(cycle.in_units(units).jacobians[0], diffusion / areas) * areas
        return cls(cycle, diffusion, covariance[None], rates[np.argsort(-rates.real)], np.nan, units)

    def starting_furthest(self, direction: np.ndarray) -> "Component":
        """With phase 0 where the cycle reaches furthest this way, so that phases can be compared."""
        shift = -int((self.cycle.states @ direction).argmax())
        cycle = Cycle(*(np.roll(getattr(self.cycle, field.name), shift, axis=0) for field in fields(Cycle)))
        return replace(self, cycle=cycle, covariances=np.roll(self.covariances, shift, axis=0))

    @property
    def is_cycle(self) -> bool:
        return len(self.cycle.states) > 1

    @property
    def mixture(self) -> Mixture:
        weights = pre_solution(self.cycle, self.diffusion, self.units) if self.is_cycle else np.ones(1)
        return ring(self.cycle, weights, self.covariances)

    @property
    def thinnest(self) -> np.ndarray:
        """The least standard deviation anywhere and any way, as a length along each variable."""
        variances = np.linalg.eigvalsh(self.covariances / np.outer(self.units, self.units))
        return self.units * np.sqrt(variances[:, int(self.is_cycle)].min())

    def scaled(self, factor: float) -> "Component":
        """At that many times the noise."""
        changed = {name: factor * getattr(self, name) for name in ("diffusion", "covariances", "phase_diffusion")}
        return replace(self, **changed)

    def strain(self, dynamics: Dynamics | None = None) -> float:
        """Above 1 if the noise is too large for Gaussians. It is about in proportion to the noise.

        A cycle must not be filled in, nor in a plane, where the truth is cheap, bend much within its own width.
        A point's `dynamics` must be nearly linear for two standard deviations.
        """
        cycle, is_planar = self.cycle, len(self.diffusion) == 2
        if not self.is_cycle:
            return 0.0 if dynamics is None else self._nonlinearity(dynamics) / (PLANAR_BEND if is_planar else BEND)
        velocities, states = cycle.velocities / self.units, cycle.states / self.units
        squared_speeds = squared_lengths(velocities)
        lengths = np.sqrt(squared_speeds) * cycle.dwell
        radius = np.average(squared_lengths(states - np.average(states, 0, lengths)), weights=lengths)
        width = np.average(np.einsum("kii,i->k", self.covariances, self.units**-2), weights=cycle.dwell) / radius
        turning = np.einsum("kij,kj->ki", cycle.jacobians, cycle.velocities) / np.outer(squared_speeds, self.units**2)
        bend = np.average(np.einsum("ki,kij,kj->k", turning, self.covariances, turning), weights=cycle.dwell)
        return float(max(width / WIDEST**2, is_planar * bend / PLANAR_BEND))

    def _nonlinearity(self, dynamics: Dynamics) -> float:
        [state] = self.cycle.states
        [jacobian] = self.cycle.jacobians
        axes = principal_spreads(self.covariances[0], self.units)
        probes = 2 * np.vstack([axes.T, -axes.T])
        with np.errstate(all="ignore"):
            misses = dynamics.field(state + probes) - probes @ jacobian.T
        shifts = np.linalg.solve(jacobian @ axes, np.nan_to_num(misses).T).T
        return max(squared_lengths(shifts).max() / 16, 0 if np.isfinite(misses).all() else 2 * BEND)
