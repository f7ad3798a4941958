"""The ellipticities that the networks are trained on, and the removal of their pull."""

import math

import torch
from torch import Tensor

WIDTH, LIMIT = 0.36, 0.9
"""Each component is Gaussian with this width, and |e| stops at the limit."""
_BEYOND = math.exp(-(LIMIT**2) / (2 * WIDTH**2))
VARIANCE = WIDTH**2 - LIMIT**2 / 2 * _BEYOND / (1 - _BEYOND)
"""Of one component."""


def draw_ellipticity(uniform: Tensor) -> Tensor:
    """(galaxy, 2) ellipticities from as many uniform deviates."""
    modulus = WIDTH * torch.sqrt(-2 * torch.log1p(-uniform[:, 0] * (1 - _BEYOND)))
    return torch.view_as_real(torch.polar(modulus, 2 * math.pi * uniform[:, 1]))


def remove_prior(mean: Tensor, deviation: Tensor) -> tuple[Tensor, Tensor]:
    """The estimate and 1σ error that the data alone give, from the posterior's mean and deviation.

    A posterior mean is shrunk by 1 - deviation²/VARIANCE. Where the data say nothing, the error
    returned is over 1.
    """
    shrinkage = (1 - deviation**2 / VARIANCE).clamp(min=0.05)
    return mean / shrinkage[:, None], deviation / shrinkage.sqrt()
