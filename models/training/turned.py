"""Stamps in fours, whose mean shape is the PSF's leak and little else.

A galaxy is seen as it is and turned by 90°, each with opposite noises. The noise is turned too, before the PSF colours
it, so under a round PSF the four would cancel exactly.
"""

import torch
from torch import Tensor, fft

from radshear.models import moments
from radshear.models.stamps import Beams
from radshear.models.training import population
from radshear.models.training.draw import Examples, Scenes, matched_filter
from radshear.models.training.galaxies import E1, FLUX, galaxy_spectra

VERSIONS = 4
ROUNDER = 0.6
"""Real galaxies' ellipticities, over those of the training prior."""
FAINTEST = 7.0
"""Added to each signal-to-noise ratio, since fainter galaxies have no lensing weight."""


def turned(images: Tensor) -> Tensor:
    """Periodic (image, n, n) images, by 90° about their first pixel."""
    return images.rot90(1, (1, 2)).roll(1, 1)


def draw_turned(scenes: Scenes, count: int, bright_share: float) -> Examples:
    """`count` isolated galaxies in each of the VERSIONS, one version after another."""
    grid, seen = 2 * scenes.size, _elliptical(scenes, count)
    galaxies = population.draw_casts(count, scenes.size, bright_share, scenes.device)[:, 0]
    galaxies[:, FLUX] += FAINTEST
    versions = torch.stack([galaxies] * 2)
    versions[..., E1:] *= ROUNDER * galaxies.new_tensor([1, -1])[:, None, None]
    skies = galaxy_spectra(scenes.bank, versions.flatten(0, 1), grid).unflatten(0, (2, count))
    matched = matched_filter(seen)
    sensitivity = (matched * seen.psf).clamp(min=0)
    # Both have one flux, so the one that suits the PSF has the higher signal-to-noise ratio, as on the sky.
    skies = skies * (galaxies[:, FLUX] / (skies**2 * sensitivity).sum((2, 3)).mean(0).sqrt())[:, None, None]
    white = torch.randn(count, grid, grid, device=scenes.device)
    noise = fft.rfft2(torch.stack([white, turned(white)])) * seen.noise.sqrt()

    skies, noise, versions = (
        torch.cat([*part, *other]) for part, other in ((skies,) * 2, (noise, -noise), (versions,) * 2)
    )
    seen = Beams(*(part.repeat(VERSIONS, 1, 1) for part in seen))
    offset = scenes.centring(skies, noise * matched.repeat(VERSIONS, 1, 1), sensitivity.repeat(VERSIONS, 1, 1))
    return scenes.examples(skies, skies, noise, offset, seen, versions)


def _elliptical(scenes: Scenes, count: int) -> Beams:
    """The least round of three times as many observations."""
    seen = scenes.observations(3 * count, variety=0)
    response = seen.seen_psf / seen.seen_noise.sqrt()
    psf = moments.psf_moments(response / fft.irfft2(response).flatten(1).norm(dim=1)[:, None, None])
    chosen = moments.quadrupoles(psf).mean(1).norm(dim=1).topk(count).indices
    return Beams(*(part[chosen] for part in seen))
