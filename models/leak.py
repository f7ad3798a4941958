"""What noise makes a refined shape take from the PSF's.

A squared error on single stamps cannot find a lean of a thousandth. So this small network is fitted apart, to stamps
in which the shapes and most of the noise cancel. It gives nothing for a PSF that a right angle leaves as it is.
"""

import torch
from torch import Tensor, nn

from radshear.models import moments
from radshear.models.evidence import Evidence

TRAITS, LEANS = 21, 14
HIDDEN = 32


def terms(psf: Tensor, found: Evidence) -> tuple[Tensor, Tensor]:
    """Traits that no right angle or mirror changes, (galaxy, TRAITS), and leans that turn as e, (galaxy, LEANS, 2).

    The first lean is the PSF's mean quadrupole. `psf` is from `moments.psf_moments`.
    A stamp is square, so e1 and e2 leak differently: hence the conjugates.
    """
    levels, second, fourth = (
        part.unflatten(1, (-1, 2)).mean(2)
        for part in (psf[:, : moments.SCALES], moments.quadrupoles(psf), moments.hexadecapoles(psf))
    )
    # A sparse array's fourth harmonics are huge, and too rare in training to be extrapolated to.
    second, fourth = torch.view_as_complex(second), torch.view_as_complex(fourth)
    fourth = fourth / (1 + fourth.abs() ** 2).sqrt()
    mean = second.mean(1, keepdim=True)
    leans = torch.cat([mean, 2 * (second - mean), fourth * mean.conj()], dim=1)
    traits = [
        torch.stack([found.log_radius - 1, 2 * torch.tanh(7 * found.error) - 1, found.snr.log() - 3], dim=1),
        2 * levels - 1.2 * torch.arange(levels.shape[1], device=psf.device),
        torch.cat([2 * leans * mean.conj(), mean**2, fourth], dim=1).real,
    ]
    return torch.cat(traits, dim=1), torch.view_as_real(torch.cat([leans, mean.conj(), (second - mean).conj()], dim=1))


class Leak(nn.Module):
    """Weighs the leans by the traits. It starts at zero."""

    def __init__(self) -> None:
        super().__init__()
        self.gains = nn.Sequential(
            nn.Linear(TRAITS, HIDDEN), nn.SiLU(), nn.Linear(HIDDEN, HIDDEN), nn.SiLU(), nn.Linear(HIDDEN, LEANS)
        )
        for parameter in self.gains[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, traits: Tensor, leans: Tensor) -> Tensor:
        """The leak into (e1, e2), from the `terms`."""
        return 0.01 * (self.gains(torch.asinh(traits))[..., None] * leans).sum(-2)
