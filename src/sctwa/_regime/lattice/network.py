"""The network that weighs the evidence about a lattice field."""

import torch
from torch import Tensor, nn

from sctwa._regime.lattice.evidence import N_FEATURES, SIDE
from sctwa._regime.network import convolution

FIELD_REGIMES = ("cycle", "point", "transient", "undetermined", "cycle+point", "point+point")


def _tower(inputs: int) -> nn.Sequential:
    return nn.Sequential(
        convolution(inputs, 16),
        convolution(16, 32, stride=2, size=4),
        convolution(32, 48, stride=2, size=4),
        convolution(48, 48),
        nn.Flatten(),
        nn.Linear(48 * 16, 96),
    )


class FieldNetwork(nn.Module):
    temperature: Tensor
    axis: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.whole, self.close = _tower(3), _tower(5)
        self.features = nn.Sequential(nn.Linear(N_FEATURES, 128), nn.SiLU(), nn.Linear(128, 96))
        self.head = nn.Sequential(
            nn.SiLU(),
            nn.Linear(288, 128),
            nn.SiLU(),
            nn.Linear(128, 128),
            nn.SiLU(),
            nn.Linear(128, len(FIELD_REGIMES)),
        )
        self.register_buffer("temperature", torch.ones(()))
        self.register_buffer("axis", torch.linspace(-1, 1, SIDE), persistent=False)

    def forward(self, whole: Tensor, close: Tensor, features: Tensor) -> Tensor:
        x, y = self.axis[None, None, :, None], self.axis[None, :, None, None]
        u, v, radius = close[..., :1], close[..., 1:2], torch.sqrt(x * x + y * y)
        close = torch.cat([close, (x * u + y * v) / radius, (x * v - y * u) / radius], dim=-1)
        parts = [self.whole(whole.permute(0, 3, 1, 2)), self.close(close.permute(0, 3, 1, 2)), self.features(features)]
        return self.head(torch.cat(parts, dim=1)) / self.temperature
