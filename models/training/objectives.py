"""The stages of training: what each is given, what it changes, and what it minimises."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, fft

from radshear.models import matching, psf_autoencoder
from radshear.models.chain import Chain
from radshear.models.deblender import compress
from radshear.models.stamps import Stamps
from radshear.models.training.bias import unbiased_loss
from radshear.models.training.draw import Examples
from radshear.models.training.recipe import Recipe
from radshear.models.training.turned import VERSIONS
from radshear.models.weighting import SHAPE_NOISE, lensing_weight, trust

LOUDEST = 0.6
"""The denoiser's noise, on stamps scaled to the unit range."""


class Stage(NamedTuple):
    """`prepare` runs the networks upstream, once a block. `loss` takes a batch of what it returns."""

    network: str
    changes: tuple[str, ...]
    """What the names of the parameters that it trains begin with."""
    prepare: Callable[[Chain, Recipe, Examples], tuple[Tensor, ...]]
    loss: Callable[..., Tensor]


def _log_error(difference: Tensor) -> Tensor:
    """The log of each stamp's summed squares, so that bright and faint galaxies count alike."""
    return (difference.square().sum((1, 2, 3)) + 1).log().mean()


def _denoiser_loss(chain: Chain, _: Recipe, blended: Tensor) -> Tensor:
    low, high = blended.amin((2, 3), keepdim=True), blended.amax((2, 3), keepdim=True)
    clean, sigma = (blended - low) / (high - low), LOUDEST * torch.rand_like(low)
    return (chain.deconvolver.denoiser(clean + sigma * torch.randn_like(clean), sigma).float() - clean).abs().mean()


def _deconvolver_loss(chain: Chain, _: Recipe, blended: Tensor, *parts: Tensor) -> Tensor:
    stamps = Stamps(*parts)
    estimate = chain.deconvolver(stamps)
    through_psf = fft.irfft2(stamps.response * fft.rfft2(estimate - blended))
    return _log_error(compress(estimate) - compress(blended)) + _log_error(through_psf)


def _deblender_inputs(chain: Chain, recipe: Recipe, examples: Examples) -> tuple[Tensor, ...]:
    return examples.blended if recipe.deblend_truth else chain.deconvolver(examples.stamps), examples.isolated


def _deblender_loss(chain: Chain, recipe: Recipe, blended: Tensor, isolated: Tensor) -> Tensor:
    """Eq. 14. A reconstruction's errors vary so much with its brightness that they are taken in the log."""
    predicted, divergence = chain.deblender.predict(blended)
    difference = predicted - compress(isolated)
    error = difference.square().sum((1, 2, 3)).mean() if recipe.deblend_truth else _log_error(difference)
    return error + recipe.beta * divergence


def _autoencoder_loss(chain: Chain, _: Recipe, psf: Tensor) -> Tensor:
    autoencoder = chain.shape.psf_encoder
    assert isinstance(autoencoder, psf_autoencoder.PsfAutoencoder)
    return (autoencoder.decoder(autoencoder(psf)).float() - psf_autoencoder.scaled(psf)).square().mean()


def _noiseless_inputs(chain: Chain, _: Recipe, examples: Examples) -> tuple[Tensor, ...]:
    galaxy = examples.isolated
    stamps = examples.stamps._replace(dirty=fft.irfft2(examples.stamps.observe(galaxy)))
    with torch.autocast(galaxy.device.type, enabled=False):
        return *chain.shape.inputs(stamps, galaxy, galaxy), examples.ellipticity


def _shape_inputs(chain: Chain, _: Recipe, examples: Examples) -> tuple[Tensor, ...]:
    reconstructed = chain.reconstruct(examples.stamps)
    with torch.autocast(examples.blended.device.type, enabled=False):
        return *chain.shape.inputs(examples.stamps, *reconstructed), examples.ellipticity


def _shape_loss(chain: Chain, _: Recipe, images: Tensor, adaptive: Tensor, psf: Tensor, e: Tensor) -> Tensor:
    """Squared error for the mean and a Gaussian likelihood for the deviation, neither pulling on the other."""
    with torch.autocast(e.device.type, enabled=False):
        mean, deviation, _hidden = chain.shape.posterior(images, adaptive, psf)
    error = (mean - e).square().mean(1)
    likelihood = error.detach() / (2 * deviation**2) + deviation.log()
    return (error / (deviation.detach() ** 2 + 0.015**2) + 0.5 * likelihood).mean()


def _refiner_inputs(chain: Chain, recipe: Recipe, examples: Examples) -> tuple[Tensor, ...]:
    inputs = _shape_inputs(chain, recipe, examples)[:3]
    with torch.autocast(examples.blended.device.type, enabled=False):
        match, arguments = chain.shape.refiner_inputs(examples.stamps, *inputs)
        return examples.target, examples.troubles, lensing_weight(*matching.made_round(match)), *arguments


def _refiner_loss(chain: Chain, _: Recipe, target: Tensor, troubles: Tensor, weight: Tensor, *inputs: Tensor) -> Tensor:
    assert chain.shape.refiner
    with torch.autocast(target.device.type, enabled=False):
        _hidden, psf, _e, first_error = inputs[:4]
        e, error = chain.shape.refiner(*inputs)
        return unbiased_loss(e, error, first_error, weight, target, troubles, psf)


def _leak_inputs(chain: Chain, recipe: Recipe, examples: Examples) -> tuple[Tensor, ...]:
    """The weights, shapes and `leak.terms` of `turned.draw_turned`, each as (galaxy, version, ...)."""
    inputs = _shape_inputs(chain, recipe, examples)[:3]
    with torch.autocast(examples.blended.device.type, enabled=False):
        match, e, error, terms = chain.shape.refined(examples.stamps, *inputs)
        weight = lensing_weight(*matching.made_round(match)) * trust(error) * SHAPE_NOISE**2
        return tuple(part.unflatten(0, (VERSIONS, -1)).transpose(0, 1) for part in (weight[:, None], e, *terms))


def _leak_loss(chain: Chain, _: Recipe, weight: Tensor, e: Tensor, traits: Tensor, leans: Tensor) -> Tensor:
    """The most elliptical PSFs leave the most noise, so they count for less."""
    assert chain.shape.leak
    with torch.autocast(e.device.type, enabled=False):
        left = (50 * weight * (e - chain.shape.leak(traits, leans))).mean(1)
        return (left.square() / (0.15 + leans[:, 0, 0].square().sum(1, keepdim=True))).mean()


_SHAPE = ("trunk", "head", "psf_encoder.0", "psf_encoder.2")
STAGES = {
    "denoiser": Stage("deconvolver", ("denoiser",), lambda _, __, examples: (examples.blended,), _denoiser_loss),
    "deconvolver": Stage(
        "deconvolver", ("",), lambda _, __, examples: (examples.blended, *examples.stamps), _deconvolver_loss
    ),
    "deblender": Stage("deblender", ("",), _deblender_inputs, _deblender_loss),
    "autoencoder": Stage(
        "shape",
        ("psf_encoder.encoder", "psf_encoder.decoder"),
        lambda _, __, examples: (examples.stamps.psf,),
        _autoencoder_loss,
    ),
    "pretraining": Stage("shape", _SHAPE, _noiseless_inputs, _shape_loss),
    "shape": Stage("shape", _SHAPE, _shape_inputs, _shape_loss),
    "refiner": Stage("shape", ("refiner",), _refiner_inputs, _refiner_loss),
    "leak": Stage("shape", ("leak",), _leak_inputs, _leak_loss),
}
