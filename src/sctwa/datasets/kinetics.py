"""From rates of transcription to the spliced and unspliced counts that a sequencer would give."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_matrix, vstack

from sctwa._core.cloud import blocks

STEP = 0.1  # hours
SPLICING_TIME = 0.4  # hours, in the median gene
UNSPLICED_SHARE = 0.25  # of the spliced counts, as in droplet data
MODULES = 5  # of genes that fluctuate together in each cell, in both forms


@dataclass(frozen=True)
class Kinetics:
    """For each gene, du/dt = α − βu and ds/dt = βu − γs. Both forms are scaled so that at rest they equal α."""

    splicing: np.ndarray
    decay: np.ndarray

    @classmethod
    def draw(cls, n_genes: int, half_life: float, rng: Generator) -> "Kinetics":
        return cls(*np.array([[1 / SPLICING_TIME], [np.log(2) / half_life]]) * rng.lognormal(0, 0.5, (2, n_genes)))

    def follow(self, transcription: np.ndarray, start: np.ndarray) -> np.ndarray:
        """(steps, 2, genes): spliced and unspliced, from a `start` (2, genes) under rates (steps, genes)."""
        course, (spliced, unspliced) = np.empty((len(transcription), *start.shape), np.float32), start
        gains = -np.expm1(-STEP * np.array([self.decay, self.splicing]))
        for step, rate in enumerate(transcription):
            unspliced = unspliced + gains[1] * (rate - unspliced)
            spliced = spliced + gains[0] * (unspliced - spliced)
            course[step] = spliced, unspliced
        return course


def sequence(
    course: np.ndarray,
    states: np.ndarray,
    types: np.ndarray,
    batches: np.ndarray,
    rng: Generator,
    *,
    depth: float,
    dispersion: float,
    background: float,
    retention: float,
) -> dict[str, csr_matrix]:
    """Counts of cells that are at these rows of a `course` (states, 2, genes)."""
    n_genes, n_types = course.shape[2], types.max() + 1
    typical = course[states[:1000], 0].mean(axis=0)
    level = rng.lognormal(0, 1.2, n_genes) / typical**0.5
    level *= depth / (level @ typical)
    introns = rng.lognormal(0, 0.9, n_genes)
    introns *= UNSPLICED_SHARE * depth / (introns * level @ typical)
    stray = background * typical * rng.lognormal(-0.5, 1, n_genes)
    retained = rng.lognormal(0, retention, (n_types, n_genes)) * rng.lognormal(0, retention, (n_types, 1))
    modules, shifts = rng.normal(0, 0.05, (MODULES, n_genes)), rng.lognormal(0, 0.4, (batches.max() + 1, n_genes))
    shifts[0] = 1
    parts = []
    for cells in blocks(np.arange(len(states)), n_genes):
        sizes, nuclear = rng.lognormal(0, 0.35, (2, len(cells), 1))
        shared = sizes * level * shifts[batches[cells]] * np.exp(rng.standard_normal((len(cells), MODULES)) @ modules)
        spliced, unspliced = course[states[cells]].swapaxes(0, 1)
        means = np.array([spliced, nuclear * introns * (retained[types[cells]] * unspliced + stray)]) * shared
        bursts = rng.gamma(1 / dispersion, dispersion, means.shape) if dispersion else 1
        parts.append([csr_matrix(counts, dtype=np.float32) for counts in rng.poisson(means * bursts)])
    return dict(zip(("spliced", "unspliced"), map(vstack, zip(*parts, strict=True)), strict=True))
