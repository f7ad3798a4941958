"""Training stamps, drawn on the fly from analytic spectra.

Scenes are made on a periodic grid twice the stamp's size and then cropped, so sidelobes and
noise cross the stamp's edge as they do in a real facet.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, fft

from radshear.models import matching, stamps
from radshear.models.architecture import FACET_SIZE, Architecture
from radshear.models.stamps import Beams, Stamps
from radshear.models.training import population
from radshear.models.training.bank import Bank
from radshear.models.training.galaxies import E1, FLUX, X, Y, galaxy_spectra, with_structure

LIST_ERROR = 3.5
"""Facet pixels: the prior that a run's fit puts on a position."""


class Examples(NamedTuple):
    """Stamps and their truth. Images are in `stamps.unit`."""

    stamps: Stamps
    blended: Tensor
    isolated: Tensor
    target: Tensor
    """(galaxy, 7), as in a cast, but with its signal-to-noise ratio for its flux."""
    troubles: Tensor
    """(galaxy, 3) bool: it has clumps; it has a nucleus; nothing is subtracted from its stamp."""

    @property
    def ellipticity(self) -> Tensor:
        return self.target[:, E1:]


def matched_filter(beams: Beams) -> Tensor:
    """On the wide grid.

    Summed against the PSF's spectrum and a galaxy's squared, it gives its squared signal-to-noise.
    """
    grid = beams.psf.shape[1]
    smooth = (beams.seen_psf / beams.seen_noise).repeat_interleave(2, 1).repeat_interleave(2, 2)[..., :-1]
    return smooth * stamps.mode_counts(grid, smooth.device) / grid**2


def _room_for_neighbours(beams: Beams, sensitivity: Tensor) -> Tensor:
    """The filter after which the noise and the usual missed neighbours together have the stated noise's power."""
    grid = beams.psf.shape[1]
    radii = tuple(grid / 2 * radius for radius in population.MISSED_RADII)
    discs = matching.round_discs(radii, grid, sensitivity.device).flatten(1) ** 2
    # The wide grid has four times a stamp's area.
    power = (4 * population.MISSED_POWER / len(radii) / (sensitivity.flatten(1) @ discs.T)) @ discs
    return (1 + power.view_as(sensitivity) * beams.psf**2 / (grid**2 * beams.noise).clamp(min=1e-12)).rsqrt()


class Scenes:
    """Draws examples on the bank's device, from torch's global random state."""

    def __init__(self, bank: Bank, architecture: Architecture) -> None:
        self.bank, self.architecture = bank, architecture
        self.size, self.device = architecture.stamp_size, bank.psf.device

    def draw(
        self, count: int, bright_share: float = 0.0, crowded_share: float = 0.0, count_neighbours: bool = False
    ) -> Examples:
        """Random galaxies as a run leaves them. The options are a `Schedule`'s."""
        grid, seen = 2 * self.size, self.observations(count)
        casts = population.draw_casts(count, self.size, bright_share, self.device)
        clumpy, nucleated, crowded = (
            self._uniform(count) < share for share in (population.CLUMPY, population.NUCLEATED, crowded_share)
        )
        found = population.found_by_a_run(casts, self.size)
        # Subtracting a neighbour leaves the error of its flux.
        snr = torch.where(found & ~crowded[:, None], 0.5 * self._normal(*found.shape), casts[:, 1:, FLUX])

        matched = matched_filter(seen)
        sensitivity = (matched * seen.psf).clamp(min=0)

        def at_snr(spectra: Tensor, snr: Tensor) -> Tensor:
            return spectra * (snr / (spectra.abs() ** 2 * sensitivity).sum((1, 2)).sqrt())[:, None, None]

        smooth = galaxy_spectra(self.bank, casts[:, 0], grid)
        isolated = at_snr(with_structure(smooth, casts[:, 0], clumpy, nucleated), casts[:, 0, FLUX])
        merged, apart = torch.zeros_like(isolated), torch.zeros_like(isolated)
        for number, other in enumerate(casts[:, 1:].unbind(1)):
            place = stamps.shift(other[:, X : Y + 1], grid)
            if count_neighbours:
                place -= population.mean_shifts(self.size, self.device)[number] * ~found[:, number, None, None]
            light = at_snr(galaxy_spectra(self.bank, other, grid), snr[:, number]) * place
            merged.addcmul_(light, ~found[:, number, None, None])
            apart.addcmul_(light, found[:, number, None, None])
        misstated = torch.exp(0.04 * self._normal(count, 1, 1))
        noise = fft.rfft2(self._normal(count, grid, grid)) * seen.noise.sqrt() * misstated
        if count_neighbours:
            quieter = _room_for_neighbours(seen, sensitivity)
            noise, merged = noise * quieter, merged * quieter
        offset = self.centring(
            at_snr(smooth, casts[:, 0, FLUX]), matched * (seen.psf * (isolated + merged) + noise), sensitivity
        )
        careless = torch.where(self._uniform(count, 1) < 0.2, 1.2, 0.15) / self.architecture.binning
        offset += careless * self._normal(count, 2)
        examples = self.examples(isolated, isolated + merged + apart, noise, offset, seen, casts[:, 0])
        return examples._replace(troubles=torch.stack([clumpy, nucleated, crowded], dim=1))

    def observe(self, casts: Tensor, seen: Beams) -> Examples:
        """These casts, each centred exactly, with fresh noise."""
        grid = 2 * self.size
        isolated, blended = self.sky(casts)
        noise = fft.rfft2(self._normal(len(casts), grid, grid)) * seen.noise.sqrt()
        return self.examples(isolated, blended, noise, torch.zeros_like(casts[:, 0, X : Y + 1]), seen, casts[:, 0])

    def sky(self, casts: Tensor) -> tuple[Tensor, Tensor]:
        """The spectra of each target, and of its whole cast, about the origin."""
        grid, scale = 2 * self.size, self.size / FACET_SIZE
        parts = (
            galaxy_spectra(self.bank, one, grid)
            * stamps.shift(one[:, X : Y + 1], grid)
            * scale
            * one[:, FLUX, None, None]
            for one in casts.unbind(1)
        )
        isolated = next(parts)
        return isolated, sum(parts, isolated)

    def observations(self, count: int, variety: float = 1.0) -> Beams:
        """The bank's, at random. `variety` scales a smooth random change to the sensitivity of each."""
        kinds, grid = math.ceil(count / 4), 2 * self.size
        pick = torch.randint(len(self.bank.psf), (kinds,), device=self.device)
        kx, ky = stamps.frequencies(grid, self.device)
        square, plus, cross = kx**2 + ky**2, kx**2 - ky**2, 2 * kx * ky
        a, b, c, d, e, f = variety * self._normal(6, kinds, 1, 1)
        softened = square + (0.02 * 10 ** self._uniform(kinds, 1, 1)) ** 2
        tilt = torch.exp(
            2 * a * square + b * plus + c * cross + 0.08 * d * softened.log() + 0.12 * (e * plus + f * cross) / softened
        )
        spectra = torch.stack([self.bank.psf[pick], self.bank.noise[pick]], dim=1) * tilt[:, None]
        beams = stamps.beams_of(fft.fftshift(fft.irfft2(spectra), dim=(-2, -1)), self.size)
        kind = torch.arange(count, device=self.device) % kinds
        return Beams(*(part[kind] for part in beams))

    def centring(self, model: Tensor, filtered: Tensor, sensitivity: Tensor) -> Tensor:
        """The error of a fitted position, (galaxy, 2), which follows the `filtered` data."""
        k = (
            2
            * math.pi
            * torch.stack(torch.broadcast_tensors(*stamps.frequencies(2 * self.size, self.device))).flatten(1)
        )
        pull = -(model * filtered.imag).flatten(1) @ k.T
        precision = (model**2 * sensitivity).flatten(1) @ (k**2).T + (self.architecture.binning / LIST_ERROR) ** 2
        return (pull / precision).clamp(-self.size / 16, self.size / 16)

    def examples(
        self, isolated: Tensor, blended: Tensor, noise: Tensor, offset: Tensor, seen: Beams, target: Tensor
    ) -> Examples:
        """`offset` is where each target is said to be, from where it is."""
        size, middle = self.size, (self.size - 1) / 2
        stated = middle + self._uniform(len(target), 2) - 0.5
        dirty = fft.irfft2((seen.psf * blended + noise) * stamps.shift(stated - offset, 2 * size))[:, :size, :size]
        whitened = stamps.whiten(dirty, seen, stated)
        centred = stamps.shift(middle - offset, 2 * size) * stamps.band(2 * size, self.device)
        edge = stamps.window(size, self.device)
        scale = edge[:, None] * edge / whitened.unit[:, None, None]
        truth = [(fft.irfft2(sky * centred)[:, :size, :size] * scale)[:, None] for sky in (blended, isolated)]
        snr = fft.irfft2(whitened.response * fft.rfft2(truth[1])).flatten(1).norm(dim=1) * whitened.dimming
        untroubled = torch.zeros(len(target), 3, dtype=torch.bool, device=self.device)
        return Examples(whitened, truth[0], truth[1], torch.cat([snr[:, None], target[:, 1:]], dim=1), untroubled)

    def _uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, device=self.device)

    def _normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, device=self.device)
