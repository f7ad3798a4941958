"""The equivariant shape network and its PSF encoder (the paper's section 4.3).

Every layer commutes with the sixteen rotations and mirrors of an octagon, the dense head included.
The layers come from a factory: escnn's for training, and plain torch ones that hold the exported
weights for inference.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from radshear.models import moments
from radshear.models.architecture import Architecture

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


class ShapeNetwork(nn.Module):
    """The posterior mean of e, and its standard deviation, under the training prior."""

    templates: Tensor

    def __init__(self, architecture: Architecture, layers: PlainLayers | None = None) -> None:
        super().__init__()
        layers = layers or PlainLayers()
        size = architecture.stamp_size
        self.register_buffer("templates", moments.galaxy_templates(size), persistent=False)
        hidden, latent = [REGULAR] * architecture.head_fields, [REGULAR] * 4

        maps = [[0, 0], *([REGULAR] * count for count in architecture.shape_fields)]
        trunk: list[nn.Module] = []
        for inputs, outputs in pairwise(maps):
            trunk += [nn.AvgPool2d(2), layers.convolution(inputs, outputs, 5, 2), nn.SiLU()]
        self.trunk = nn.Sequential(*trunk, layers.convolution(maps[-1], latent, size // 8, 0), nn.Flatten())

        psf_fields = [order for order in moments.PSF_ORDERS for _ in range(moments.SCALES)]
        self.psf_encoder = nn.Sequential(layers.linear(psf_fields, latent), nn.SiLU(), layers.linear(latent, latent))
        galaxy_fields = [order for order in moments.GALAXY_ORDERS for _ in range(moments.SCALES)]
        self.head = nn.Sequential(
            layers.linear([0, 2, 0, 2, 0, *galaxy_fields, *galaxy_fields, *latent, *latent], hidden),
            *(GatedBlock(hidden, layers) for _ in range(architecture.head_blocks)),
            layers.linear(hidden, [2, 0, 0]),
        )

    def forward(self, images: Tensor, adaptive: Tensor, psf: Tensor) -> tuple[Tensor, Tensor]:
        """(e1, e2) as (galaxy, 2), and their standard deviation as (galaxy,).

        The arguments come from `with_round_psf`, `adaptive_moments` and `psf_moments` in `moments`.
        """
        projections = images.flatten(2) @ self.templates.T
        amplitude = (projections[:, 0, : moments.SCALES].square().mean(1, keepdim=True) + 4).sqrt()
        # escnn's y axis runs against the rows.
        scaled = torch.asinh(images * 15 / amplitude[..., None, None]).flip(-2)
        features = [
            amplitude.log() - 2.5,
            4 * adaptive,
            (2 * projections / amplitude[..., None]).flatten(1),
            0.3 * self.trunk(scaled),
            0.3 * self.psf_encoder(psf),
        ]
        output = 0.3 * self.head(torch.cat(features, dim=1))
        e = (1 + output[:, 3:]) * adaptive[:, :2] + 0.2 * output[:, :2]
        return e, torch.exp(output[:, 2] + 1) / amplitude[:, 0]
