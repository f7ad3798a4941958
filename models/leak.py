"""What noise makes a refined shape take from the PSF's.

A squared error on single stamps cannot find a lean of a thousandth. So these few terms are fitted apart, to stamps
in which the shapes and most of the noise cancel. They vanish for a round PSF.
"""

import torch
from torch import Tensor, nn

from radshear.models import moments
from radshear.models.evidence import Evidence

LOG_RADII = (0.0, 1.0, 2.0)
"""The middles of three overlapping ranges of a matched profile's size."""
POWERS = 4
"""Of the shape's noisiness, from the zeroth."""


def terms(psf: Tensor, found: Evidence) -> Tensor:
    """The PSF's fine and coarse quadrupoles, times smooth functions of the galaxy's size and error: (galaxy, 2, term).

    `psf` is from `moments.psf_moments`.
    """
    fine, coarse = moments.quadrupoles(psf)[:, :6].unflatten(1, (2, 3)).mean(2).unbind(1)
    sizes = torch.softmax(-((found.log_radius[:, None] - psf.new_tensor(LOG_RADII)) ** 2), dim=1)
    noisiness = torch.tanh(7 * found.error[:, None]) ** torch.arange(POWERS, device=psf.device)
    return torch.einsum("gcq,gs,gn->gcqsn", torch.stack([fine + coarse, fine - coarse], 2), sizes, noisiness).flatten(2)


class Leak(nn.Module):
    """The weights of the `terms`, which start at zero."""

    def __init__(self) -> None:
        super().__init__()
        self.sum = nn.Linear(2 * len(LOG_RADII) * POWERS, 1, bias=False)
        nn.init.zeros_(self.sum.weight)

    def forward(self, terms: Tensor) -> Tensor:
        """The leak into (e1, e2)."""
        return 0.01 * self.sum(terms)[..., 0]
