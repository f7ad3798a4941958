"""The training bank: the PSFs and noise of many observations, remade from a seed."""

import numpy as np
import torch

from radshear.models.training.bank import Bank
from radshear.pipeline.imaging.confusion import cells
from radshear.pipeline.imaging.operator import Tile
from radshear.pipeline.imaging.psf import choose_pixel, psf_and_noise
from radshear.pipeline.imaging.weights import Scheme, Weighting
from radshear.pipeline.simulation.layout import read_layout
from radshear.pipeline.simulation.track import follow
from radshear.pipeline.sky import sersic
from radshear.pipeline.visibilities import Coverage, uv_radius

SCHEMES: tuple[Scheme, ...] = ("optimal",) * 6 + ("briggs", "briggs", "natural", "uniform")
FIELD_PIXELS = 25_200


def build_bank(layouts: list[str], observations: int, facet_size: int, seed: int) -> Bank:
    """Draw declinations, tracks, weights and levels of confusion, taking `layouts` in turn."""
    rng = np.random.default_rng(seed)
    arrays = [read_layout(name) for name in layouts]
    psfs, noises = [], []
    for number in range(observations):
        layout = arrays[number % len(arrays)]
        latitude = layout.site[1]
        dec = float(np.clip(latitude + rng.normal(0, 22), max(latitude - 55, -88), min(latitude + 55, 88)))
        length = min(rng.uniform(3, 11), 8)
        start = -length / 2 + rng.uniform(-1, 1) * (8 - length) / 3
        uvw = follow(layout, dec, (start, start + length), round(12 * length)).uvw
        angle = rng.uniform(0, np.pi)
        uvw[:, :2] = uvw[:, :2] @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        pixel = choose_pixel(uvw) * np.exp(rng.normal(0, 0.1))

        # The unsubtracted sky's power over the thermal noise's: about 1 after subtraction, 60 before.
        power = 10 ** rng.uniform(-1.7, 2) / (1 + (uv_radius(uvw) * pixel / 10 ** rng.uniform(-1.8, -0.8)) ** 2) ** 2
        variance = 1 + power * cells(uvw, FIELD_PIXELS * pixel).total()
        scheme = SCHEMES[rng.integers(len(SCHEMES))]
        weight = Weighting(scheme, facet_size * pixel, robust=rng.uniform(-1, 0.5)).normalised(
            uvw, np.ones(len(uvw)), variance
        )
        tile = Tile((0.0, dec), (facet_size, facet_size), pixel)
        psf, noise = psf_and_noise(Coverage.sharp(uvw, tile.centre), weight, variance, tile, 0, facet_size)
        psfs.append(psf)
        noises.append(noise / noise.max())
    return Bank(
        torch.from_numpy(np.stack(psfs)),
        torch.from_numpy(np.stack(noises)),
        torch.from_numpy(sersic.table()).float(),
        torch.tensor([sersic.KNEE, *sersic.INDEX_RANGE]),
    )
