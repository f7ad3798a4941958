"""What a matched profile and its residual say about a galaxy's shape, as steerable features.

Beside the profile's own shape they hold *shifts*: changes to it that would allow for clumps, or for faint neighbours.
"""

from typing import NamedTuple

import torch
from torch import Tensor, fft
from torch.nn import functional

from radshear.models import matching
from radshear.models.matching import FLUX, PLACE, POWER, RADIUS, SHAPE, Match, inner

BANDS = 4
"""Ranges of frequency, relative to the galaxy's size."""
PEAK_RADII = (0.6, 1.8, 5.0)
"""Of the matched filters that look for other sources in the residual, in 64ths of the stamp."""
PEAK_LEVELS = (0.0, 1.8, 3.2)
"""Signal-to-noise ratios, above each of which their peaks are summed."""
PEAKS = len(PEAK_RADII) * len(PEAK_LEVELS)
SHIFTS = 3 + BANDS + PEAKS
STRENGTHS = PEAKS + len(PEAK_RADII)
SCALARS = 10 + 3 * BANDS + STRENGTHS
FIELDS = [*[2] * (SHIFTS + 4), 4, 1, *[0] * SCALARS]


class Evidence(NamedTuple):
    """One entry for each galaxy."""

    e: Tensor
    """(galaxy, 2): the profile's, with the pull of its weak prior."""
    error: Tensor
    """Of a component, from the Fisher matrix with that prior."""
    shifts: Tensor
    """(galaxy, SHIFTS, 2). The first three undo the prior, lead to the first estimate, and repeat the last step."""
    features: Tensor
    """As `FIELDS`."""
    snr: Tensor
    log_radius: Tensor
    strengths: Tensor
    """Of the residual, on the galaxy and all over the stamp: (galaxy, STRENGTHS)."""


def gather(result: Match, first_e: Tensor, first_error: Tensor) -> Evidence:
    """`first_e` and `first_error` are the shape network's."""
    profile, covariance = result.profile, matching.covariance(result.profile, result.fisher)
    eta, e = profile[:, SHAPE], matching.ellipticity(profile[:, SHAPE])
    root = (1 + eta.square().sum(1)).sqrt()[:, None, None]
    jacobian = (torch.eye(2, device=e.device) - eta[:, :, None] * eta[:, None] / (root * (1 + root))) / (1 + root)
    gains = jacobian @ covariance[:, SHAPE]
    own = gains[..., SHAPE] @ jacobian
    error = ((own[:, 0, 0] + own[:, 1, 1]) / 2).sqrt()
    spreads = covariance.diagonal(dim1=1, dim2=2)[:, :3].sqrt()

    # How e answers to each mode of the residual.
    influence = (gains[..., :5] @ result.slopes[:, :5].flatten(2)).view_as(result.slopes[:, :2])
    scores, shares = _by_band(result, influence)
    peak_shifts, peak_levels = _by_peak(result, influence)
    freed = (
        jacobian
        @ matching.covariance(profile, result.fisher, 0.3)[:, SHAPE, SHAPE]
        @ matching.pull_on_shape(profile)[..., None]
    )
    simple = torch.stack([freed[..., 0], first_e - e, (jacobian @ result.step[:, SHAPE, None])[..., 0]], dim=1)
    shifts = torch.cat([simple, (gains[..., :5] @ scores).mT, peak_shifts], dim=1)

    scaled = shifts / error[:, None, None]
    anisotropy = torch.stack([own[:, 0, 0] - own[:, 1, 1], 2 * own[:, 0, 1]], dim=1) / error[:, None] ** 2
    snr = result.fisher[:, FLUX, FLUX].add(1).sqrt()
    scalars = [
        error.log() + 2.5,
        (first_error / error).log() * 3,
        snr.log() - 3,
        profile[:, RADIUS] - 1,
        3 * profile[:, POWER],
        5 * e.square().sum(1) - 1,
        *(spreads[:, 1:].log() + 1.5).T,
        *torch.asinh(result.step[:, 1:3] / spreads[:, 1:]).T,
    ]
    features = [
        (scaled / (1 + scaled.square().sum(2, keepdim=True) / 9).sqrt()).flatten(1),
        3 * e,
        5 * (gains[..., :3] / (error[:, None, None] * spreads[:, None])).mT.flatten(1),
        3 * anisotropy,
        profile[:, PLACE],
        torch.stack(scalars, dim=1),
        torch.asinh(covariance[:, 1:3, :5] @ scores / spreads[:, 1:, None]).flatten(1),
        4 * shares / error[:, None] ** 2 - 1,
        peak_levels,
    ]
    return Evidence(e, error, shifts, torch.cat(features, dim=1), snr, profile[:, RADIUS], peak_levels)


def _by_band(result: Match, influence: Tensor) -> tuple[Tensor, Tensor]:
    """Each band's pull on the profile's first five columns, (galaxy, 5, band), and its part of e's variance."""
    high = result.stretched / (result.stretched + 5)
    low = 1 - high
    bands = torch.cat([low**3, 3 * low**2 * high, 3 * low * high**2, high**3], dim=1)
    variance = influence.square().mean(1, keepdim=True) * result.sensitivity
    return inner(result.slopes[:, :5], bands * result.residual.real), inner(variance, bands)[:, 0]


def _by_peak(result: Match, influence: Tensor) -> tuple[Tensor, Tensor]:
    """What the residual's peaks would do to e as sources, (galaxy, PEAKS, 2), and their strength on and off it."""
    size = influence.shape[-2]
    kernels = matching.round_discs(tuple(size / 64 * radius for radius in PEAK_RADII), size, influence.device)[None]
    kernels = kernels * inner(kernels**2, result.sensitivity).clamp(min=1e-9).rsqrt()[..., None]
    snr = fft.irfft2(kernels * result.residual).flatten(2)
    effect = fft.irfft2((kernels * result.sensitivity)[:, :, None] * influence[:, None]).flatten(3)
    # A peak's height is summed over the pixels that it covers, so it is divided by their number.
    area = inner(kernels**4, result.sensitivity**2)
    peaks = functional.softplus(snr[:, :, None] - snr.new_tensor(PEAK_LEVELS)[:, None], beta=2)
    footprint = effect.square().sum(2, keepdim=True) + 1e-30
    on_it = peaks @ (footprint / footprint.sum(3, keepdim=True)).mT
    levels = torch.cat([on_it.flatten(1), snr.square().mean(2)], dim=1)
    shifts = peaks @ effect.mT / area[..., None] * (2 + snr.new_tensor(PEAK_LEVELS))[:, None]
    return shifts.flatten(1, 2), (levels + 0.05).log() + 1
