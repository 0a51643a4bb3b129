"""Ground truth by simulation: many walkers, moved by Heun's method for stochastic equations."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter
from tqdm.auto import tqdm

from sctwa._core.orbits import Dynamics
from sctwa._landscape.sheet import Sheet, spacing

KEPT = 20_000  # states
MOST_LOST = 0.002  # of the walkers


class UnresolvedError(ValueError):
    """A method of ground truth has found no density."""


@dataclass(frozen=True)
class Langevin:
    """Walkers settle for `warm_up` steps. Their states are then used after every `stride` steps, `rounds` times."""

    dynamics: Dynamics
    diffusion: np.ndarray
    starts: np.ndarray
    step: float
    warm_up: int
    stride: int
    rounds: int

    @property
    def steps(self) -> int:
        return self.warm_up + self.stride * self.rounds

    def walk(self, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """States and the field there. A variable is reflected at zero if the field is undefined below it."""
        variances, axes = np.linalg.eigh(self.diffusion)
        root, floor = (axes * np.sqrt(2 * self.step * np.maximum(variances, 0))).T, self.dynamics.floor == 0
        states = self.starts.copy()

        def reflected(moved: np.ndarray) -> np.ndarray:
            return np.abs(moved, out=moved, where=floor) if floor.any() else moved

        with np.errstate(all="ignore"):
            for done in tqdm(range(self.steps), desc="Simulating", delay=3, leave=False):
                drifts = self.dynamics.field(states)
                if done >= self.warm_up and (done - self.warm_up) % self.stride == 0:
                    kept = np.isfinite(drifts @ np.ones(len(root)))
                    if 1 - kept.mean() > MOST_LOST:
                        raise UnresolvedError("Noise drives orbits away to infinity, or to where the equations fail.")
                    yield (states, drifts) if kept.all() else (states[kept], drifts[kept])
                kicked = states + rng.standard_normal(states.shape) @ root
                drifts += self.dynamics.field(reflected(kicked + self.step * drifts))
                states = reflected(kicked + self.step / 2 * drifts)

    def histogram(
        self, plane: np.ndarray, x: np.ndarray, y: np.ndarray, rng: np.random.Generator
    ) -> tuple[Sheet, np.ndarray]:
        """Also some of the states."""
        some = []
        step, shape = spacing(x, y), np.array([len(x), len(y)])
        sums, total = np.zeros((3, shape.prod())), 0
        for states, drifts in self.walk(rng):
            some.append(rng.choice(states, KEPT // self.rounds + 1))
            cells = np.floor((states @ plane - [x[0], y[0]]) / step + 0.5)
            inside = (cells[:, 0] >= 0) & (cells[:, 0] < shape[0]) & (cells[:, 1] >= 0) & (cells[:, 1] < shape[1])
            cells, total = (cells @ [shape[1], 1])[inside].astype(int), total + len(states)
            for row, values in zip(sums, (1.0, *(drifts @ plane)[inside].T), strict=True):
                np.add.at(row, cells, values)
        density, *carried = sums.reshape(3, *shape) / (total * step.prod())
        slopes = np.stack([gaussian_filter(density, 1, order) for order in ((1, 0), (0, 1))], axis=-1) / step
        flux = (
            np.stack([gaussian_filter(own, 1) for own in carried], axis=-1) - slopes @ plane.T @ self.diffusion @ plane
        )
        return Sheet(x, y, density, flux), np.vstack(some)
