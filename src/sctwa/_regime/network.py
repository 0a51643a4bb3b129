"""The network that reads a picture of cells."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sctwa._regime.labels import REGIMES
from sctwa._regime.raster import DENSITY, N_ARROWS, N_CHANNELS, SIDE
from sctwa._regime.view import N_CONTEXT

N_SYMMETRIES = 8
_X, _Y = slice(0, 2 * N_ARROWS, 2), slice(1, 2 * N_ARROWS, 2)


def turn_grid(grids: Tensor, symmetry: int, *, inverse: bool = False) -> Tensor:
    """Apply one of the square's eight symmetries to [batch, y, x, channel] grids of scalars."""
    flips = [axis for axis, bit in ((2, 1), (1, 2)) if symmetry & bit]
    if inverse:
        return (grids.transpose(1, 2) if symmetry & 4 else grids).flip(flips)
    return grids.flip(flips).transpose(1, 2) if symmetry & 4 else grids.flip(flips)


def turn_pictures(pictures: Tensor, symmetry: int, arrows: int = N_ARROWS) -> Tensor:
    """As `turn_grid`, and the arrows, which are the leading pairs of channels, turn with the grid."""
    xs, ys = slice(0, 2 * arrows, 2), slice(1, 2 * arrows, 2)
    turned = turn_grid(pictures, symmetry).contiguous()
    x, y = turned[..., xs] * (-1 if symmetry & 1 else 1), turned[..., ys] * (-1 if symmetry & 2 else 1)
    turned[..., xs], turned[..., ys] = (y, x) if symmetry & 4 else (x, y)
    return turned


def convolution(inputs: int, outputs: int, *, stride: int = 1, size: int = 3) -> nn.Sequential:
    padding = (size - 1) // 2
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)
    )


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(convolution(width, width), convolution(width, width)[:2])

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(x + self.branch(x))


class CellNetwork(nn.Module):
    """A small U-Net. It gives logits of the regimes for the population, and for each pixel's cells."""

    temperature: Tensor
    axis: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(convolution(N_CHANNELS + 7, 32, stride=2, size=4), convolution(32, 32))
        self.context = nn.Linear(N_CONTEXT, 32)
        self.middle = nn.Sequential(convolution(32, 64, stride=2), Residual(64))
        self.coarse = nn.Sequential(convolution(64, 96, stride=2), Residual(96))
        self.summary = nn.Sequential(nn.Linear(96 * 16, 192), nn.ReLU(), nn.Linear(192, 192), nn.ReLU())
        self.verdict = nn.Linear(192, len(REGIMES))
        self.broadcast = nn.Linear(192, 96)
        self.up_coarse = convolution(96, 64)
        self.up_middle = convolution(64, 32)
        self.regime_map = nn.Sequential(convolution(32, 32, size=1), nn.Conv2d(32, len(REGIMES), 1))
        self.register_buffer("temperature", torch.ones(()))
        self.register_buffer("axis", (torch.arange(SIDE) + 0.5) * 2 / SIDE - 1, persistent=False)

    def _with_polar_parts(self, pictures: Tensor) -> Tensor:
        """Add the arrows' parts along and round the radius, which a convolution is slow to learn."""
        x, y = self.axis[None, None, :, None], self.axis[None, :, None, None]
        u, v = pictures[..., _X], pictures[..., _Y]
        spread = (x * x + y * y) * pictures[..., DENSITY, None]
        return torch.cat([pictures, x * u + y * v, x * v - y * u, spread], dim=-1)

    def forward(self, pictures: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """Pictures [batch, y, x, channel] to logits [batch, regime] and [batch, y, x, regime]."""
        fine = self.fine(self._with_polar_parts(pictures).permute(0, 3, 1, 2))
        middle = self.middle(fine + self.context(context)[..., None, None])
        coarse = self.coarse(middle)
        summary = self.summary(coarse.permute(0, 2, 3, 1).flatten(1))
        up = self.up_coarse(coarse + self.broadcast(summary)[..., None, None])
        up = self.up_middle(middle + functional.interpolate(up, scale_factor=2))
        regime_map = self.regime_map(fine + functional.interpolate(up, scale_factor=2))
        return self.verdict(summary) / self.temperature, regime_map.permute(0, 2, 3, 1)
