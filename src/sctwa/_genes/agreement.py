"""Do the genes agree on a flow more than chance allows, given that neighbours share their noise?

Expression s and velocity v of each gene are regressed on the cells' place y in a plane. A gene then
votes for a flow v̄·∂s/∂y and for a Jacobian ∂s/∂y ⊗ ∂v/∂y, whose antisymmetric part is rotation.
The summed votes must beat two nulls:

- every gene's velocity changes sign at random, which leaves the smoothing over neighbours intact;
- velocities are smooth noise that co-regulated genes share, as their residuals do.

A bias that all genes share looks like a real drift or a real sink to both nulls. It does not rotate.
"""

import numpy as np
from scipy.special import chdtrc, chdtri

from sctwa._core.cloud import Cloud

SIGNIFICANT = 0.05
# On simulated counts at rest, each χ² averages about twice its nominal mean. These make the pair conservative.
FLIP_INFLATION, NOISE_INFLATION = 1.5, 3.0
# Each statistic is a bilinear form of (mean v, ∂v/∂y₁, ∂v/∂y₂) and (∂s/∂y₁, ∂s/∂y₂).
FLOW = np.eye(6).reshape(6, 3, 2)
ROTATION = np.array([[[0.0, 0.0], [0.0, 1.0], [-1.0, 0.0]]])


def _chi_square(total: np.ndarray, covariance: np.ndarray) -> float:
    return float(total @ np.linalg.lstsq(covariance, total, rcond=1e-10)[0])


def fewest_genes(forms: np.ndarray) -> float:
    """With fewer, even genes that all agree could not beat the flips with any margin."""
    return 4 * chdtri(len(forms), SIGNIFICANT)


def agreement(genes: Cloud, places: np.ndarray, forms: np.ndarray) -> float:
    """The larger p-value of `FLOW` or of `ROTATION`, given the cells' places (cells, 2).

    NaN if there are too few genes for any flow to beat the nulls.
    """
    n, (x, y) = len(places), places.T
    varying = (genes.positions.std(axis=0) > 0) & np.any(genes.velocities != 0, axis=0)
    if varying.sum() < fewest_genes(forms):
        return np.nan
    basis = np.linalg.qr(np.column_stack([np.ones(n), x, y, x * x, x * y, y * y]))[0]
    expression, velocity = genes.positions[:, varying], genes.velocities[:, varying]
    slopes = basis[:, 1:3].T @ expression / (expression.std(axis=0) * n**0.5)
    velocity = velocity / np.sqrt(np.mean(velocity**2, axis=0) * n)
    fitted = basis.T @ velocity
    residual = velocity - basis @ fitted

    tangents = forms @ slopes
    votes = np.sum(tangents * fitted[:3], axis=1)
    total = votes.sum(axis=1)
    # Smoothing makes noise on smooth terms exceed white noise by a factor, read off the quadratic ones.
    smoothing = max(1.0, np.sum(fitted[3:] ** 2) / 3 / (np.sum(residual**2) / (n - 6) + 1e-30))
    shared = (tangents @ residual.T).reshape(len(forms), -1)
    by_flips = _chi_square(total, votes @ votes.T)
    by_noise = _chi_square(total, (shared @ shared.T / (n - 6) * smoothing) + 1e-9 * votes @ votes.T)
    return float(chdtrc(len(forms), min(by_flips / FLIP_INFLATION, by_noise / NOISE_INFLATION)))
