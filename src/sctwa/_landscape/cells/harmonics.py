"""Regression on functions of an angle, with as many harmonics as the data bear."""

import numpy as np


def waves(angles: np.ndarray, count: int, *, slope: bool = False) -> np.ndarray:
    """1, cos θ, sin θ, cos 2θ and so on; or their derivatives."""
    powers = np.vander(np.exp(1j * angles), count + 1, increasing=True)
    return np.delete((powers * 1j * np.arange(count + 1) if slope else powers).view(float), 1, axis=1)


def fit_waves(angles: np.ndarray, values: np.ndarray, counts: range, factors: np.ndarray | None = None) -> np.ndarray:
    """Coefficients (waves, factors, values) of `values ≈ Σ wave · factor · coefficient`, by Schwarz's criterion."""
    n, factors = len(angles), np.ones((len(angles), 1)) if factors is None else factors
    design = (waves(angles, counts[-1])[:, :, None] * factors[:, None]).reshape(n, -1)
    gram, moments, total, fits = design.T @ design, design.T @ values, np.sum(values**2), []
    for count in counts:
        size = (2 * count + 1) * factors.shape[1]
        own = gram[:size, :size]
        coefficients = np.linalg.solve(own + (1e-9 * own.max() + 1e-300) * np.eye(size), moments[:size])
        misses = max(total - np.sum(coefficients * moments[:size]), 1e-12 * total, 1e-300)
        fits.append((n * np.log(misses) + size * np.log(n), coefficients))
    return min(fits, key=lambda fit: fit[0])[1].reshape(-1, factors.shape[1], values.shape[1])


def evaluate(coefficients: np.ndarray, angles: np.ndarray, *, slope: bool = False) -> np.ndarray:
    return np.tensordot(waves(angles, len(coefficients) // 2, slope=slope), coefficients, 1)
