"""Fixed steerable features of a stamp and of its PSF.

Each is a projection on exp(imφ) times a radial profile, so it turns by m times the image's angle.
They hand the shape network the weighted moments that it would otherwise take long to learn.
"""

import torch
from torch import Tensor, fft

from radshear.models.stamps import Stamps, band, frequencies, mode_counts

SCALES = 8
ADAPTATIONS = 8
GALAXY_ORDERS = (0, 1, 2, 3, 4)
PSF_ORDERS = (0, 2, 4)
PSF_FIELDS = [order for order in PSF_ORDERS for _ in range(SCALES)]
TRAITS = SCALES * len(PSF_ORDERS)


def _widths(size: int, device: torch.device) -> Tensor:
    """Gaussian widths in pixels, (SCALES, 1, 1), from a 90th to a fifth of the stamp."""
    return (size / 90 * 1.5 ** torch.arange(SCALES, device=device))[:, None, None]


def _parts(values: Tensor, order: int) -> Tensor:
    """Complex (scale, ...) as real (feature, ...): each scale's real part, then its imaginary if m > 0."""
    return torch.view_as_real(values).movedim(-1, 1).flatten(0, 1) if order else values.real


def galaxy_templates(size: int) -> Tensor:
    """z^m exp(-|z|²/2s²) about the stamp's centre, of unit norm: (feature, size²), by order and then s."""
    offset = torch.arange(size, dtype=torch.float64) - (size - 1) / 2
    z = offset[None, :] + 1j * offset[:, None]
    templates = []
    for order in GALAXY_ORDERS:
        template = z**order * torch.exp(-(z.abs() ** 2) / (2 * _widths(size, z.device) ** 2))
        templates.append(_parts(template / template.abs().square().sum((1, 2), keepdim=True).sqrt(), order))
    return torch.cat(templates).flatten(1).float()


def psf_moments(response: Tensor) -> Tensor:
    """The log sensitivity at each scale, and its harmonics relative to it: (galaxy, feature)."""
    size = response.shape[-2]
    kx, ky = frequencies(size, response.device)
    k = torch.complex(*torch.broadcast_tensors(kx, ky))
    scaled = (2 * torch.pi * k.abs() * _widths(size, k.device)) ** 2
    rings = scaled * torch.exp(-scaled / 2) * mode_counts(size, k.device)
    rings = rings / rings.sum((1, 2), keepdim=True)
    power = response.flatten(1) ** 2
    level = power @ rings.flatten(1).T + 1e-4
    features = [level.log() / 2]
    for order in PSF_ORDERS[1:]:
        harmonics = power @ _parts(rings * k.sgn() ** order, order).flatten(1).T
        features.append(4 * harmonics / level.repeat_interleave(2, dim=1))
    return torch.cat(features, dim=1)


def quadrupoles(psf: Tensor) -> Tensor:
    """Those of `psf_moments`, from the finest scale: (galaxy, SCALES, 2)."""
    return psf[:, SCALES : 3 * SCALES].unflatten(1, (SCALES, 2))


def hexadecapoles(psf: Tensor) -> Tensor:
    """Likewise the harmonics of the fourth order."""
    return psf[:, 3 * SCALES :].unflatten(1, (SCALES, 2))


def psf_traits(response: Tensor) -> Tensor:
    """The PSF's moments without their angles, (galaxy, TRAITS): these say whether it is familiar."""
    features = psf_moments(response)
    return torch.cat([features[:, :SCALES], features[:, SCALES:].unflatten(1, (-1, 2)).norm(dim=2)], dim=1)


def adaptive_moments(reconstruction: Tensor, deblended: Tensor) -> Tensor:
    """e1, e2 and the log size of the reconstruction, then of the deblended galaxy: (galaxy, 6).

    Each comes from an elliptical Gaussian weight that adapts to the image, starting on the deblended galaxy.
    """
    size = deblended.shape[-1]
    kx, ky = frequencies(size, deblended.device)
    offset = torch.arange(size, device=kx.device) - (size - 1) / 2
    x, y = (grid.flatten() for grid in torch.meshgrid(offset, offset, indexing="xy"))
    terms = torch.stack([(x**2 + y**2) / 2, (x**2 - y**2) / 2, x * y])
    # A little round smoothing removes the ringing of the band's edge.
    smoothing = (size / 80) ** 2
    kernel = torch.exp(-2 * torch.pi**2 * smoothing * (kx**2 + ky**2))
    identity = torch.tensor([1.0, 0, 0], device=kx.device)
    shape = 8 * smoothing * identity.expand(len(deblended), 3)
    features: list[Tensor] = []
    for image in (deblended, reconstruction):
        light = fft.irfft2(fft.rfft2(image) * kernel).flatten(1).clamp(min=0) + 1e-6
        for _ in range(ADAPTATIONS):
            inverse = shape * (2 * identity - 1) / (shape[:, :1] ** 2 - shape[:, 1:].square().sum(1, keepdim=True))
            weighted = light * torch.exp(-(inverse @ terms).clamp(max=30))
            shape = 2 * (weighted @ terms.T) / weighted.sum(1, keepdim=True) + 0.1 * smoothing * identity
        stretch = shape[:, 1:].square().sum(1, keepdim=True)
        area = (shape[:, :1] ** 2 - stretch).sqrt()
        features = [shape[:, 1:] / (shape[:, :1] + area - smoothing), torch.log(area / smoothing) / 2 - 1, *features]
    return torch.cat(features, dim=1)


def with_round_psf(stamps: Stamps, reconstruction: Tensor, deblended: Tensor, exact: bool) -> Tensor:
    """The facet and the deblended galaxy as a round PSF would show them, (galaxy, 2, n, n).

    The facet is the reconstruction under the round PSF plus the matched-filtered residual. It keeps
    all the signal, and the real PSF's shape enters only through the reconstruction's errors. If `exact`, the
    residual is taken through the whole PSF.
    """
    response, size = stamps.response, stamps.dirty.shape[-1]
    kx, ky = frequencies(size, response.device)
    radius = torch.sqrt(kx**2 + ky**2).flatten() * size
    rings = (1 - (radius - torch.arange(size // 2 + 1, device=radius.device)[:, None]).abs()).clamp(min=0)
    counted = rings * mode_counts(size, radius.device).flatten()
    profile = response.flatten(1) ** 2 @ (counted / counted.sum(1, keepdim=True)).T
    round_response = (profile @ rings + 1e-6).sqrt().view_as(response)
    model = fft.rfft2(reconstruction)
    residual = (
        (fft.rfft2(stamps.dirty) - (stamps.observe(reconstruction) if exact else response * model))
        * response
        / round_response
    )
    spectra = torch.cat([round_response * model + residual, round_response * fft.rfft2(deblended)], dim=1)
    return fft.irfft2(spectra * band(size, radius.device))
