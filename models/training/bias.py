"""A loss that counts a bias for far more than a scatter.

A squared error alone is least for an estimate that shrinks towards the training population. Here the errors of a
batch are also regressed on smooth functions of the truth and the PSF, and whatever those explain is penalised.
"""

import torch
from torch import Tensor

from radshear.models import moments
from radshear.models.training.galaxies import E1, FLUX, INDEX, RADIUS
from radshear.models.weighting import SHAPE_NOISE

SLOPE_PENALTY, LEAK_PENALTY = 30.0, 250.0
"""How many times more than a scatter a bias costs: one along the true shape, and one along the PSF's."""
USABLE = 0.4
"""Galaxies with larger errors are flagged in a run, so they do not count."""
SHARP, LOOSEST = 0.1, 0.17
"""Where errors are over the first, holding the slope costs much scatter. Its penalty falls, to this share."""
ROUND = 0.3
"""Real populations are rounder than the training one. So in the biases and the stated error, this |e| counts half."""
OUTLYING = 3.0
"""Errors of more than so many times the usual count linearly."""
TROUBLED = 0.4
"""What a galaxy with any of the `Examples.troubles` counts for in the scatter."""
IRREGULAR = 0.08
"""What one with clumps or a nucleus counts for in the stated error. Many cannot be told from smooth ones."""


def _bumps(values: Tensor) -> Tensor:
    """Five overlapping functions that sum to one and span the batch's values, (galaxy, 5)."""
    standard = (values - values.mean()) / values.std()
    return torch.softmax(-((standard[:, None] - torch.linspace(-2, 2, 5, device=values.device)) ** 2), dim=1)


def _products(first: Tensor, second: Tensor) -> Tensor:
    """Each of the last axis of `first`, (galaxy, ..., i), times each of `second`, (galaxy, j)."""
    return (first[..., None] * second.view(len(second), *[1] * (first.dim() - 1), -1)).flatten(-2)


def _explained(basis: Tensor, values: Tensor) -> Tensor:
    """The least-squares fit of `values` by the last axis of `basis`, flattened."""
    basis, values = basis.flatten(0, -2), values.flatten()
    normal = basis.T @ basis
    ridge = 1e-4 * normal.diagonal().mean() + 1e-9
    return basis @ torch.linalg.solve(normal + ridge * torch.eye(len(normal), device=basis.device), basis.T @ values)


def unbiased_loss(
    e: Tensor, error: Tensor, first_error: Tensor, weight: Tensor, target: Tensor, troubles: Tensor, psf: Tensor
) -> Tensor:
    """`first_error` is the shape network's, `weight` the lensing weight, and `psf` from `moments.psf_moments`.

    `target` and `troubles` are from `Examples`.
    """
    true, levels, quadrupoles = target[:, E1:], psf[:, : moments.SCALES], moments.quadrupoles(psf)
    sizes, flatness = _bumps(target[:, RADIUS].log()), true.square().sum(1)
    kinds = _products(sizes, _bumps(target[:, FLUX].log().clamp(max=5)))
    traits = torch.stack([flatness - 0.2, target[:, INDEX].log() - 0.2], dim=1)
    # A weight that followed the noise would hide the very bias that is sought.
    typical = _explained(kinds, first_error.clamp(0.01, 0.6).log()).exp()
    kept, plain, common = first_error < USABLE, ~troubles.any(1), 2 / (1 + flatness / ROUND**2)
    scale = (kept / torch.hypot(typical, typical.new_tensor(0.02)))[:, None]
    scatter = OUTLYING**2 * ((1 + 2 * ((e - true) * scale).square().mean(1) / OUTLYING**2).sqrt() - 1)

    depths, sharp = _bumps(typical.log()), 1 / (1 + (typical[:, None] / SHARP) ** 2)
    details = torch.cat([kinds, _products(traits, depths), 0.3 * (levels - levels.mean(0))], dim=1)
    vote = scale * (sharp.clamp(min=LOOSEST) * (plain * common)[:, None]).sqrt()
    slope = _explained(
        _products((true * vote)[..., None], torch.cat([depths, sharp**2 * details], dim=1)), (e - true) * vote
    )

    # A lensing weight follows the noise, and so does the error of e. It is their product that must not lean.
    leaning = [
        _products(quadrupoles[:, 1:5].mean(1)[..., None], torch.cat([kinds, _products(traits, sizes)], dim=1)),
        _products(quadrupoles.unflatten(1, (-1, 2)).mean(2).mT, sizes),
    ]
    vote = (plain * common).sqrt()[:, None]
    weighted = (e - true) * weight[:, None] * SHAPE_NOISE**2 / SHARP
    leak = _explained(torch.cat(leaning, dim=2) * vote[..., None], weighted * vote)

    likelihood = (e.detach() - true).square().mean(1) / (2 * error**2) + (error / first_error).log()
    # Real counts rise towards faint galaxies, so one that looks faint is likely to be fainter still.
    counts = (1 + (10 / target[:, FLUX].clamp(min=4)) ** 3) / 2
    likelihood = likelihood * kept * common * counts * torch.where(troubles[:, :2].any(1), IRREGULAR, 1)
    bias = SLOPE_PENALTY * slope.square().mean() + LEAK_PENALTY * leak.square().mean()
    return (scatter * torch.where(plain, 1, TROUBLED)).mean() + bias + likelihood.mean()
