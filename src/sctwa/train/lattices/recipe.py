"""How the network for lattice fields is trained."""

from torch import Tensor, nn
from torch.nn import functional

from sctwa._regime.lattice.network import FieldNetwork
from sctwa._regime.network import turn_pictures
from sctwa.train.lattices.examples import make_examples
from sctwa.train.recipe import Recipe


def _verdicts(network: nn.Module, batch: list[Tensor], symmetry: int = 0) -> tuple[Tensor, Tensor]:
    whole, close, features, regime = batch
    return network(turn_pictures(whole, symmetry, 1), turn_pictures(close, symmetry, 1), features), regime


def _loss(network: nn.Module, batch: list[Tensor], symmetry: int) -> Tensor:
    return functional.cross_entropy(*_verdicts(network, batch, symmetry))


FIELDS = Recipe(
    FieldNetwork,
    make_examples,
    _loss,
    rounds=24,
    examples=40_000,
    passes=4,
    batch_size=256,
    learning_rate=4e-3,
    verdicts=_verdicts,
)
