"""Simulated tissues as raw counts, with their truth."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.random import Generator
from scipy.special import expit

from sctwa.datasets.kinetics import STEP, Kinetics, sequence

TRUNK, BRANCH, SETTLED = 24, 24, 16  # hours. Genes stop switching at the end of a branch, and then its cells settle
CYCLE_GENES, LINEAGE_GENES = 0.12, 0.55  # shares of all genes
RESTING_SHARE = 0.5  # of a fate's cells


def _switches(times: np.ndarray, span: float, chosen: np.ndarray, rng: Generator) -> np.ndarray:
    """The change in log transcription (times, genes), as `chosen` genes go on or off within a span; some go back."""
    when, width = span * rng.uniform(0.05, 0.8, len(chosen)), rng.uniform(1, 2.5, len(chosen))
    back = np.where(rng.random(len(chosen)) < 0.35, np.minimum(when + rng.uniform(5, 12, len(chosen)), span), np.inf)
    change = expit((times[:, None] - when) / width) - expit((times[:, None] - back) / width)
    return chosen * rng.choice([1, 1, -1], len(chosen)) * rng.uniform(0.7, 2.5, len(chosen)) * (change - change[0])


def _waves(phases: np.ndarray, chosen: np.ndarray, rng: Generator) -> np.ndarray:
    return (
        chosen * rng.uniform(0.4, 1.4, len(chosen)) * np.cos(phases[:, None] - rng.uniform(0, 2 * np.pi, len(chosen)))
    )


def _as_anndata(
    course: np.ndarray, states: np.ndarray, obs: pd.DataFrame, n_batches: int, rng: Generator, **noise: float
) -> AnnData:
    batches = rng.integers(n_batches, size=len(states))
    layers = sequence(course, states, obs["cell_type"].cat.codes.to_numpy(), batches, rng, **noise)
    obs["batch"] = pd.Categorical.from_codes(batches, [f"batch {k + 1}" for k in range(n_batches)])
    var = pd.DataFrame(index=[f"gene_{k}" for k in range(course.shape[2])])
    return AnnData(layers["spliced"].copy(), obs.rename(index="cell_{}".format), var, layers=layers)


def developing_tissue(
    n_cells: int = 3000,
    n_genes: int = 1000,
    *,
    pool: float = 0.25,
    fates: Sequence[float] = (0.3, 0.2),
    period: float = 20,
    half_life: float = 2,
    depth: float = 3000,
    dispersion: float = 0.1,
    background: float = 0.2,
    retention: float = 0.2,
    n_batches: int = 1,
    rng: int | Generator | None = 0,
) -> AnnData:
    """Raw counts of a cycling pool that feeds a trunk, from which fates branch off.

    Each gene is transcribed, spliced and degraded at rates of its own. Cells differ in depth and in their share of
    unspliced counts.

    Parameters
    ----------
    n_cells, n_genes
        The size of the matrices.
    pool, fates
        The share of the cells that cycle, and the share on the branch to each fate. The rest are on the trunk.
    period, half_life
        In hours: the length of the cycle, and the half-life of the median gene's spliced RNA.
    depth
        The spliced counts of a typical cell.
    dispersion
        Of the negative binomial: the variance of a count of mean μ is μ + dispersion · μ².
    background
        Unspliced counts that do not follow a gene's transcription, as a share of those that do.
    retention
        The standard deviation of the log of a gene's intron retention between cell types.
    n_batches
        In each batch after the first, every gene is captured with another efficiency.
    rng
        The seed.

    Returns
    -------
    Counts in `layers["spliced"]`, `layers["unspliced"]` and `X`. The truth is in `obs`: `cell_type`, `true_regime`,
    `true_phase` in the pool, `true_time` in hours since leaving it, and `batch`; and in `var`: `program` and
    `half_life`.

    Examples
    --------
    >>> adata = sctwa.datasets.developing_tissue(pool=0.1, fates=(0.3, 0.2, 0.12, 0.03))
    >>> sctwa.tl.morse_graph(adata, groupby="cell_type")
    """
    shares = np.array([pool, 1 - pool - sum(fates), *fates])
    if shares.min() < 0 or not 0 < len(fates) <= len(ascii_uppercase):
        raise ValueError(f"pool={pool} and fates={fates} must be shares that add up to 1 or less, of 1 to 26 fates.")
    rng = np.random.default_rng(rng)
    names, kinetics = ["Progenitor", "Trunk"], Kinetics.draw(n_genes, half_life, rng)
    names += [f"Fate {letter}" for letter in ascii_uppercase[: len(fates)]]
    lineage = LINEAGE_GENES * np.array([2, *np.ones(len(fates))]) / (2 + len(fates))
    program = rng.choice(len(names) + 1, n_genes, p=[CYCLE_GENES, *lineage, 1 - CYCLE_GENES - LINEAGE_GENES])

    lap = _waves(np.arange(0, period, STEP) * (2 * np.pi / period), program == 0, rng)
    loop = kinetics.follow(np.exp(np.tile(lap, (3, 1))), np.ones((2, n_genes)))[-len(lap) :]
    # Cells leave at phase zero, and their cycle genes then fall to the lowest level.
    times = np.arange(0, TRUNK, STEP)
    rates = lap[0] + np.expm1(-times[:, None] / 4) * (lap[0] - lap.min(axis=0))
    rates += _switches(times, TRUNK, program == 1, rng)
    courses, begins = [loop, kinetics.follow(np.exp(rates), loop[-1])], [np.nan, 0.0]
    for kind in range(2, len(names)):
        fork = len(rates) - 1 if kind < 4 else int(rng.uniform(0.6, 1) * len(rates))
        own = rates[fork] + _switches(np.arange(0, BRANCH + SETTLED, STEP), BRANCH, program == kind, rng)
        courses.append(kinetics.follow(np.exp(own), courses[1][fork]))
        begins.append(fork * STEP)

    kinds, sizes = rng.choice(len(names), n_cells, p=shares), np.array(list(map(len, courses)))
    along, resting = rng.random(n_cells), (kinds > 1) & (rng.random(n_cells) < RESTING_SHARE)
    hours = np.where(resting, BRANCH + SETTLED * along, np.where(kinds > 1, BRANCH, sizes[kinds] * STEP) * along)
    obs = {
        "cell_type": pd.Categorical.from_codes(kinds, names),
        "true_regime": pd.Categorical(np.select([kinds == 0, resting], ["cycle", "point"], "transient")),
        "true_phase": np.where(kinds == 0, 2 * np.pi * along, np.nan),
        "true_time": np.take(begins, kinds) + hours,
    }
    states = (np.cumsum(sizes) - sizes)[kinds] + (hours / STEP).astype(int)
    noise = {"depth": depth, "dispersion": dispersion, "background": background, "retention": retention}
    adata = _as_anndata(np.concatenate(courses), states, pd.DataFrame(obs), n_batches, rng, **noise)
    adata.var["program"] = pd.Categorical.from_codes(program, [*names, "none"])
    adata.var["half_life"] = np.log(2) / kinetics.decay
    return adata


def resting_tissue(
    shape: Literal["gradient", "ring", "types"] = "gradient",
    n_cells: int = 3000,
    n_genes: int = 1000,
    *,
    depth: float = 3000,
    dispersion: float = 0.1,
    background: float = 0.2,
    retention: float = 0.2,
    n_batches: int = 1,
    rng: int | Generator | None = 0,
) -> AnnData:
    """Raw counts of cells that differ, but of which none is changing: a negative control.

    Parameters
    ----------
    shape
        The cells lie along a `gradient` that looks like a lineage, round a `ring` that looks like a cycle, or in
        four distinct `types`.

    The other parameters are those of `developing_tissue`.

    Returns
    -------
    Counts in `layers["spliced"]`, `layers["unspliced"]` and `X`, with `obs["cell_type"]`, `obs["batch"]`, and each
    cell's `obs["true_position"]` from 0 to 1.
    """
    rng, n_types = np.random.default_rng(rng), 4
    places, varying = np.arange(400) / 400, rng.random(n_genes) < LINEAGE_GENES
    types = (places * n_types).astype(int)
    if shape == "gradient":
        rates = _switches(places * 2 * TRUNK, 2 * TRUNK, varying, rng)
    elif shape == "ring":
        rates = _waves(2 * np.pi * places, varying, rng)
    elif shape == "types":
        rates = (varying * rng.normal(0, 0.8, (n_types, n_genes)))[types]
    else:
        raise ValueError(f"There is no shape {shape!r}. Pass 'gradient', 'ring' or 'types'.")
    states = rng.integers(len(places), size=n_cells)
    obs = {
        "cell_type": pd.Categorical.from_codes(types[states], [f"Type {k + 1}" for k in range(n_types)]),
        "true_position": places[states],
    }
    noise = {"depth": depth, "dispersion": dispersion, "background": background, "retention": retention}
    return _as_anndata(np.exp(np.stack([rates, rates], axis=1)), states, pd.DataFrame(obs), n_batches, rng, **noise)
