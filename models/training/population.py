"""Random casts, broader than any one population. Their FLUX column holds a signal-to-noise ratio."""

import math
from functools import cache

import torch
from torch import Tensor

from radshear.models.prior import draw_ellipticity
from radshear.models.stamps import frequencies
from radshear.models.training.galaxies import FLUX, RADIUS, X, Y

CLUMPY, NUCLEATED = 0.15, 0.08
"""Shares of the targets."""
COUNT_SLOPE = 0.9
DENSITY = 4.0
"""Galaxies in a stamp whose signal-to-noise ratio is above 1, at the paper's depth."""
NEAR = 0.35
"""Two neighbours lie within this fraction of the stamp's width, and one beyond."""
COMPANIONS = 0.1
"""The share of targets with a clustered companion."""
FOUND = 4.3
"""The signal-to-noise ratio at which a run finds a neighbour."""
MISSED_POWER = 10.0
"""The summed squares of the signal-to-noise ratios of those that it misses, in a stamp's area."""
MISSED_RADII = (0.01, 0.02, 0.04)
"""Three sizes that stand for theirs, over the stamp's width."""


def draw_casts(count: int, size: int, bright_share: float, device: torch.device) -> Tensor:
    """(count, 5, 7), from torch's global random state."""

    def uniform(*shape: int) -> Tensor:
        return torch.rand(count, *shape, device=device)

    def log_normal(median: Tensor | float, width: float, *shape: int) -> Tensor:
        return median * torch.exp(width * torch.randn(count, *shape, device=device))

    snr = torch.where(uniform() < bright_share, 60 * 25 ** uniform(), log_normal(20, 0.75).clamp(3, 1000))
    depth = 3 ** (2 * uniform(1) - 1)
    inner = math.pi * NEAR**2
    expected = DENSITY * torch.tensor([inner / 2, inner / 2, 1 - inner, 0.5], device=device)
    others = (depth * (expected / uniform(4)) ** (1 / COUNT_SLOPE)).clamp(max=300)
    others[:, 3] *= uniform() < COMPANIONS

    radius = torch.cat([log_normal(0.045, 0.8, 1), log_normal(0.016 * others.clamp(min=1) ** 0.3, 0.6, 4)], dim=1)
    distance = torch.cat([0 * depth, _distances(uniform(2), uniform(1)), 0.3 * uniform(1) ** (1 / 1.2)], dim=1)
    place = torch.view_as_real(torch.polar(size * distance, 2 * math.pi * uniform(5)))
    columns = [
        torch.cat([snr[:, None], others], dim=1)[..., None],
        place,
        size * radius.clamp(0.002, 0.33)[..., None],
        log_normal(1.25, 0.4, 5, 1).clamp(0.5, 4),
        draw_ellipticity(uniform(5, 2).flatten(0, 1)).view(count, 5, 2),
    ]
    return torch.cat(columns, dim=2)


def _distances(near: Tensor, far: Tensor) -> Tensor:
    """Of the three unrelated neighbours, over the stamp's width, from (count, 2) and (count, 1) uniform deviates."""
    return torch.cat([NEAR * near.sqrt(), NEAR + 0.3 * far], dim=1)


@cache
def mean_shifts(size: int, device: torch.device) -> Tensor:
    """Each neighbour's `stamps.shift` on the wide grid, averaged over its places. The companion's is left at zero.

    The real sky goes on for ever, so its mean light is not seen. Here it would be a round halo about the target.
    """
    quantiles = (torch.arange(64, device=device)[:, None] + 0.5) / 64
    k = 2 * math.pi * size * torch.hypot(*torch.broadcast_tensors(*frequencies(2 * size, device)))
    means = torch.special.bessel_j0(_distances(quantiles.expand(-1, 2), quantiles)[..., None, None] * k).mean(0)
    # So few places do not cancel on the finest scales, where the true mean is nil.
    return torch.cat([means, 0 * k[None]]) * torch.exp(-((k / 60) ** 4))


def found_by_a_run(casts: Tensor, size: int) -> Tensor:
    """Which neighbours a run would fit apart from the target, (count, neighbour).

    One is found if enough of it is left once the target's flux, place, size and shape have taken up what they can.
    """
    target, others = casts[:, :1], casts[:, 1:]
    first, second = (0.5 * part[..., RADIUS] ** 2 + (size / 64) ** 2 for part in (target, others))
    apart = (others[..., X] ** 2 + others[..., Y] ** 2) / (first + second)
    absorbed = 4 * first * second / (first + second) ** 2 * torch.exp(-apart) * (1 + apart + apart**2 / 2)
    left = others[..., FLUX] * (1 - absorbed).clamp(min=0).sqrt()
    # One that rivals the target would have been listed.
    return (left + torch.randn_like(left) > FOUND) | (others[..., FLUX] > 0.6 * target[..., FLUX])
