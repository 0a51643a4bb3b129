"""Principal components of spliced counts. Unspliced ones have no say, so that their noise stays independent."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sctwa._counts.normalising import ABUNDANT, roots_of

COMPONENTS = 30  # as is usual for single cells; the last of them stands for the noise
SHRINKING = 0.35  # the power of a component's share of signal; at 0.5 faint loops collapse, and at 0.25 ends blur
BURSTS = 0.6  # of the trend; all of it would mute the hormones that alone set the pancreas's fates apart


def _principal(offsets: np.ndarray, count: int, passes: int) -> tuple[np.ndarray, np.ndarray]:
    """Variances, and axes as columns."""
    from sklearn.utils.extmath import randomized_svd  # slow to import

    _, spreads, axes = randomized_svd(offsets, count, n_iter=passes, transpose=False, random_state=0)
    return spreads**2 / len(offsets), axes.T


def _noise(offsets: np.ndarray, levels: np.ndarray, count: int) -> np.ndarray:
    """Each gene's variance beyond `count` components. None is taken to be quieter than the median gene.

    An abundant gene's bursts can make a component of their own, which would outweigh a faint loop. So the trend of
    noise with the genes' `levels` is a floor too.
    """
    explained, axes = _principal(offsets, count, 2)
    left = np.einsum("ij,ij->j", offsets, offsets) / len(offsets) - axes**2 @ explained
    usual, abundant = np.median(left), levels >= np.quantile(levels, ABUNDANT)
    trend = usual + levels * np.median((left[abundant] - usual) / (levels[abundant] + 1e-12))
    return np.max([left, np.full_like(left, max(usual, 1e-12)), BURSTS * trend], axis=0)


@dataclass(frozen=True)
class Components:
    matrix: np.ndarray
    centre: np.ndarray

    @classmethod
    def fit(cls, spliced: csr_array, sizes: np.ndarray) -> "Components":
        """Each gene counts by the inverse of its noise, and components that are mostly noise are shrunk."""
        offsets = roots_of(spliced, sizes).toarray()
        offsets -= (means := offsets.mean(axis=0))
        count = min(COMPONENTS, *offsets.shape)
        offsets *= (scales := _noise(offsets, (1 / sizes) @ spliced / len(sizes), count // 2) ** -0.5)
        explained, axes = _principal(offsets, count, 4)
        matrix = (scales[:, None] * axes * (1 - explained[-1] / (explained + 1e-30)) ** SHRINKING)[:, :-1]
        return cls(matrix, means @ matrix)

    def __call__(self, spliced: csr_array, sizes: np.ndarray) -> np.ndarray:
        return roots_of(spliced, sizes) @ self.matrix - self.centre
