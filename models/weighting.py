"""A galaxy's lensing weight. Runs apply it, and training sees that it selects no shape that lines up with the PSF."""

import torch
from torch import Tensor

SHAPE_NOISE = 0.2
"""The spread of one component of e that the weights assume."""
HALF_ERROR = 0.2
"""The error of e at which a weight is halved. It is all but gone by the time the galaxy is flagged."""
HALF_SNR = 12.0
"""Likewise the signal-to-noise ratio, unless the catalogue's own limit is near that."""
HALF_FINAL_ERROR = 0.3
"""Likewise the error that the networks state."""


def trust(e_err: Tensor) -> Tensor:
    """The factor by which the networks' own error lowers a `lensing_weight`."""
    return torch.sigmoid(20 * torch.log(HALF_FINAL_ERROR / e_err))


def lensing_weight(snr: Tensor, eta_variance: Tensor, lowest_snr: float = 0.0) -> Tensor:
    """From the galaxy made round: its signal-to-noise ratio, and the variances of η = 2e, (galaxy, 2)."""
    variance = eta_variance.mean(1) / 4
    taper = torch.sigmoid(4 * torch.log(HALF_ERROR**2 / variance))
    taper *= torch.sigmoid(10 * torch.log(snr / max(HALF_SNR, 1.6 * lowest_snr)))
    return torch.nan_to_num(taper / (SHAPE_NOISE**2 + variance))
