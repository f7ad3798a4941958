"""A loss that counts a bias for far more than a scatter.

A squared error alone is least for an estimate that shrinks towards the training population. Here the errors of a
batch are also regressed on smooth functions of the truth and the PSF, and whatever those explain is penalised.
"""

import torch
from torch import Tensor

from radshear.models.moments import SCALES
from radshear.models.training.galaxies import E1, FLUX, INDEX, RADIUS

PENALTY = 40.0
"""How many times more a bias costs than a scatter. A small batch cannot tell them apart, and lowers this."""
USABLE = 0.35
"""Galaxies with larger errors are flagged in a run, so they do not count."""


def _bumps(values: Tensor) -> Tensor:
    """Five overlapping functions that sum to one and span the batch's values, (galaxy, 5)."""
    standard = (values - values.mean()) / values.std()
    return torch.softmax(-((standard[:, None] - torch.linspace(-2, 2, 5, device=values.device)) ** 2), dim=1)


def _explained(basis: Tensor, values: Tensor) -> Tensor:
    """The least-squares fit of (row,) values by the columns of `basis`."""
    normal = basis.T @ basis
    ridge = 1e-4 * normal.diagonal().mean() + 1e-9
    return basis @ torch.linalg.solve(normal + ridge * torch.eye(len(normal), device=basis.device), basis.T @ values)


def calibration_loss(e: Tensor, error: Tensor, first_error: Tensor, target: Tensor, psf: Tensor) -> Tensor:
    """`first_error` is before calibration, `target` is from `Examples`, and `psf` from `moments.psf_moments`."""
    true, levels, quadrupoles = target[:, E1:], psf[:, :SCALES], psf[:, SCALES : 3 * SCALES].unflatten(1, (SCALES, 2))
    kinds = (_bumps(target[:, FLUX].log().clamp(max=5))[:, None] * _bumps(target[:, RADIUS].log())[..., None]).flatten(
        1
    )
    # A weight that followed the noise would hide the very bias that is sought.
    typical = _explained(kinds, first_error.clamp(0.01, 0.6).log()).exp()
    kept = (first_error < USABLE) & (typical < USABLE)
    scale = kept / torch.hypot(typical, typical.new_tensor(0.03))

    local = torch.stack([true, quadrupoles[:, 1:5].mean(1)], dim=2)
    broad = [true.square().sum(1, keepdim=True) - 0.2, target[:, INDEX, None].log() - 0.2]
    factors = torch.cat([*(value * _bumps(typical.log()) for value in broad), 0.3 * (levels - levels.mean(0))], dim=1)
    basis = torch.cat(
        [(local[..., None] * kinds[:, None, None]).flatten(2), true[..., None] * factors[:, None], quadrupoles.mT],
        dim=2,
    )
    residual = ((e - true) * scale[:, None]).flatten()
    bias = _explained((basis * scale[:, None, None]).flatten(0, 1), residual)
    likelihood = (e.detach() - true).square().mean(1) / (2 * error**2) + (error / first_error).log()
    return residual.square().mean() + PENALTY * bias.square().mean() + (likelihood * (first_error < USABLE)).mean()
