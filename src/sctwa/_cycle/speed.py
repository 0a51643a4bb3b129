"""How fast cells go round, from the first harmonic of each gene or coordinate.

Spliced RNA that decays at rate γ lags its unspliced form by atan(ω/γ) on a cycle of angular speed ω. The lag does not
depend on how well either form is captured, or on a steady background. A velocity is iω times its position.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import logsumexp, softmax

from sctwa._cycle.ring import HARMONICS
from sctwa._fit.harmonics import TURN, waves

STEP = 0.01
LOG_RATIOS = np.arange(-5, 4, STEP)  # of ω to the median γ
SCATTERS = np.geomspace(0.06, 1.2, 12)  # of log γ about the half-lives that were given
UNRELATED = 0.03  # the share of genes whose lag says nothing, as when their decay is itself regulated
# Standard errors in a gene's amplitude. Long-lived RNA hardly swings, and a high bar for it would bias the median.
CLEAR_UNSPLICED, CLEAR_SPLICED = 3, 1.5
SURE = 3  # standard errors, in the speed, for a direction
FEWEST_GENES = 5
# A gene's lag is never trusted beyond this many radians, or a few abundant genes would decide.
LEAST_LAG_ERROR = 0.1


@dataclass(frozen=True)
class Wave:
    """For each column: its complex amplitude, and the variance of either part of that."""

    amplitudes: np.ndarray
    variances: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, phases: np.ndarray, sizes: np.ndarray | None = None) -> "Wave":
        """Given the cells' `sizes`, the values are counts, and amplitudes are relative to their means."""
        terms, weights = waves(phases, HARMONICS), np.ones(len(phases)) if sizes is None else sizes
        # The ridge keeps the waves in bounds where a sample has no cells.
        shares = np.linalg.solve((terms.T * weights) @ terms + np.diag(np.arange(terms.shape[1]) > 2) + 1e-6, terms.T)
        coefficients = shares @ values
        variances = np.mean(shares[1:3] ** 2, axis=0) @ (values - (terms * weights[:, None]) @ coefficients) ** 2
        means = 1 if sizes is None else (values.sum(axis=0) + 1) / sizes.sum()
        return cls((coefficients[1] - 1j * coefficients[2]) / means, variances / means**2 + 1e-300)

    @classmethod
    def mean(cls, waves: Sequence["Wave"], sizes: np.ndarray) -> "Wave":
        shares = sizes / sizes.sum()
        return cls(shares @ [one.amplitudes for one in waves], shares**2 @ [one.variances for one in waves])

    def share_in(self, other: "Wave") -> float:
        """How much of this wave the other has."""
        return float(np.vdot(self.amplitudes, other.amplitudes).real / (np.sum(np.abs(self.amplitudes) ** 2) + 1e-300))

    @property
    def angle_variances(self) -> np.ndarray:
        return self.variances / (np.abs(self.amplitudes) ** 2 + 1e-300)


@dataclass(frozen=True)
class Speed:
    value: float
    error: float

    @property
    def direction(self) -> int:
        return int(np.sign(self.value)) if abs(self.value) > SURE * self.error else 0


def rates_of(positions: Wave, velocities: Wave) -> tuple[Speed, Speed]:
    """The angular speed, and the rate at which the way round widens, for each unit of the velocities' time."""
    power = np.sum(np.abs(positions.amplitudes) ** 2) + 1e-300
    error = float(np.sqrt(np.abs(positions.amplitudes) ** 2 @ velocities.variances) / power)
    rate = np.vdot(positions.amplitudes, velocities.amplitudes) / power
    return Speed(float(rate.imag), error), Speed(float(rate.real), error)


@dataclass(frozen=True)
class Lags:
    """Of each gene's spliced counts behind its unspliced counts, in all cycling cells."""

    spliced: Wave
    unspliced: Wave

    @property
    def products(self) -> np.ndarray:
        return self.unspliced.amplitudes * self.spliced.amplitudes.conj()

    @property
    def variances(self) -> np.ndarray:
        return self.spliced.angle_variances + self.unspliced.angle_variances

    @property
    def clear(self) -> np.ndarray:
        return (self.unspliced.angle_variances < CLEAR_UNSPLICED**-2) & (
            self.spliced.angle_variances < CLEAR_SPLICED**-2
        )

    @property
    def lead(self) -> Speed:
        """Positive if unspliced counts peak first. Genes are the replicates."""
        votes = (np.sin(np.angle(self.products)) / (self.variances + LEAST_LAG_ERROR**2))[self.clear]
        return Speed(float(votes.sum()), float(np.linalg.norm(votes)) if len(votes) >= FEWEST_GENES else np.inf)

    def period(self, half_lives: np.ndarray, unevenness: float) -> tuple[float, float, float]:
        """In the unit of the half-lives, with its 95% interval. Genes' true half-lives scatter about those given.

        `unevenness` is the relative error that all genes share, since the phase is not quite even in time.
        """
        kept = self.clear & np.isfinite(half_lives)
        if self.lead.direction <= 0 or kept.sum() < FEWEST_GENES:
            return np.nan, np.nan, np.nan
        typical, coarse = np.exp(np.log(half_lives[kept]).mean()), LOG_RATIOS[::4]
        expected = np.arctan(np.exp(coarse[:, None]) * half_lives[kept] / typical)
        spreads = np.sqrt(self.variances[kept])
        fits = np.exp(-(((np.angle(self.products[kept]) - expected) / spreads) ** 2) / 2) / (spreads * TURN**0.5)
        evidence = [
            np.log(softmax(-(((LOG_RATIOS[:, None] - coarse) / scatter) ** 2) / 2, axis=1) @ fits + UNRELATED / TURN)
            for scatter in SCATTERS
        ]
        beliefs = softmax(logsumexp(np.sum(evidence, axis=2), axis=0))
        cumulative = np.cumsum(beliefs := gaussian_filter1d(beliefs, unevenness / STEP)) - beliefs / 2
        ratios = np.exp(np.interp((0.5, 0.975, 0.025), cumulative, LOG_RATIOS))
        return tuple(map(float, TURN * typical / np.log(2) / ratios))  # type: ignore[return-value]

    def speed_of(self, sample: "Lags") -> Speed:
        """As a multiple of the speed of all cells. Each gene is compared with itself, so no half-life is needed."""
        # A lag is at most a quarter turn, and noise in it must not turn a gene's vote round.
        lags = np.clip(np.angle(self.products), LEAST_LAG_ERROR, np.pi / 2 - LEAST_LAG_ERROR)
        weights = self.clear * np.sin(2 * lags) / (self.variances * np.abs(self.products) + 1e-300)
        ahead, along = weights * sample.products.imag * np.cos(lags), weights * sample.products.real * np.sin(lags)
        if along.sum() <= 0:
            return Speed(np.nan, np.inf)
        ratio = ahead.sum() / along.sum()
        return Speed(float(ratio), float(np.linalg.norm(ahead - ratio * along) / along.sum()))
