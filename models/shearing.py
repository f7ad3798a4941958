"""Stamps as they would be if the whole sky were sheared a little, at the same uv coverage and noise spectrum.

Expanding a stamp in profiles seen through the PSF, and shearing those profiles, is a linear operator L. It is right for
the sky and wrong for the noise, whose covariance C it changes by g(LC + CLᵀ). A probe z drawn from C puts that right,
since a·z - (g/a)·Lz has the covariance a²C - g(LC + CLᵀ) + O(g). Adding and subtracting the probe cancels its
first-order effect, and what does not change sign with g averages away, because each galaxy's sign is random.
"""

import math
from functools import cache

import torch
from torch import Tensor, fft

from radshear.models import stamps
from radshear.models.stamps import Beams, Stamps

STEP = 0.002
"""Of each component of the shear."""
PROBE = 0.1
"""The probe's a, which about balances its two parts."""
ORDERS = (0, 1, 2, 3, 4, 6, 8, 10)
RATIO = 1.8
"""Between the widths of neighbouring profiles."""
RIDGE = 2e-5


@cache
def _profiles(size: int, device: torch.device) -> Tensor:
    """Spectra of z^m exp(-|z|²/2s²) on the wide grid, and their derivatives by g1 and g2: (3, profile, 2n, n + 1)."""
    kx, ky = stamps.frequencies(2 * size, device)
    k = 2 * math.pi * torch.complex(*torch.broadcast_tensors(kx, ky))
    parts = []
    for order in ORDERS:
        count = int(math.log(size / 1.5 / (1 + order) ** 0.5) / math.log(RATIO)) + 1
        width = (0.3 * (1 + order) ** 0.25 * RATIO ** torch.arange(count, device=device))[:, None, None]
        z = k * width
        envelope = torch.exp(-(z.abs() ** 2) / 2)
        # A shear g takes k to k + g·conj(k).
        changes = [order * z ** max(order - 1, 0) * g * z.conj() - z**order * (g * z.conj() ** 2).real for g in (1, 1j)]
        values = torch.stack([z**order, *changes]) * envelope
        parts += [(-1j) ** order * part for part in (values.real, values.imag)[: 1 + bool(order)]]
    return torch.cat(parts, dim=1) * stamps.shift(kx.new_full((1, 2), (size - 1) / 2), 2 * size)


class Shearer:
    """Shears the stamps that share a PSF."""

    def __init__(self, beams: Beams, confusion: Tensor) -> None:
        """`confusion` is, on the wide grid, the share of the noise that is sky times the log slope of its power."""
        size, device = beams.seen_psf.shape[-2], beams.psf.device
        self.beams, self.confusion = beams, confusion
        self.blank = stamps.whiten(torch.zeros(1, size, size, device=device), beams, torch.zeros(1, 2, device=device))
        seen = torch.stack([self.show(part[:, None]).flatten(1) for part in _profiles(size, device)])
        seen = seen / seen[0].norm(dim=1, keepdim=True)
        basis, self.changes = seen[0].double(), seen[1:]
        self.expand = torch.linalg.solve(basis @ basis.T + RIDGE * torch.eye(len(basis), device=device), basis).float()

    def show(self, sky: Tensor) -> Tensor:
        """The whitened stamps of skies that are given as spectra on the wide grid, (galaxy, 1, 2n, n + 1)."""
        return fft.irfft2(self.blank.crop(self.blank.wide * sky))

    def change(self, images: Tensor, g: Tensor) -> Tensor:
        """g·L, for (galaxy, 1, n, n) images and (galaxy, 2) shears."""
        amounts = g[:, :, None] * (images.flatten(1) @ self.expand.T)[:, None]
        return (amounts.flatten(1) @ self.changes.flatten(0, 1)).view(images.shape)

    def pair(
        self, seen: Stamps, model: Tensor, model_change: Tensor, g: Tensor, white: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Two versions of `seen.dirty`, whose mean effect on any measurement is that of the shears `g`.

        `model` and `model_change` are spectra, as `show` takes them, of a fit to each galaxy and of what the shear adds
        to it. L then acts only on what the fit leaves. `white` is (galaxy, 1, 2n, 2n) unit normal deviates.
        """
        kx, ky = stamps.frequencies(white.shape[-1], g.device)
        g1, g2 = g.T[:, :, None, None, None]
        stretch = (g1 * (kx**2 - ky**2) + 2 * g2 * kx * ky) / (kx**2 + ky**2).clamp(min=1e-9)
        noise = fft.rfft2(white) * (self.beams.noise.sqrt() / self.blank.unit / seen.dimming[:, None, None, None])
        probe = fft.irfft2(self.blank.crop(noise))
        faint_sky = fft.irfft2(self.blank.crop(noise * (self.confusion * stretch / 2)))
        added = PROBE * probe - (self.change(probe, g) - faint_sky) / PROBE
        sheared = seen.dirty + self.show(model_change) + self.change(seen.dirty - self.show(model), g)
        return sheared + added, sheared - added
