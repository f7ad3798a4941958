"""An elliptical profile matched to each stamp by Gauss-Newton steps, through the whole PSF.

The profile is Spergel's, whose spectrum is (1 + s/c²)^-p. The number of steps is fixed, so the result is a smooth
function of the stamp, as the response to shear needs.
"""

import math
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, fft

from radshear.models import stamps
from radshear.models.stamps import Stamps

STEPS = 2
FLUX, RADIUS, POWER, SHAPE, PLACE = 0, 1, 2, slice(3, 5), slice(5, 7)
"""A profile's columns: the logs of its flux, its half-light radius and p; η = 2e/(1 - |e|²); and x and y.
Lengths are in 64ths of the stamp. The flux is solved for at each step, so its column stays zero."""
PRIOR = (0.0, math.log(2.5), math.log(1.25), 0.0, 0.0, 0.0, 0.0)
PRIOR_WIDTH = (30.0, 1.0, 0.45, 0.8, 0.8, 1.5, 1.5)


class Match(NamedTuple):
    """Spectra are (galaxy, 1, n, n/2 + 1), and about the profile's centre. All but `profile` precede the last step."""

    profile: Tensor
    """(galaxy, 7)."""
    step: Tensor
    flux: Tensor
    """(galaxy, 1, 1, 1), in the stamp's unit."""
    fisher: Tensor
    """(galaxy, 7, 7)."""
    slopes: Tensor
    """Seven spectra: the profile's derivatives. Those by x and y are imaginary."""
    stretched: Tensor
    """The profile's s."""
    residual: Tensor
    """The stamp less the profile, filtered by the whitened PSF and divided by the noise's variance."""
    sensitivity: Tensor
    """What that filter makes of a point."""


def disc(stretched: Tensor, power: Tensor | float = 1.5) -> Tensor:
    """A Spergel profile's spectrum, at `stamps.stretched_frequency`. By default it is the exponential disc's."""
    return torch.exp(-power * torch.log(1 + stretched / _knee(power)))


@cache
def round_discs(radii: tuple[float, ...], size: int, device: torch.device) -> Tensor:
    """The spectra of exponential discs with these half-light radii in pixels, (disc, size, size // 2 + 1)."""
    radius = torch.tensor(radii, device=device)
    return disc(stamps.stretched_frequency(radius, radius.new_zeros(len(radii), 2), size))


def _knee(power: Tensor | float) -> Tensor | float:
    """A c² for which the radius in s is the half-light radius, to 1 % if p is over 1."""
    return 2.78 * power**2 / (power + 0.72)


def pull_on_shape(profile: Tensor) -> Tensor:
    """The prior's, towards round: (galaxy, 2)."""
    return (_precision(profile) * profile)[:, SHAPE]


def ellipticity(eta: Tensor) -> Tensor:
    """(galaxy, 2) from as many."""
    return eta / (1 + (1 + eta.square().sum(1, keepdim=True)).sqrt())


def match(seen: Stamps, e: Tensor, log_radius: Tensor) -> Match:
    """From first guesses of the ellipticity, (galaxy, 2), and of the radius, (galaxy,)."""
    size = seen.dirty.shape[-1]
    profile = e.new_tensor(PRIOR).repeat(len(e), 1)
    profile[:, RADIUS], profile[:, SHAPE] = log_radius, 2 * e / (1 - e.square().sum(1, keepdim=True)).clamp(min=0.2)
    middle = stamps.shift(e.new_full((1, 2), (size - 1) / 2), 2 * size)
    matched = seen.response / stamps.central_variance(size)
    sensitivity = (matched * seen.crop(seen.wide * middle) * middle[:, ::2, ::2].conj()).real.clamp(min=0)
    data = fft.rfft2(seen.dirty)
    for _ in range(STEPS):
        result = _step(seen, data, matched, sensitivity, profile)
        profile = result.profile
    return result


def _step(seen: Stamps, data: Tensor, matched: Tensor, sensitivity: Tensor, profile: Tensor) -> Match:
    size = seen.dirty.shape[-1]
    wide = _stretched(profile, 2 * size, size)
    place = stamps.shift((size - 1) / 2 + size / 64 * profile[:, PLACE], 2 * size)[:, None]
    spectrum = disc(wide, profile[:, POWER, None, None, None].exp())
    back, unit, stretched = matched * place[..., ::2, ::2].conj(), spectrum[..., ::2, ::2], wide[..., ::2, ::2]
    filtered, shown = back * data, back * seen.crop(seen.wide * spectrum * place)
    flux = (inner(unit, filtered.real) / inner(unit, shown.real).clamp(min=1e-9))[..., None]
    residual, slopes = filtered - flux * shown, _slopes(profile, flux * unit, stretched)
    fisher = _fisher(slopes, sensitivity)
    pull = torch.cat([inner(slopes[:, :5], residual.real), inner(slopes[:, PLACE], residual.imag)], dim=1)
    pull -= (_precision(profile) * (profile - profile.new_tensor(PRIOR)))[..., None]
    step = (covariance(profile, fisher) @ pull)[..., 0]
    step[:, FLUX] = 0
    step /= (1 + (step.square() / _scales(profile))[:, 1:].sum(1, keepdim=True) / 2).sqrt()
    return Match(profile + step, step, flux, fisher, slopes, stretched, residual, sensitivity)


def inner(first: Tensor, second: Tensor) -> Tensor:
    """The sums over the pixels of products of images, (galaxy, i, j), from i and j real spectra for each galaxy."""
    size = first.shape[-2]
    return first.flatten(2) @ (second * (stamps.mode_counts(size, first.device) / size**2)).flatten(2).mT


def covariance(profile: Tensor, fisher: Tensor, shape_prior: float = 1.0) -> Tensor:
    """With the prior, whose hold on η is scaled by `shape_prior`."""
    precision = _precision(profile)
    precision[:, SHAPE] *= shape_prior
    return torch.linalg.inv_ex((fisher + precision.diag_embed()).double()).inverse.float()


def _precision(profile: Tensor) -> Tensor:
    return 1 / (profile.new_tensor(PRIOR_WIDTH) ** 2 * _scales(profile))


def _scales(profile: Tensor) -> Tensor:
    """η grows without limit as a galaxy flattens, so its prior and its steps widen with it. These are squared."""
    scales = torch.ones_like(profile)
    scales[:, SHAPE] += profile[:, SHAPE].square().sum(1, keepdim=True)
    return scales


def made_round(result: Match) -> tuple[Tensor, Tensor]:
    """The signal-to-noise ratio and the variances of η that the profile would have with no ellipticity."""
    profile, size = result.profile.clone(), result.slopes.shape[-2]
    profile[:, SHAPE] = 0
    stretched = _stretched(profile, size, size)
    model = result.flux * disc(stretched, profile[:, POWER, None, None, None].exp())
    fisher = _fisher(_slopes(profile, model, stretched), result.sensitivity)
    return fisher[:, FLUX, FLUX].sqrt(), covariance(profile, fisher, 1e-3).diagonal(dim1=1, dim2=2)[:, SHAPE]


def _stretched(profile: Tensor, grid: int, size: int) -> Tensor:
    radius = size / 64 * profile[:, RADIUS].exp()
    return stamps.stretched_frequency(radius, ellipticity(profile[:, SHAPE]), grid)[:, None]


def _slopes(profile: Tensor, model: Tensor, s: Tensor) -> Tensor:
    size, columns = model.shape[-2], profile[..., None, None]
    kx, ky = (2 * math.pi * size / 64 * k for k in stamps.frequencies(size, model.device))
    power, eta = columns[:, [POWER]].exp(), columns[:, SHAPE]
    by_s = -power * model / (_knee(power) + s)
    by_power = -power * model * torch.log(1 + s / _knee(power)) - s * by_s * ((power + 1.44) / (power + 0.72))
    by_eta = eta / (1 + eta.square().sum(1, keepdim=True)).sqrt() * (kx**2 + ky**2)
    by_eta = (by_eta + torch.stack([kx**2 - ky**2, 2 * kx * ky])) * (by_s * (2 * columns[:, [RADIUS]]).exp())
    return torch.cat([model, 2 * s * by_s, by_power, by_eta, -kx * model, -ky * model], dim=1)


def _fisher(slopes: Tensor, sensitivity: Tensor) -> Tensor:
    imaginary = torch.arange(7, device=slopes.device) >= PLACE.start
    return inner(slopes, slopes * sensitivity) * (imaginary[:, None] == imaginary)
