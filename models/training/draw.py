"""Training stamps, drawn on the fly from analytic spectra.

Scenes are made on a periodic grid twice the stamp's size and then cropped, so sidelobes and
noise cross the stamp's edge as they do in a real facet.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, fft
from torch.nn import functional

from radshear.models import stamps
from radshear.models.prior import draw_ellipticity
from radshear.models.stamps import Stamps
from radshear.models.training.bank import Bank

MEDIAN_RADIUS = 0.045
"""Half-light radius over the stamp's width: 0.8″ for the paper's facets."""
NEIGHBOURS = 0.5
"""Mean number in a stamp."""


class Examples(NamedTuple):
    """Stamps and their truth. Images are in `stamps.unit`."""

    stamps: Stamps
    blended: Tensor
    isolated: Tensor
    ellipticity: Tensor


def galaxy_spectra(bank: Bank, radius: Tensor, index: Tensor, e: Tensor, size: int) -> Tensor:
    """Sérsic galaxies of unit flux at the origin, (galaxy, size, size // 2 + 1). `radius` is in pixels."""
    knee, first, last = bank.profile_axes
    s = stamps.stretched_frequency(radius, e, size)
    row = (torch.log(index / first) / torch.log(last / first))[:, None, None].expand_as(s)
    grid = 2 * torch.stack([s / (s + knee), row], dim=-1).flatten(0, 1)[None] - 1
    return functional.grid_sample(bank.profile[None, None], grid, align_corners=True).view_as(s)


class Scenes:
    """Draws examples of `size` pixels, on the bank's device."""

    def __init__(self, bank: Bank, size: int) -> None:
        self.bank, self.size, self.device = bank, size, bank.psf.device
        self.psf, self.noise = (
            stamps.low_frequencies(fft.rfft2(fft.ifftshift(image, dim=(-2, -1))).real, 2 * size).clamp(min=0)
            for image in (bank.psf, bank.noise)
        )

    def draw(self, count: int, bright_share: float = 0.0) -> Examples:
        """`count` examples from torch's global random state, with an extra share of very bright galaxies."""
        size = self.size
        psf, noise, seen_psf, seen_noise = self._observations(count)
        sensitivity = psf**2 / torch.maximum(noise, 1e-6 * noise.amax((1, 2), keepdim=True))

        stated = (size - 1) / 2 + self._uniform(count, 2) - 0.5
        centring = size / 64 * torch.where(self._uniform(count, 1) < 0.85, 0.2, 0.8)
        snr = self._log_normal(count, 22, 0.85, 3, 1000)
        snr = torch.where(self._uniform(count) < bright_share, 60 * 25 ** self._uniform(count), snr)
        isolated, e = self._galaxies(stated + centring * self._normal(count, 2), snr, sensitivity)

        host = torch.randint(count, (round(NEIGHBOURS * count),), device=self.device)
        # Most neighbours are too faint to have been subtracted.
        snr = (2 / self._uniform(len(host)).clamp(min=0.01) ** 0.9).clamp(max=150)
        places = size * self._uniform(len(host), 2)
        blended = isolated.index_add(0, host, self._galaxies(places, snr, sensitivity[host])[0])

        white = fft.rfft2(self._normal(count, 2 * size, 2 * size))
        dirty = fft.irfft2(psf * blended + white * noise.sqrt())[:, :size, :size]
        seen = stamps.whiten(dirty, seen_psf, seen_noise, stated, size)
        centred = stamps.shift((size - 1) / 2 - stated, 2 * size) * stamps.band(2 * size, self.device)
        edge = stamps.window(size, self.device)
        scale = edge[:, None] * edge / seen.unit[:, None, None]
        truth = [(fft.irfft2(sky * centred)[:, :size, :size] * scale)[:, None] for sky in (blended, isolated)]
        return Examples(seen, truth[0], truth[1], e)

    def _observations(self, count: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Each stamp's PSF and noise spectra, then the same as the networks are told them."""
        kinds = math.ceil(count / 4)
        pick = torch.randint(len(self.psf), (kinds,), device=self.device)
        kx, ky = stamps.frequencies(2 * self.size, self.device)
        radial, plus, cross = (self._normal(3, kinds) * 0.6)[:, :, None, None]
        tilt = torch.exp(4 * radial * (kx**2 + ky**2) + 2 * plus * (kx**2 - ky**2) + 4 * cross * kx * ky)
        psf, noise = self.psf[pick] * tilt, self.noise[pick] * tilt
        seen = [stamps.windowed_spectrum(fft.fftshift(fft.irfft2(s), dim=(-2, -1))) for s in (psf, noise)]
        kind = torch.arange(count, device=self.device) % kinds
        return psf[kind], noise[kind], seen[0][kind], seen[1][kind]

    def _galaxies(self, place: Tensor, snr: Tensor, sensitivity: Tensor) -> tuple[Tensor, Tensor]:
        """Spectra of galaxies with these matched-filter signal-to-noise ratios, and their ellipticities."""
        count, grid = len(snr), 2 * self.size
        radius = self.size * self._log_normal(count, MEDIAN_RADIUS, 0.8, 0.002, 0.33)
        index = self._log_normal(count, 1.25, 0.4, 0.5, 4)
        e = draw_ellipticity(self._uniform(count, 2))
        spectra = galaxy_spectra(self.bank, radius, index, e, grid)
        flux = snr * grid / (2 * (spectra**2 * sensitivity).sum((1, 2))).sqrt()
        return spectra * flux[:, None, None] * stamps.shift(place, grid), e

    def _uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, device=self.device)

    def _normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, device=self.device)

    def _log_normal(self, count: int, median: float, width: float, low: float, high: float) -> Tensor:
        return (median * torch.exp(width * self._normal(count))).clamp(low, high)
