"""The attention network of Moriel, Ricci and Nitzan (ICLR 2024), kept as a baseline."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm

SIDE = 64
PASSES = 10


class SelfAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key = nn.Conv2d(width, width // 8, 1), nn.Conv2d(width, width // 8, 1)
        self.value = nn.Conv2d(width, width, 1)
        self.gain = nn.Parameter(torch.zeros(1))

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = (part(x).flatten(2).mT for part in (self.query, self.key, self.value))
        return x + self.gain * ((query @ key.mT).softmax(-1) @ value).mT.reshape(x.shape)


class PaperNetwork(nn.Module):
    """Fields [batch, y, x, 2] to two independent logits: a cycle, a point."""

    def __init__(self, attention: bool = True, angles: bool = True) -> None:
        super().__init__()
        self.settings = {"attention": attention, "angles": angles}
        layers: list[nn.Module] = []
        for inputs, outputs in ((1 if angles else 2, 64), (64, 128), (128, 256), (256, 512)):
            layers += [spectral_norm(nn.Conv2d(inputs, outputs, 3, 2, 1)), nn.LeakyReLU(0.1)]
            if attention and outputs >= 256:
                layers.append(SelfAttention(outputs))
        self.features = nn.Sequential(*layers, nn.Flatten(), nn.Linear(512 * 16, 64), nn.ReLU())
        self.head = nn.Sequential(nn.Linear(64, 10), nn.Linear(10, 2))

    def forward(self, fields: Tensor) -> Tensor:
        x = fields.permute(0, 3, 1, 2)
        if x.shape[2:] != (SIDE, SIDE):
            x = functional.interpolate(x, (SIDE, SIDE), mode="bilinear", align_corners=True)
        if self.settings["angles"]:
            x = torch.atan2(x[:, 1:], x[:, :1])
        # The method keeps its dropout on when it predicts, and averages `PASSES` runs.
        return self.head(functional.dropout(self.features(x), 0.9, training=True))
