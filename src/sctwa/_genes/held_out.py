"""A phase or a fate as each gene may fairly be tested on it.

Both are derived from the very genes that are tested, so a gene's own noise has shifted them, and it would seem to
follow them. Each is therefore told again by the leading components of the other genes. The gene can then sway only
the choice among those components, which Scheffé's bound pays for: the test counts them all as degrees of freedom.
"""

from collections.abc import Iterator

import numpy as np

FOLDS, MOST_COMPONENTS = 5, 20


def _components(scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The principal components that stand above noise (Marchenko and Pastur's edge), and two at least."""
    from sklearn.utils.extmath import randomized_svd  # slow to import

    wanted = min(MOST_COMPONENTS, *scores.shape)
    axes, sizes, _ = randomized_svd(scores, wanted, n_iter=4, random_state=int(rng.integers(2**31)))
    count = min(np.sum(sizes > np.sqrt(scores.shape).sum()), MOST_COMPONENTS, len(scores) // 4)
    return axes[:, : max(count, 2)]


def held_out(
    scores: np.ndarray, targets: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
    """For each fold of the genes: those genes, the `targets` (cells, k) as told without them, and the freedom used.

    `scores` is standardised expression.
    """
    for genes in np.array_split(rng.permutation(scores.shape[1]), FOLDS):
        components = _components(np.delete(scores, genes, axis=1), rng)
        yield genes, components @ (components.T @ targets), components.shape[1]
