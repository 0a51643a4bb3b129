"""Principal components of spliced counts. Unspliced ones have no say, so that their noise stays independent."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sctwa._counts.normalising import roots_of

COMPONENTS = 30  # as is usual for single cells; the last of them stands for the noise


def _principal(offsets: np.ndarray, count: int, passes: int) -> tuple[np.ndarray, np.ndarray]:
    """Variances, and axes as columns."""
    from sklearn.utils.extmath import randomized_svd  # slow to import

    _, spreads, axes = randomized_svd(offsets, count, n_iter=passes, transpose=False, random_state=0)
    return spreads**2 / len(offsets), axes.T


@dataclass(frozen=True)
class Components:
    matrix: np.ndarray
    centre: np.ndarray

    @classmethod
    def fit(cls, spliced: csr_array, sizes: np.ndarray) -> "Components":
        """Each gene counts by the inverse of its noise, and each component by the share of it that is not noise."""
        offsets = roots_of(spliced, sizes).toarray()
        offsets -= (means := offsets.mean(axis=0))
        count, variances = min(COMPONENTS, *offsets.shape), np.einsum("ij,ij->j", offsets, offsets) / len(offsets)
        explained, axes = _principal(offsets, count // 2, 2)
        # A gene that makes a component of its own, as a hormone does, would seem to have no noise.
        noise = np.maximum(variances - axes**2 @ explained, 0.05 * variances)
        offsets *= (scales := (np.maximum(noise, np.median(noise)) + 1e-12) ** -0.5)
        explained, axes = _principal(offsets, count, 4)
        matrix = (scales[:, None] * axes * np.sqrt(1 - explained[-1] / (explained + 1e-30)))[:, :-1]
        return cls(matrix, means @ matrix)

    def __call__(self, spliced: csr_array, sizes: np.ndarray) -> np.ndarray:
        return roots_of(spliced, sizes) @ self.matrix - self.centre
