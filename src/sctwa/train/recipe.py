"""What a training run is made of."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from torch import Tensor, nn


@dataclass(frozen=True)
class Recipe:
    """Each round makes `examples` and passes over them `passes` times."""

    network: Callable[[], nn.Module]
    make_examples: Callable[[tuple[int, ...], int], tuple[np.ndarray, ...]]
    # Given the network, a batch, and which of the square's symmetries to apply to it.
    loss: Callable[[nn.Module, list[Tensor], int], Tensor]
    rounds: int
    examples: int
    passes: int
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.05
    anneal: bool = True
    fresh_examples: bool = True
    start: Path | None = None  # weights to go on from
    # Verdict logits and their targets for a batch. If given, the temperature is fitted on unseen examples.
    verdicts: Callable[[nn.Module, list[Tensor]], tuple[Tensor, Tensor]] | None = None
