"""The attractors of one population of cells, as Gaussians in its basis."""

from dataclasses import dataclass, replace

import numpy as np

from sctwa._core.cloud import Cloud, canonical_sample, squared_lengths
from sctwa._landscape.cells.fitting import fit_loop, fit_point
from sctwa._landscape.cells.noise import PATCHES, balancing_diffusion, likeliest_diffusion, measurement_noise
from sctwa._landscape.cells.route import Route
from sctwa._landscape.components import Component
from sctwa._landscape.mixture import Shadow, joined

MOST_CELLS = 6400  # of an attractor, that are consulted
PRECISE = 0.15  # the relative error below which D is taken from all the axes of a large basis


@dataclass(frozen=True)
class Site:
    """Where an attractor is: its `cells`, and the orthonormal `axes` of their island, which start at `origin`."""

    origin: np.ndarray
    axes: np.ndarray
    cells: np.ndarray
    weight: float

    def places(self, positions: np.ndarray) -> np.ndarray:
        return positions @ self.axes - self.origin @ self.axes

    def within(self, cloud: Cloud) -> Cloud:
        return Cloud(self.places(cloud.positions), cloud.velocities @ self.axes)[self.cells]


@dataclass(frozen=True)
class LoopSite(Site):
    angles: np.ndarray  # of its cells


@dataclass(frozen=True)
class PointSite(Site):
    centre: np.ndarray  # in its axes
    jacobian: np.ndarray


@dataclass(frozen=True)
class Fit:
    """An attractor in the axes of its site."""

    site: Site
    component: Component
    pulls: bool
    route: Route | None
    balance: tuple[float, float]  # D and its standard error, by `balancing_diffusion`

    def phases(self, places: np.ndarray, direction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of places in its axes, from where the route reaches furthest that way. Also whether each is near."""
        cycle = self.component.cycle
        if self.route is None:
            return np.full(len(places), np.nan), np.zeros(len(places), bool)
        steps = self.route.angles_of(places) * len(cycle.states) / (2 * np.pi)
        phases = np.interp(steps, np.arange(len(cycle.states) + 1), np.append(cycle.phases, 2 * np.pi))
        near = (
            squared_lengths(places - cycle.states[steps.astype(int) % len(cycle.states)])
            < 2.5 * cycle.states.var(axis=0).sum()
        )
        zero = cycle.phases[(cycle.states @ (self.site.axes.T @ direction)).argmax()]
        return (phases - zero) % (2 * np.pi), near

    def states_on(self, loadings: np.ndarray) -> np.ndarray:
        return self.component.cycle.states @ (self.site.axes.T @ loadings) + self.site.origin @ loadings

    def shadow(self, loadings: np.ndarray, measurement: float) -> Shadow:
        """On a plane of the basis, with the blur of measurement."""
        one = self.component
        shadow = one.mixture.shadow(self.site.axes.T @ loadings, one.diffusion)
        return replace(shadow, means=self.states_on(loadings), covariances=shadow.covariances + measurement * np.eye(2))


def _fit_site(cloud: Cloud, site: LoopSite | PointSite) -> tuple[Fit, list[np.ndarray]]:
    """For a diffusion of 1. Also the cells' expected and actual squared offsets along each axis, and their patches."""
    own = site.within(cloud)
    moving = np.flatnonzero(own.velocities.any(axis=1))
    sample = moving[canonical_sample(own[moving], MOST_CELLS)]
    own = own[sample]
    if isinstance(site, LoopSite):
        route = Route.fit(own.positions, site.angles[sample])
        found = fit_loop(own, route)
    else:
        route, found = None, fit_point(own, site.centre, site.jacobian)
    component = found.component
    variances, axes = (
        part[found.nearest][..., int(component.is_cycle) :] for part in np.linalg.eigh(component.covariances)
    )
    squares = np.einsum("ki,kij->kj", own.positions - component.cycle.states[found.nearest], axes) ** 2
    patches = np.argsort(np.argsort(found.nearest, kind="stable")) * PATCHES // len(own)
    balance = balancing_diffusion(cloud[site.cells[sample]], patches, is_loop=component.is_cycle)
    return Fit(site, component, found.pulls, route, balance), [
        variances.ravel(),
        squares.ravel(),
        np.repeat(patches, squares.shape[1]),
    ]


@dataclass(frozen=True)
class Population:
    fits: list[Fit]
    diffusion: float
    diffusion_error: float
    measurement: float  # a variance

    @classmethod
    def fit(cls, cloud: Cloud, sites: list[LoopSite | PointSite], diffusion: float | None) -> "Population":
        """The first site tells the noise of measurement, and those of its kind tell D.

        Each has Gaussians as wide as its own cells, since arrows far apart are seldom on one scale. With a given
        `diffusion`, the landscape is that of the fitted flow, and not of the cells as measured.
        """
        fits, evidence = zip(*(_fit_site(cloud, site) for site in sites), strict=True)
        measurement, (balance, error) = measurement_noise(*evidence[0]), fits[0].balance
        own = [likeliest_diffusion(found[0], found[1], measurement * (k == 0)) for k, found in enumerate(evidence)]
        alike = [site.weight * isinstance(site, type(sites[0])) for site in sites]
        estimate = float(np.exp(np.average(np.log(own), weights=alike)))
        if cloud.dimensions > sites[0].axes.shape[1] and error < PRECISE * balance:
            estimate = balance
        if diffusion is not None:
            widest = max(fit.component.strain() for fit in fits)
            if diffusion > (most := max(2 * estimate, 1 / widest if widest else np.inf)):
                raise ValueError(
                    f"At diffusion={diffusion:g} noise would fill the loop in, and no Gaussian approximation holds. "
                    f"Pass diffusion={0.9 * most:.2g} or less, or leave it out: these cells have {estimate:.2g}."
                )
            own, estimate, measurement, error = [diffusion] * len(own), diffusion, 0.0, 0.0
        scaled = [replace(fit, component=fit.component.scaled(value)) for fit, value in zip(fits, own, strict=True)]
        return cls(scaled, estimate, error, measurement)

    @property
    def weights(self) -> np.ndarray:
        weights = np.array([fit.site.weight for fit in self.fits])
        return weights / weights.sum()

    def shadow(self, loadings: np.ndarray) -> Shadow:
        return joined(
            [fit.shadow(loadings, self.measurement * (k == 0)) for k, fit in enumerate(self.fits)], self.weights
        )
