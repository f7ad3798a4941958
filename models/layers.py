"""Layers that commute with the sixteen rotations and mirrors of an octagon.

They come from a factory: escnn's for training, and plain torch ones that hold the exported weights for inference.
"""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

REGULAR = -1
"""A field of sixteen channels that the group permutes. Any other field is named by its angular order."""
Fields = Sequence[int]


def channels(fields: Fields) -> int:
    """How many numbers the fields hold."""
    return sum({REGULAR: 16, 0: 1}.get(field, 2) for field in fields)


class PlainLayers:
    """Ordinary layers, which are equivariant once they hold exported weights."""

    def convolution(self, inputs: Fields, outputs: Fields, kernel: int, padding: int) -> nn.Module:
        return nn.Conv2d(channels(inputs), channels(outputs), kernel, padding=padding)

    def linear(self, inputs: Fields, outputs: Fields) -> nn.Module:
        return nn.Linear(channels(inputs), channels(outputs))


class GatedBlock(nn.Module):
    """A residual block that multiplies features, as a ratio of moments needs."""

    def __init__(self, fields: Fields, layers: PlainLayers) -> None:
        super().__init__()
        self.expand = layers.linear(fields, [*fields, *fields])
        self.project = layers.linear(fields, fields)

    def forward(self, features: Tensor) -> Tensor:
        gate, value = self.expand(functional.rms_norm(features, features.shape[-1:])).chunk(2, dim=1)
        return features + 0.3 * self.project(functional.silu(gate) * value)


def encoder(maps: Sequence[Fields], latent: Fields, size: int, layers: PlainLayers) -> nn.Sequential:
    """Halves images of `size` pixels on the way to each of `maps` after the first, and ends in one vector."""
    steps: list[nn.Module] = []
    for inputs, outputs in pairwise(maps):
        steps += [nn.AvgPool2d(2), layers.convolution(inputs, outputs, 5, 2), nn.SiLU()]
    return nn.Sequential(*steps, layers.convolution(maps[-1], latent, size >> len(maps) - 1, 0), nn.Flatten())
