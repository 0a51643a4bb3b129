"""The training of Moriel, Ricci and Nitzan (ICLR 2024), with its three ablations."""

from functools import partial

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from sctwa._regime.lattice.paper import SIDE, PaperNetwork
from sctwa.train.recipe import Recipe
from sctwa.train.warps import Spline


def _warped_axis(rng: np.random.Generator) -> np.ndarray:
    """Lattice coordinates under a random spline that keeps the fixed point in the frame."""
    while True:
        axis = Spline.random(rng, bound=4, strength=0.5)(np.linspace(-1, 1, SIDE))
        if axis[0] < 0 < axis[-1]:
            return axis


def _oscillators(seed: tuple[int, ...], count: int, *, warps: bool) -> tuple[np.ndarray, ...]:
    """The simple oscillator. As published, a warp moves the arrows without turning them."""
    rng = np.random.default_rng(seed)
    x, y = (np.array([_warped_axis(rng) if warps else np.linspace(-1, 1, SIDE) for _ in range(count)]) for _ in "xy")
    a, omega = rng.uniform(-0.5, 0.5, count), rng.uniform(-1, 1, count)
    z = x[:, None, :] + 1j * y[:, :, None]
    v = z * ((a + 1j * omega)[:, None, None] - np.abs(z) ** 2)
    return np.stack([v.real, v.imag], axis=-1, dtype=np.float32), np.column_stack([a > 0, a <= 0])


def _loss(network: nn.Module, batch: list[Tensor], symmetry: int) -> Tensor:
    return functional.binary_cross_entropy_with_logits(network(batch[0]), batch[1])


def paper_recipe(*, attention: bool = True, angles: bool = True, warps: bool = True) -> Recipe:
    return Recipe(
        partial(PaperNetwork, attention, angles),
        partial(_oscillators, warps=warps),
        _loss,
        rounds=20,
        examples=10_000,
        passes=1,
        batch_size=64,
        learning_rate=1e-4,
        weight_decay=0,
        anneal=False,
        fresh_examples=False,
    )
