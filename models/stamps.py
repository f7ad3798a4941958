"""What the networks see: facets that are centred, binned, and whitened by their noise.

A facet's spectrum is D = H·S + noise of power N. Dividing by √N leaves white noise of unit
variance, as the paper's data step assumes, and the PSF H/√N. That removes the depth of the
observation and most of the effect of the imaging weights, so one set of weights serves many.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, fft

BRIGHTEST = 300.0
"""Stamps whose whitened norm exceeds the noise's by more than this are scaled down to it."""


class Beams(NamedTuple):
    """Spectra in `rfft2` order, for a stamp of n pixels: one for each galaxy, or one for them all."""

    psf: Tensor
    """(galaxy, 2n, n + 1): of the PSF on a grid twice the stamp's size."""
    noise: Tensor
    """Of the noise, likewise."""
    seen_psf: Tensor
    """(galaxy, n, n/2 + 1): of the PSF as a windowed stamp sees it."""
    seen_noise: Tensor


class Stamps(NamedTuple):
    """Images are (galaxy, 1, n, n), with the galaxy at ((n - 1)/2, (n - 1)/2). Spectra are real, in `rfft2` order."""

    dirty: Tensor
    """The whitened facet."""
    response: Tensor
    """The spectrum of the whitened PSF, which has unit norm."""
    gain: Tensor
    """The filter that whitened it."""
    wide: Tensor
    """`Beams.psf`."""
    unit: Tensor
    """(galaxy,): the Jy a pixel that a deconvolved value of one stands for."""
    dimming: Tensor
    """(galaxy,): the factor by which a bright stamp was scaled down, and its noise with it."""

    @property
    def psf(self) -> Tensor:
        """The whitened PSF as an image."""
        size = self.dirty.shape[-1]
        return fft.irfft2(self.response * shift(self.unit.new_full((1, 2), (size - 1) / 2), size))

    def take(self, index: Tensor | slice) -> "Stamps":
        """Some of the galaxies."""
        return Stamps(*(part[index] for part in self))

    def observe(self, sky: Tensor) -> Tensor:
        """The spectrum of the whitened facet that a sky, (galaxy, 1, n, n) in `unit`, would give.

        It differs from `response` times the sky's where the PSF's sidelobes cross the stamp's edge.
        """
        return self.crop(self.wide * fft.rfft2(sky, (2 * sky.shape[-1],) * 2))

    def crop(self, spectrum: Tensor) -> Tensor:
        """From the spectrum of a dirty image on the wide grid, to that of its first quadrant, windowed and whitened."""
        size = self.dirty.shape[-1]
        edge = window(size, spectrum.device)
        return self.gain * fft.rfft2(fft.irfft2(spectrum)[..., :size, :size] * (edge[:, None] * edge))


def window(size: int, device: torch.device) -> Tensor:
    """A one-dimensional window whose outer eighths fall to zero."""
    position = torch.arange(size, device=device) + 0.5
    edge = torch.minimum(position, size - position) / (size / 8)
    return torch.sin(edge.clamp(max=1) * math.pi / 2) ** 2


def central_variance(size: int) -> float:
    """Of a whitened stamp's noise, where the window is flat."""
    return float(window(size, torch.device("cpu")).square().mean()) ** -2


def frequencies(size: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """(kx, ky) in cycles a pixel, which broadcast to the shape of `rfft2`."""
    return fft.rfftfreq(size, device=device)[None, :], fft.fftfreq(size, device=device)[:, None]


def band(size: int, device: torch.device) -> Tensor:
    """The disc of frequencies that a stamp keeps."""
    kx, ky = frequencies(size, device)
    return (kx**2 + ky**2) * size**2 < (size / 2) ** 2 - 0.5


def mode_counts(size: int, device: torch.device) -> Tensor:
    """How many modes of the whole band each entry of an `rfft2` stands for."""
    kx, _ = frequencies(size, device)
    return band(size, device) * torch.where(kx > 0, 2.0, 1.0)


def shift(place: Tensor, size: int) -> Tensor:
    """The spectra of points at `place`, (galaxy, 2) as x and y in pixels: (galaxy, size, size // 2 + 1)."""
    x, y = place.T
    kx, ky = frequencies(size, x.device)
    return torch.exp(-2j * math.pi * kx * x[:, None, None]) * torch.exp(-2j * math.pi * ky * y[:, None, None])


def stretched_frequency(radius: Tensor, e: Tensor, size: int) -> Tensor:
    """(2πkr)² for ellipses of these radii in pixels and (galaxy, 2) ellipticities: (galaxy, size, size // 2 + 1)."""
    kx, ky = frequencies(size, radius.device)
    e1, e2 = e.T[:, :, None, None]
    modulus = e1**2 + e2**2
    form = (1 + modulus) * (kx**2 + ky**2) + 2 * e1 * (kx**2 - ky**2) + 4 * e2 * kx * ky
    return form * ((2 * math.pi * radius[:, None, None]) ** 2 / (1 - modulus))


def low_frequencies(spectrum: Tensor, size: int) -> Tensor:
    """The part of an `rfft2` that an image of the same field with `size` pixels across holds."""
    half = size // 2
    return torch.cat([spectrum[..., :half, : half + 1], spectrum[..., -half:, : half + 1]], dim=-2)


def beams_of(images: Tensor, size: int) -> Beams:
    """From PSFs and their noise's autocovariances, (galaxy, 2, 2m, 2m) about [m, m], for m×m facets.

    Cropping would make a spectrum negative in places. Tapering by the window's own
    autocorrelation cannot, and gives exactly the expected power of the windowed noise.
    """
    facet_size, images = images.shape[-1] // 2, fft.ifftshift(images, dim=(-2, -1))
    taper = fft.irfft(fft.rfft(window(facet_size, images.device), n=2 * facet_size).abs() ** 2)
    tapered = images * (taper[:, None] * taper / taper[0] ** 2)
    seen = fft.rfft2(tapered.unflatten(-1, (2, facet_size)).unflatten(-3, (2, facet_size)).sum((-4, -2))).real
    # Noise is drawn from its wide spectrum, so the lags that no galaxy spans are given up to keep that positive.
    soft = (
        torch.sin(torch.pi / 2 * (3 - 6 * fft.fftfreq(2 * facet_size, device=images.device).abs()).clamp(max=2) / 2)
        ** 2
    )
    wide = fft.rfft2(torch.stack([images[:, 0], images[:, 1] * soft[:, None] * soft], dim=1)).real
    wide = low_frequencies(wide, 2 * size) * band(2 * size, images.device)
    noise = torch.maximum(seen[:, 1], 1e-6 * seen[:, 1].amax((-2, -1), keepdim=True))
    return Beams(
        wide[:, 0],
        wide[:, 1].clamp(min=0),
        low_frequencies(seen[:, 0], size).clamp(min=0),
        low_frequencies(noise, size),
    )


def whiten(dirty: Tensor, beams: Beams, position: Tensor) -> Stamps:
    """Stamps from facets, (galaxy, m, m) in Jy/beam. `position` (galaxy, 2) is each galaxy's (x, y) in its facet."""
    size, facet_size = beams.seen_psf.shape[-2], dirty.shape[-1]
    edge = window(facet_size, dirty.device)
    gain = band(size, dirty.device) / beams.seen_noise.sqrt() / edge.square().sum()
    data = low_frequencies(fft.rfft2(dirty * edge[:, None] * edge), size) * gain
    whitened = fft.irfft2(data * shift((size - 1) / 2 - position * size / facet_size, size), norm="ortho")
    norm = fft.irfft2(beams.seen_psf * gain).square().sum((-2, -1)).sqrt()
    excess = (whitened.square().sum((-2, -1)) - size**2).clamp(min=0).sqrt()
    dimming, gain = (excess / BRIGHTEST).clamp(min=1), gain / norm[:, None, None]
    response, gain, wide = (
        part[:, None].expand(len(dirty), -1, -1, -1) for part in (beams.seen_psf * gain, gain, beams.psf)
    )
    return Stamps((whitened / dimming[:, None, None])[:, None], response, gain, wide, dimming / (norm * size), dimming)
