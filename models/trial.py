"""A trial of the networks on known galaxies, through the very PSF that they are about to work with.

A sparse array's PSF has detail that the training PSFs lack, and it leaks into the shapes. The trial measures that
leak, so that it can be taken out, and what is left, so that it can be counted in the errors.
"""

from typing import NamedTuple

import torch
from torch import Tensor, fft

from radshear.models import moments, stamps
from radshear.models.chain import Chain

RADII = (2.5, 6.0, 14.0)
"""Half-light radii, in facet pixels."""
ELLIPTICITIES = ((0.35, 0.0), (-0.35, 0.0), (0.0, 0.35), (0.0, -0.35))
TRUSTED = 0.3
"""The share of the leak that is counted as an error, since it varies with the profile and the noise."""
SLIGHT = 0.01
"""Much smaller leaks are left in. They belong to these noiseless galaxies, and taking them out would bias the rest."""
WORST = 0.15
"""An error in the trial beyond which the PSF is unfamiliar."""


class Trial(NamedTuple):
    """One entry for each radius."""

    sizes: Tensor
    """As `Chain.measure` gives them."""
    leak: Tensor
    """(radius, 2): the mean error of e, as far as it is subtracted."""
    error: Tensor
    """What remains of a component's error once that is subtracted."""
    familiar: bool

    def correct(self, e: Tensor, e_err: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
        """Ellipticities without the leak, and errors that include the trial's."""
        steps = ((size[:, None] - self.sizes[:-1]) / self.sizes.diff().clamp(min=1e-3)).clamp(0, 1)
        values = torch.cat([self.leak, self.error[:, None]], dim=1)
        values = values[0] + steps @ values.diff(dim=0)
        return e - values[:, :2], torch.hypot(e_err, values[:, 2])


def run_trial(chain: Chain, psf: Tensor, beams: stamps.Beams) -> Trial:
    """`psf` is (2m, 2m)."""
    padded, device = len(psf), psf.device
    true = torch.tensor(ELLIPTICITIES, device=device).repeat(len(RADII), 1)
    radius = torch.tensor(RADII, device=device).repeat_interleave(len(ELLIPTICITIES))
    position = torch.full_like(true, (padded // 2 - 1) / 2)
    discs = (1 + stamps.stretched_frequency(radius, true, padded) / 1.678**2) ** -1.5
    spectra = discs * stamps.shift(position, padded) * stamps.band(padded, device) * fft.rfft2(fft.ifftshift(psf))
    # They have no noise, and are bright enough to be dimmed to the brightest that the networks take.
    dirty = fft.irfft2(spectra)[:, : padded // 2, : padded // 2] * 1e5 * beams.seen_noise.mean().sqrt()
    seen = stamps.whiten(dirty, beams, position)
    e, _, size = chain.measure(seen, *chain.reconstruct(seen))
    errors = (e - true).unflatten(0, (len(RADII), -1))
    leak = errors.mean(1)
    leak = leak / (1 + SLIGHT**2 / leak.square().sum(1, keepdim=True))
    left = (errors - leak[:, None]).square().mean((1, 2)) + (TRUSTED * leak).square().mean(1)
    traits = moments.psf_traits(seen.response)
    in_range = ((traits >= chain.psf_range[0]) & (traits <= chain.psf_range[1])).all()
    sizes = size.unflatten(0, (len(RADII), -1)).mean(1)
    return Trial(sizes, leak, left.sqrt(), bool(in_range and errors.square().mean().sqrt() < WORST))
