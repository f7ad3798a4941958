"""The last step: from a posterior under the training prior to a sharper estimate with little bias."""

import torch
from torch import Tensor, nn

from radshear.models import evidence, moments
from radshear.models.evidence import Evidence
from radshear.models.layers import REGULAR, Fields, GatedBlock, PlainLayers

UNKNOWN = 0.42
"""The first estimate stands where its error is larger, so a galaxy of which nothing is known cannot look measured."""

FAINT, FAINT_EXCESS = 8.0, 0.2
"""Below this signal-to-noise ratio, errors in a run are larger than in training by up to this share.
It was set on simulated runs."""


def _doubts(found: Evidence, first_error: Tensor) -> Tensor:
    """What the error is judged by: the two estimates' own, the match's last step, the radius, and the residual."""
    noisiness = torch.tanh(5 * found.error[:, None]) ** torch.arange(1, 4, device=first_error.device)
    step = (found.shifts[:, 2].norm(dim=1) / found.error).square()
    others = [torch.tanh(3 * first_error) ** 4, torch.log(first_error / found.error), torch.log1p(step)]
    others += [0.5 * found.log_radius, 0.2 * found.log_radius**2]
    return torch.cat([noisiness, torch.stack(others, dim=1), 0.2 * found.strengths], dim=1)


class Refiner(nn.Module):
    """Weighs a matched profile's shape, the shifts that its residual suggests, and the shape network's estimate."""

    def __init__(self, hidden: Fields, fields: int, blocks: int, layers: PlainLayers) -> None:
        super().__init__()
        own = [REGULAR] * fields
        self.layers = nn.Sequential(
            layers.linear([*hidden, *moments.PSF_FIELDS, *evidence.FIELDS], own),
            *(GatedBlock(own, layers) for _ in range(blocks)),
            layers.linear(own, [2, *[0] * (1 + evidence.SHIFTS)]),
        )
        # The error is kept apart. Given all the features it would grow with |e|, and a cut on it would bias the shapes.
        self.spread = nn.Linear(8 + evidence.STRENGTHS, 1)
        # It starts as the profile without its prior.
        for parameter in (*self.layers[-1].parameters(), *self.spread.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, hidden: Tensor, psf: Tensor, e: Tensor, error: Tensor, *parts: Tensor) -> tuple[Tensor, Tensor]:
        """`hidden` is the shape network's last layer, `e` and `error` its estimate, and `psf` the PSF's moments.

        `parts` are those of an `Evidence`.
        """
        found = Evidence(*parts)
        inputs = torch.cat([0.2 * nn.functional.rms_norm(hidden, hidden.shape[-1:]), 0.5 * psf, found.features], dim=1)
        free, stretch, gains = (0.1 * self.layers(inputs)).split([2, 1, evidence.SHIFTS], dim=1)
        shift = found.shifts[:, 0] + (gains[..., None] * found.shifts).sum(1)
        refined = found.e + shift + found.error[:, None] * (free + stretch * found.e)
        share = torch.sigmoid(16 * torch.log(UNKNOWN / error))
        spread = self.spread(_doubts(found, error))
        log_error = torch.lerp(error.log(), found.error.log() + spread[:, 0], share)
        if not self.training:
            log_error = log_error + torch.log1p(FAINT_EXCESS / (1 + (found.snr / FAINT) ** 4))
        return torch.lerp(e, refined, share[:, None]), log_error.exp()
