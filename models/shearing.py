"""Stamps as they would be if the whole sky were sheared a little, at the same uv coverage and noise spectrum.

Expanding a stamp in profiles seen through the PSF, and shearing those profiles, is a linear operator L. It is right for
the sky and wrong for the noise, whose covariance C it changes by g(LC + CLᵀ). Noise can be added but not taken away.
So where that change lowers the noise, twice as much is put back, and nothing is done where it raises it. Each galaxy's
shear has a random sign, and what is then left over is the same for both signs, so it drops out of the response.
The added noise goes into one version of the stamp and is taken from another, which cancels its first-order effect.
"""

import math
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, fft
from torch.nn import functional

from radshear.models import stamps
from radshear.models.stamps import Beams, Stamps

STEP = 0.002
"""Of each component of the shear."""
DIRECTIONS = ((1.0, 1.0), (1.0, -1.0), (-1.0, -1.0), (-1.0, 1.0))
"""The last two are the opposites of the first."""
ORDERS = (0, 1, 2, 3, 4, 6, 8, 10)
RATIO = 1.8
"""Between the widths of neighbouring profiles."""
RIDGE = 1e-3
"""It keeps L from amplifying the noise, and costs it under 1 % of a galaxy's change."""


class Crowd(NamedTuple):
    """What the rest of the sky does to a stamp, as spectra on the wide grid. The defaults are for an empty sky."""

    felt: Tensor = torch.ones(1)
    """The noise's real power over the stated."""
    slope: Tensor = torch.zeros(1)
    """The share of that noise that is sky, times the log slope of its power."""
    kept: Tensor = torch.zeros(1)
    """Other sources' fits absorb part of what a galaxy's own leaves. This is the log of the rest, by `_stretch`."""


def _stretch(g: Tensor, size: int) -> Tensor:
    """The change in the log of each frequency of a grid, (..., size, size/2 + 1), for shears (..., 2)."""
    kx, ky = stamps.frequencies(size, g.device)
    g1, g2 = g[..., None, None].unbind(-3)
    return (g1 * (kx**2 - ky**2) + 2 * g2 * kx * ky) / (kx**2 + ky**2).clamp(min=1e-9)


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

    def __init__(self, beams: Beams, crowd: Crowd) -> None:
        size, device = beams.seen_psf.shape[-2], beams.psf.device
        felt, slope, kept = (part.to(device).expand(2 * size, size + 1) for part in crowd)
        beams = beams._replace(noise=beams.noise * felt)
        self.blank = stamps.whiten(torch.zeros(1, size, size, device=device), beams, torch.zeros(1, 2, device=device))
        seen = torch.stack([self.show(part[:, None]).flatten(1) for part in _profiles(size, device)])
        seen = seen / seen[0].norm(dim=1, keepdim=True)
        basis, self.changes = seen[0].double(), seen[1:]
        self.expand = torch.linalg.solve(basis @ basis.T + RIDGE * torch.eye(len(basis), device=device), basis).float()
        self.shears = STEP * torch.tensor(DIRECTIONS, device=device)
        self.kept = kept[::2, ::2] * _stretch(self.shears, size)
        pairs = [self._probes(g, beams.noise, slope) for g in self.shears[:2]]
        self.probes = torch.stack([pair[side] for side in (0, 1) for pair in pairs])
        """(direction, probe, n²). Each, with a random sign, is part of the noise that is put back."""

    def _probes(self, g: Tensor, noise: Tensor, slope: Tensor) -> tuple[Tensor, Tensor]:
        """For the shear g, and for its opposite."""
        moved, cross = torch.tensordot(g, self.changes, 1), self._covary(self.expand, noise)
        space = torch.linalg.qr(torch.cat([moved, cross]).T).Q
        wrong = (moved @ space).T @ (cross @ space)
        faint_sky = self._covary(space.T, noise * slope * _stretch(g, noise.shape[-2])) @ space
        values, vectors = torch.linalg.eigh((faint_sky - wrong - wrong.T).double())
        probes = (space @ (vectors * (2 * values.abs()).sqrt()).float()).T
        # An eigenvector's sign is arbitrary, and would differ between devices.
        probes = (
            probes
            * torch.sign(probes @ torch.linspace(0, 1, len(space), device=g.device).square().mul(99).sin())[:, None]
        )
        return probes * (values > 0)[:, None], probes * (values < 0)[:, None]

    def _covary(self, images: Tensor, spectrum: Tensor) -> Tensor:
        """The covariance of stamps whose noise has this spectrum on the wide grid, times (image, n²)."""
        blank, grid = self.blank, spectrum.shape[-2]
        edge = stamps.window(grid // 2, images.device)
        back = fft.irfft2(blank.gain * fft.rfft2(images.reshape(-1, 1, len(edge), len(edge)))) * (edge[:, None] * edge)
        return fft.irfft2(blank.crop(fft.rfft2(back, (grid, grid)) * (spectrum / blank.unit**2))).flatten(1)

    def show(self, sky: Tensor) -> Tensor:
        """The whitened stamps of skies that are given as spectra on the wide grid, (galaxy, 1, 2n, n + 1)."""
        return fft.irfft2(self.blank.crop(self.blank.wide * sky))

    def change(self, images: Tensor, g: Tensor) -> Tensor:
        """g·L, for (galaxy, 1, n, n) images and (galaxy, 2) shears."""
        amounts = g[:, :, None] * (images.flatten(1) @ self.expand.T)[:, None]
        return (amounts.flatten(1) @ self.changes.flatten(0, 1)).view(images.shape)

    def pair(
        self, seen: Stamps, model: Tensor, change: Tensor, direction: Tensor, signs: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Two versions of `seen.dirty`, whose mean effect on any measurement is that of `shears[direction]`.

        `model` and `change` are spectra, as `show` takes them, of a fit to each galaxy and of what its shear adds.
        L then acts only on what the fit leaves. `signs` is (galaxy, probe), of ±1 at random.
        """
        amounts = functional.one_hot(direction, len(DIRECTIONS))[..., None] * (signs / seen.dimming[:, None])[:, None]
        added = (amounts.flatten(1) @ self.probes.flatten(0, 1)).view(seen.dirty.shape)
        left = seen.dirty - self.show(model)
        sheared = seen.dirty + self.show(change) + self.change(left, self.shears[direction])
        sheared += fft.irfft2(fft.rfft2(left) * self.kept[direction, None])
        return sheared + added, sheared - added
