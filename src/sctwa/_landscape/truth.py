"""Setting up the two methods that make no Gaussian approximation."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from sctwa._core.orbits import Dynamics
from sctwa._landscape.barriers import HORIZON
from sctwa._landscape.fokker_planck import solve_fokker_planck
from sctwa._landscape.langevin import Langevin, UnresolvedError
from sctwa._landscape.mixture import Mixture, Shadow
from sctwa._landscape.sheet import FAINTEST, Sheet, draw, spacing
from sctwa._landscape.views import padded, window_of

FEWEST_WALKERS, MOST_WALKERS = 128, 8192
PILOT_WALKERS = 600
CELLS_PER_SPREAD, MOST_CELLS, LONGEST_SIDE = 2.5, 250_000, 2000
MOST_NEGATIVE = 2e-3  # of the mass


@dataclass(frozen=True)
class Setting:
    """Where walkers start, as a mixture, and the times that a simulation must resolve and cover."""

    dynamics: Dynamics
    diffusion: np.ndarray
    sources: Mixture
    shortest_period: float
    longest_time: float

    def _starts(self, count: int, rng: np.random.Generator) -> np.ndarray:
        # Evenly spread quantiles, since a walker's phase is slow to be forgotten.
        return self.sources.means[
            np.searchsorted(np.cumsum(self.sources.weights), (np.arange(count) + rng.random()) / count * 0.999999)
        ]

    def simulation(self, effort: float, rng: np.random.Generator, visited: np.ndarray | None = None) -> Langevin:
        """With about `effort` steps of single walkers. Steps are stable at the sources and at the `visited` states."""
        probes = self.sources.means if visited is None else np.vstack([self.sources.means, visited])
        slopes = np.nan_to_num(self.dynamics.jacobian(probes[:: len(probes) // 400 + 1]), posinf=0, neginf=0)
        fastest, time = np.abs(np.linalg.eigvals(slopes)).max() + 1e-300, self.longest_time
        # A stiff direction may be followed roughly.
        step = min(self.shortest_period / 500, time / 100, max(0.15 / fastest, min(time / 20_000, 1 / fastest)))
        warm_up = int(3 * time / step)
        walkers = int(np.clip(effort / (3 * warm_up), FEWEST_WALKERS, MOST_WALKERS))
        stride = 1 + warm_up // 1500
        rounds = int(max(effort / walkers - warm_up, warm_up / 2) / stride)
        return Langevin(self.dynamics, self.diffusion, self._starts(walkers, rng), step, warm_up, stride, rounds)

    def pilot(self, rng: np.random.Generator) -> np.ndarray:
        """A rough sample of the density."""
        plan = self.simulation(0, rng)
        plan = replace(plan, starts=self._starts(PILOT_WALKERS, rng), stride=plan.warm_up // 60 + 1, rounds=40)
        while True:
            try:
                return np.vstack([states for states, _ in plan.walk(rng)])
            except UnresolvedError:  # far out, a flow may be stiffer than on its attractors
                if plan.steps > 20_000:
                    raise
                plan = replace(plan, step=plan.step / 4, warm_up=4 * plan.warm_up, stride=4 * plan.stride)


def window_round(places: np.ndarray) -> np.ndarray:
    return padded(np.quantile(places, (2e-4, 1 - 2e-4), axis=0), 0.15)


def _region(gaussians: Shadow | None, visited: np.ndarray | None, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    region = np.zeros((len(x), len(y)), bool)
    if gaussians is not None:
        density = draw(gaussians.blurred(spacing(x, y)).merged(), x, y).density
        region |= ndimage.binary_dilation(density > FAINTEST * density.max(), iterations=8)
    if visited is not None:
        met = np.histogramdd(visited, region.shape, [(x[0], x[-1]), (y[0], y[-1])])[0] > 0
        region |= ndimage.distance_transform_edt(~met, 1 / np.array(region.shape)) < 0.12
    return region


def fokker_planck(setting: Setting, thinnest: np.ndarray, visited: np.ndarray | None) -> Sheet:
    """On the plane of the two variables, where the sources are or, if their Gaussians fail, round what was `visited`.

    The lattice has several cells across the `thinnest` standard deviation.
    """
    dynamics, sources = setting.dynamics, setting.sources.shadow(np.eye(2), setting.diffusion)
    window = window_of(sources, 7.5) if visited is None else padded(window_round(visited), 0.15)
    steps = np.minimum(np.ptp(window, axis=0) / 250, thinnest / CELLS_PER_SPREAD)
    steps = np.maximum(steps, np.ptp(window, axis=0) / LONGEST_SIDE)
    window[0] = np.maximum(window[0], dynamics.floor + steps / 2)
    while True:
        x, y = (np.arange(low, high, step) for (low, high), step in zip(window.T, steps, strict=True))
        region = _region(sources if visited is None else None, visited, x, y)
        if region.sum() <= MOST_CELLS:
            break
        steps = steps * 1.25
    start = draw(sources.blurred(4 * spacing(x, y)), x, y)
    fine = solve_fokker_planck(dynamics, setting.diffusion, start, region, HORIZON * setting.longest_time)
    if not -fine.density[fine.density < 0].sum() * fine.step.prod() < MOST_NEGATIVE:
        raise UnresolvedError("The density is too thin for the lattice of method='fokker_planck'.")
    return replace(fine, density=np.maximum(fine.density, 0))
