"""What each network is given, and what it is trained to minimise."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, fft

from radshear.models.chain import Chain, shape_inputs
from radshear.models.deblender import compress
from radshear.models.stamps import Stamps
from radshear.models.training.draw import Examples

BETA = 1e-4
"""The weight of the KL term in Eq. 14."""


class Objective(NamedTuple):
    """`prepare` runs the networks upstream, once a block. `loss` takes a batch of what it returns."""

    prepare: Callable[[Chain, Examples], tuple[Tensor, ...]]
    loss: Callable[..., Tensor]


def _log_error(difference: Tensor) -> Tensor:
    """The log of each stamp's summed squares, so that bright and faint galaxies count alike."""
    return (difference.square().sum((1, 2, 3)) + 1).log().mean()


def _deconvolver_loss(chain: Chain, dirty: Tensor, psf: Tensor, unit: Tensor, blended: Tensor) -> Tensor:
    stamps = Stamps(dirty, psf, unit)
    estimate = chain.deconvolver(stamps)
    through_psf = fft.irfft2(stamps.response * fft.rfft2(estimate - blended))
    return _log_error(compress(estimate) - compress(blended)) + _log_error(through_psf)


def _deblender_loss(chain: Chain, reconstruction: Tensor, isolated: Tensor) -> Tensor:
    mean, log_variance = chain.deblender.encode(reconstruction)
    decoded = chain.deblender.decoder(mean + torch.randn_like(mean) * torch.exp(log_variance / 2))
    divergence = (mean**2 + log_variance.exp() - 1 - log_variance).sum(1).mean() / 2
    return _log_error(decoded.float() - compress(isolated)) + BETA * divergence


def _shape_inputs(chain: Chain, examples: Examples) -> tuple[Tensor, ...]:
    reconstructed = chain.reconstruct(examples.stamps)
    with torch.autocast(examples.blended.device.type, enabled=False):
        return *shape_inputs(examples.stamps, *reconstructed), examples.ellipticity


def _shape_loss(chain: Chain, images: Tensor, adaptive: Tensor, psf: Tensor, e: Tensor) -> Tensor:
    """Squared error for the mean and a Gaussian likelihood for the deviation, neither pulling on the other."""
    with torch.autocast(e.device.type, enabled=False):
        mean, deviation = chain.shape(images, adaptive, psf)
    error = (mean - e).square().mean(1)
    likelihood = error.detach() / (2 * deviation**2) + deviation.log()
    return (error / (deviation.detach() ** 2 + 0.015**2) + 0.5 * likelihood).mean()


OBJECTIVES = {
    "deconvolver": Objective(lambda _, examples: (*examples.stamps, examples.blended), _deconvolver_loss),
    "deblender": Objective(
        lambda chain, examples: (chain.deconvolver(examples.stamps), examples.isolated), _deblender_loss
    ),
    "shape": Objective(_shape_inputs, _shape_loss),
}
