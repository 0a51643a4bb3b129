"""How much a population's landscape would change with other cells, from random halves of its own.

A half differs from the whole by about as much as the whole differs from the truth.
"""

from dataclasses import dataclass, replace

import numpy as np

from sctwa._core.cloud import FEWEST_CELLS, Cloud, canonical_sample
from sctwa._core.neighbours import nearest
from sctwa._fit.route import Route
from sctwa._landscape.cells.population import Fit, Population, Site
from sctwa._landscape.sheet import potential_at

HALVES = 10
ASTRAY = 100  # times the whole's variance: a half that is so wide has lost its loop, and shows no feature
MOST_CELLS = 2000  # of an attractor; errors are then those of so many cells, which is as good as the fit itself
# Where a loop leaks, which cells are on it is itself fitted. Between halves of the pancreas, that alone changes D and
# the period by about this share.
FRINGE = 0.25


def on_cells(site: Site, cloud: Cloud, cells: np.ndarray) -> Site:
    """With its route fitted anew to these cells."""
    if site.route is None:
        return replace(site, cells=cells)
    own = cloud[cells].in_doubles()
    return replace(site, cells=cells, route=Route.fit(own, site.axes, site.route.angles_of(own)))


def _spread(values: list[float], whole: float) -> float:
    return float(np.sqrt(np.mean((np.array(values) - whole) ** 2))) if values else np.nan


@dataclass(frozen=True)
class Halves:
    whole: Population
    halves: list[Population]

    @classmethod
    def of(cls, cloud: Cloud, whole: Population) -> "Halves":
        """Of the loops, or else of the points: the attractors that D is estimated from."""
        rng, halves = np.random.default_rng(0), []
        sites = [fit.site for fit in whole.fits if fit.component.is_cycle == whole.fits[0].component.is_cycle]
        samples = [canonical_sample(cloud, MOST_CELLS, site.cells) for site in sites]
        for _ in range(HALVES):
            parts = (rng.choice(rows, min(max(len(rows) // 2, FEWEST_CELLS), len(rows)), False) for rows in samples)
            own = [
                on_cells(site, cloud, rows)
                for site, rows in zip(sites, parts, strict=True)
                if len(rows) >= FEWEST_CELLS
            ]
            halves += [half] if (half := Population.fit(cloud, own, None)) else []
        return cls(whole, halves)

    def _like(self, fit: Fit) -> list[tuple[Population, Fit]]:
        return [(half, own) for half in self.halves for own in half.fits if own.site.centre is fit.site.centre]

    @property
    def diffusion_error(self) -> float:
        """None is less than that of the estimate's own formula."""
        whole = self.whole
        error = np.fmax(_spread([half.diffusion for half in self.halves], whole.diffusion), whole.diffusion_error)
        return float(np.hypot(error, FRINGE * whole.fits[0].site.leaks * whole.diffusion))

    def period_error(self, fit: Fit) -> float:
        if not fit.component.is_cycle:
            return np.nan
        error = _spread(
            [own.component.cycle.period for _, own in self._like(fit)], period := fit.component.cycle.period
        )
        return float(np.hypot(error, FRINGE * fit.site.leaks * period))

    def profiles(self, fit: Fit, loadings: np.ndarray, blur: np.ndarray) -> np.ndarray:
        """(halves, states): the potential along each half's route, at the states of this loop."""
        states, profiles = fit.states_on(everywhere := np.eye(len(loadings))), []
        for half, own in self._like(fit) if fit.component.is_cycle else ():
            if not own.component.covariances.max() < ASTRAY * fit.component.covariances.max():
                profiles.append(np.zeros(len(states)))
                continue
            along = potential_at(half.shadow(loadings).blurred(blur).merged(), own.states_on(loadings))
            profiles.append(along[nearest(own.states_on(everywhere), states)])
        return np.reshape(profiles, (len(profiles), len(states)))
