"""Where cells may end up: a Markov chain on the boxes, with the doubt in the field and the scatter of its arrows."""

import numpy as np
from scipy.sparse import csc_array, csr_array, diags_array, eye_array
from scipy.sparse.linalg import splu

from sctwa._core.cloud import nearest
from sctwa._morse.cells.terrain import STRIDE, Terrain

# Of the stride, along each axis. Smoothed arrows scatter less than cells do.
LEAST_NOISE, MOST_NOISE = 0.3, 0.4
USUAL_BOX = 0.03  # in the island's frame; a coarser grid must not mean more noise on the same way
MOST_BLOCKS = 700
POLISHING = 6  # steps from box to box, after solving for blocks of them


def _steps(terrain: Terrain, rng: np.random.Generator) -> csr_array:
    """From each box, two jittered steps along each fit of the field."""
    n, d = len(terrain.boxes), terrain.points.shape[1]
    ends = sum(terrain.ends.take(column, axis=1) for column in terrain.corners.T) / 2**d
    spread = (
        STRIDE * np.clip(terrain.noise, LEAST_NOISE, MOST_NOISE) * min(1, USUAL_BOX / terrain.framed.step[0]) ** 0.5
    )
    jitter = rng.standard_normal(ends.shape) * spread[:, None]
    plain, ahead, behind = (terrain.locate((ends + side * jitter).reshape(-1, d)).reshape(-1, n) for side in (0, 1, -1))
    plain = np.where(plain >= 0, plain, np.arange(n))
    # Noise does not carry a cell further from the others.
    targets = np.vstack(
        [
            np.where((moved >= 0) & (terrain.beyond[moved] <= terrain.beyond[plain] + 0.5), moved, plain)
            for moved in (ahead, behind)
        ]
    ).T
    shares = np.full(targets.size, 1 / targets.shape[1])
    return csr_array((shares, targets.ravel(), np.arange(n + 1) * targets.shape[1]), shape=(n, n))


class Walk:
    """`labels` numbers the sets that may be asked about, and is −1 for other boxes."""

    def __init__(self, terrain: Terrain, labels: np.ndarray, rng: np.random.Generator) -> None:
        self.steps, self.labels = _steps(terrain, rng), labels
        indices = terrain.grid.indices(terrain.boxes)
        indices[~terrain.cored] = indices[terrain.cored][nearest(indices[terrain.cored], indices[~terrain.cored])]
        side = 2
        while len(np.unique(blocks := indices // side @ terrain.grid.strides)) > MOST_BLOCKS:
            side += 1
        _, firsts, self.block = np.unique(
            blocks * (labels.max() + 2) + labels + 1, return_index=True, return_inverse=True
        )
        weights = terrain.cored + 0.05
        members = csr_array((np.ones(len(labels)), self.block, np.arange(len(labels) + 1)))
        shares = members.T.multiply(weights / np.bincount(self.block, weights)[self.block])
        self.block_steps, self.block_labels = csr_array(shares @ self.steps @ members), labels[firsts]

    def _first_met(self, sets: list[int]) -> np.ndarray:
        own = (self.block_labels[:, None] == sets).astype(float)
        # A walk that a hollow holds for ever must not make the matrix singular.
        moving = diags_array(~own.any(axis=1) * (1 - 1e-9)) @ self.block_steps
        return np.maximum(splu(csc_array(eye_array(len(own)) - moving), permc_spec="NATURAL").solve(own), 0)

    def first_met(self, sets: list[int]) -> np.ndarray:
        """From each box, the chance of coming to each of these sets before the others."""
        chances, own = self._first_met(sets)[self.block], self.labels[:, None] == sets
        for _ in range(POLISHING):
            chances = np.where(own.any(axis=1, keepdims=True), own, self.steps @ chances)
        return chances

    def prospects(self, sets: list[int], steps: int) -> tuple[np.ndarray, np.ndarray]:
        """The same, more roughly; and what is to be expected of it after so many steps that no set stops."""
        now = later = self._first_met(sets)
        for _ in range(steps):
            later = self.block_steps @ later
        return now[self.block], later[self.block]
