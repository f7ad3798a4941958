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


class Stamps(NamedTuple):
    """Images are (galaxy, 1, n, n), with the galaxy at ((n - 1)/2, (n - 1)/2)."""

    dirty: Tensor
    """The whitened facet."""
    psf: Tensor
    """The whitened PSF, of unit norm."""
    unit: Tensor
    """(galaxy,): the Jy a pixel that a deconvolved value of one stands for."""

    @property
    def response(self) -> Tensor:
        """The whitened PSF's spectrum, which is real and not negative, in `rfft2` order."""
        return fft.rfft2(self.psf).abs()


def window(size: int, device: torch.device) -> Tensor:
    """A one-dimensional window whose outer eighths fall to zero."""
    position = torch.arange(size, device=device) + 0.5
    edge = torch.minimum(position, size - position) / (size / 8)
    return torch.sin(edge.clamp(max=1) * math.pi / 2) ** 2


def frequencies(size: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """(kx, ky) in cycles a pixel, which broadcast to the shape of `rfft2`."""
    return fft.rfftfreq(size, device=device)[None, :], fft.fftfreq(size, device=device)[:, None]


def band(size: int, device: torch.device) -> Tensor:
    """The disc of frequencies that a stamp keeps."""
    kx, ky = frequencies(size, device)
    return (kx**2 + ky**2) * size**2 < (size / 2) ** 2 - 0.5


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


def windowed_spectrum(correlation: Tensor) -> Tensor:
    """A PSF or an autocovariance, (..., 2m, 2m) about [m, m], as a windowed m×m facet sees it.

    Cropping would make the spectrum negative in places. Tapering by the window's own
    autocorrelation cannot, and gives exactly the expected power of the windowed noise.
    """
    size = correlation.shape[-1] // 2
    taper = fft.irfft(fft.rfft(window(size, correlation.device), n=2 * size).abs() ** 2)
    taper = taper / taper[0]
    tapered = fft.ifftshift(correlation, dim=(-2, -1)) * taper[:, None] * taper
    return fft.rfft2(tapered.unflatten(-1, (2, size)).unflatten(-3, (2, size)).sum((-4, -2))).real


def whiten(dirty: Tensor, psf: Tensor, noise: Tensor, position: Tensor, size: int) -> Stamps:
    """Stamps of `size` pixels from facets.

    `dirty` is (galaxy, m, m) in Jy/beam and `position` (galaxy, 2) is each galaxy's (x, y) in it.
    `psf` and `noise` are `windowed_spectrum`s: one for each galaxy, or one for them all.
    """
    facet_size = dirty.shape[-1]
    edge = window(facet_size, dirty.device)
    noise = torch.maximum(noise, 1e-6 * noise.amax((-2, -1), keepdim=True))
    gain = band(size, dirty.device) / low_frequencies(noise, size).sqrt() / edge.square().sum()
    middle = torch.full_like(position[:1], (size - 1) / 2)
    data = low_frequencies(fft.rfft2(dirty * edge[:, None] * edge), size) * gain
    whitened = fft.irfft2(data * shift(middle - position * size / facet_size, size), norm="ortho")
    beam = fft.irfft2(low_frequencies(psf, size).clamp(min=0) * gain * shift(middle, size))
    norm = beam.square().sum((-2, -1)).sqrt()
    excess = (whitened.square().sum((-2, -1)) - size**2).clamp(min=0).sqrt()
    dimming = (excess / BRIGHTEST).clamp(min=1)
    return Stamps(
        (whitened / dimming[:, None, None])[:, None],
        (beam / norm[:, None, None])[:, None].expand(len(dirty), -1, -1, -1),
        dimming / (norm * size),
    )
