"""Counts of cycling and resting cells, from a simulator that shares no code with `sctwa.datasets`.

Transcription is a von Mises bump in the phase, and each harmonic is filtered by splicing and decay in closed form.
"""

import anndata as ad
import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

STEPS = 256
RESTS = ("off", "mean", "own genes", "parked")


class Genes:
    """A fifth of them cycle. At rest those are `off`, at their `mean`, or `parked` as at phase zero."""

    def __init__(self, seed, count=600, half_life=2.0, rest="off"):
        self.rng = rng = np.random.default_rng(seed)
        self.level, self.introns = rng.lognormal(0.4, 1, count), rng.lognormal(-1.3, 0.6, count)
        self.half_life, self.splicing = half_life * rng.lognormal(0, 0.45, count), rng.lognormal(1, 0.3, count)
        self.cycles, self.peak = np.arange(count) < count // 5, rng.uniform(0, 2 * np.pi, count)
        phases = np.arange(STEPS)[:, None] * 2 * np.pi / STEPS
        bumps = 0.15 + np.exp(rng.uniform(0.6, 2, count) * (np.cos(phases - self.peak) - 1))
        self.rates = np.where(self.cycles, bumps / bumps.mean(axis=0), 1)
        self.at_rest = {"mean": np.ones(count), "parked": self.rates[0]}.get(rest, self.rates.min(axis=0))
        if rest == "own genes":
            self.at_rest = self.at_rest * np.where(np.arange(count) >= 0.9 * count, rng.lognormal(0.5, 1, count), 1)

    def sample(self, n, period=20.0, cycling=0.7, batch=0.0):
        """`batch` is the standard deviation of the log of each gene's capture in this sample."""
        rng, count = self.rng, len(self.level)
        turning = 2j * np.pi / period * np.arange(STEPS // 2 + 1)[:, None]
        unspliced = np.fft.rfft(self.rates, axis=0) / (1 + turning / self.splicing)
        spliced = unspliced / (1 + turning * self.half_life / np.log(2))
        steps, rests = rng.integers(STEPS, size=n), rng.random(n) >= cycling
        shared = rng.lognormal(0, 0.3, (n, 1)) * self.level * rng.lognormal(0, batch, count)
        layers = {}
        for name, wave, scale in (
            ("spliced", spliced, 1),
            ("unspliced", unspliced, self.introns * rng.lognormal(0, batch / 2, count) * rng.lognormal(0, 0.2, (n, 1))),
        ):
            means = shared * scale * np.where(rests[:, None], self.at_rest, np.fft.irfft(wave, axis=0)[steps])
            layers[name] = csr_matrix(rng.poisson(means * rng.gamma(10, 0.1, means.shape)), dtype=np.float32)
        obs = pd.DataFrame({"true_phase": np.where(rests, np.nan, steps * 2 * np.pi / STEPS)}, np.arange(n).astype(str))
        var = pd.DataFrame({"half_life": self.half_life}, [f"g{k}" for k in range(count)])
        return ad.AnnData(layers["spliced"].copy(), obs, var, layers=layers)


def experiment(seed, fraction=1.0, slowing=1.0, rest="off", cycling=0.5, samples=3, n=500):
    """Controls, and treated samples whose cycling fraction and period are multiplied by these factors.

    Samples differ by chance in their capture, by 8% in their cycling fraction, and by 4% in their period.
    """
    genes, parts = Genes(seed, rest=rest), {}
    for condition, share, period in (("control", cycling, 20), ("treated", cycling * fraction, 20 * slowing)):
        for k in range(samples):
            chance = genes.rng.lognormal(0, (0.04, 0.08))
            parts[f"{condition} {k}"] = one = genes.sample(n, period * chance[0], share * chance[1], batch=0.3)
            one.obs["condition"] = condition
    return ad.concat(parts, label="sample", index_unique="-")
