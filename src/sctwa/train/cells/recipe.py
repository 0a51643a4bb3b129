"""How the network for cells is trained."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sctwa._regime.network import N_SYMMETRIES, CellNetwork, turn_grid, turn_pictures
from sctwa.train.cells.examples import make_examples
from sctwa.train.recipe import Recipe


def _loss(network: nn.Module, batch: list[Tensor], symmetry: int) -> Tensor:
    pictures, context, regime, shares = batch
    verdict, regime_map = network(turn_pictures(pictures, symmetry), context)
    per_cell = -(turn_grid(shares, symmetry) * regime_map.log_softmax(-1)).sum() / len(pictures)
    return functional.cross_entropy(verdict, regime) + per_cell


def _verdicts(network: nn.Module, batch: list[Tensor]) -> tuple[Tensor, Tensor]:
    pictures, context, regime, _ = batch
    logits = [network(turn_pictures(pictures, symmetry), context)[0] for symmetry in range(N_SYMMETRIES)]
    return torch.stack(logits).mean(0), regime


CELLS = Recipe(
    CellNetwork,
    make_examples,
    _loss,
    rounds=30,
    examples=32_000,
    passes=5,
    batch_size=256,
    learning_rate=4e-3,
    verdicts=_verdicts,
)
