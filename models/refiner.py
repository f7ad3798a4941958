"""The last step: from a posterior under the training prior to a sharper estimate whose mean is the truth."""

import torch
from torch import Tensor, nn

from radshear.models import evidence, moments
from radshear.models.evidence import Evidence
from radshear.models.layers import REGULAR, Fields, GatedBlock, PlainLayers

UNKNOWN = 0.42
"""The first estimate stands where its error is larger, so a galaxy of which nothing is known cannot look measured."""


class Refiner(nn.Module):
    """Weighs a matched profile's shape, the shifts that its residual suggests, and the shape network's estimate."""

    def __init__(self, hidden: Fields, fields: int, blocks: int, layers: PlainLayers) -> None:
        super().__init__()
        own = [REGULAR] * fields
        self.layers = nn.Sequential(
            layers.linear([*hidden, *moments.PSF_FIELDS, *evidence.FIELDS], own),
            *(GatedBlock(own, layers) for _ in range(blocks)),
            layers.linear(own, [2, *[0] * (2 + evidence.SHIFTS)]),
        )
        for parameter in self.layers[-1].parameters():  # so that it starts as the profile without its prior
            nn.init.zeros_(parameter)

    def forward(self, hidden: Tensor, psf: Tensor, e: Tensor, error: Tensor, *parts: Tensor) -> tuple[Tensor, Tensor]:
        """`hidden` is the shape network's last layer, `e` and `error` its estimate, and `psf` the PSF's moments.

        `parts` are those of an `Evidence`.
        """
        found = Evidence(*parts)
        inputs = torch.cat([0.2 * nn.functional.rms_norm(hidden, hidden.shape[-1:]), 0.5 * psf, found.features], dim=1)
        free, stretch, spread, gains = (0.1 * self.layers(inputs)).split([2, 1, 1, evidence.SHIFTS], dim=1)
        shift = found.shifts[:, 0] + (gains[..., None] * found.shifts).sum(1)
        refined = found.e + shift + found.error[:, None] * (free + stretch * found.e)
        share = torch.sigmoid(16 * torch.log(UNKNOWN / error))
        log_error = torch.lerp(error.log(), found.error.log() + 2 * spread[:, 0], share)
        return torch.lerp(e, refined, share[:, None]), log_error.exp()
