"""The spectra of training galaxies.

A stamp's *cast* is (galaxy, 7): the target, then its neighbours. Places count from the target, and they and
the half-light radii are in the stamp's pixels. Flux is in units of the image's noise.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from radshear.models import stamps
from radshear.models.training.bank import Bank

FLUX, X, Y, RADIUS, INDEX, E1, E2 = range(7)
KNOTS = 24
"""The most clumps in a galaxy."""


def galaxy_spectra(bank: Bank, galaxies: Tensor, size: int) -> Tensor:
    """(galaxy, 7) as Sérsic profiles of unit flux at the origin, (galaxy, size, size // 2 + 1)."""
    knee, first, last = bank.profile_axes
    s = stamps.stretched_frequency(galaxies[:, RADIUS], galaxies[:, E1:], size)
    row = (2 * torch.log(galaxies[:, INDEX] / first) / torch.log(last / first) - 1)[:, None, None].expand_as(s)
    grid = torch.stack([(s - knee) / (s + knee), row], dim=-1).flatten(0, 1)[None]
    return functional.grid_sample(bank.profile[None, None], grid, padding_mode="border", align_corners=True).view_as(s)


def with_structure(smooth: Tensor, galaxies: Tensor, clumpy: Tensor, nucleated: Tensor) -> Tensor:
    """`galaxy_spectra` with some of the light of the chosen galaxies moved into clumps, or into a central point."""
    count, size, device = len(smooth), smooth.shape[1], smooth.device
    uniform = torch.rand(4, count, device=device)
    in_clumps, in_nucleus = clumpy * 0.05 * 10 ** uniform[0], nucleated * 0.02 * 15 ** uniform[1]
    present = torch.arange(KNOTS, device=device) < (3 * (KNOTS / 3) ** uniform[2])[:, None]
    light = present * (0.3 + torch.rand(count, KNOTS, device=device))
    light = light * (in_clumps / light.sum(1))[:, None]

    e = torch.complex(galaxies[:, E1], galaxies[:, E2])[:, None]
    place = torch.complex(*torch.randn(2, count, KNOTS, device=device))
    place = 0.85 * galaxies[:, RADIUS, None] * (place + e * place.conj()) / (1 - e.abs() ** 2).sqrt()
    width = (0.2 * uniform[3] * galaxies[:, RADIUS])[:, None, None]
    kx, ky = (2 * math.pi * k.flatten() for k in stamps.frequencies(size, device))
    along_x, along_y = (
        torch.exp(-1j * k * part[..., None] - (k * width) ** 2 / 2) for k, part in ((kx, place.real), (ky, place.imag))
    )
    clumps = (light[..., None] * along_y).transpose(1, 2) @ along_x
    return clumps + torch.addcmul(in_nucleus[:, None, None], (1 - in_clumps - in_nucleus)[:, None, None], smooth)
