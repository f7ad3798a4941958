"""The training bank: the PSFs and noise of many observations, and any patches of sky, remade from a seed."""

from pathlib import Path

import numpy as np
import torch
import xarray as xr

from radshear.catalogues.errors import InputError
from radshear.models import stamps
from radshear.models.architecture import FACET_SIZE
from radshear.models.training.bank import Bank
from radshear.models.training.recipe import Recipe
from radshear.pipeline.imaging.confusion import cells
from radshear.pipeline.imaging.operator import Tile
from radshear.pipeline.imaging.psf import choose_pixel, psf_and_noise
from radshear.pipeline.imaging.weights import Scheme, Weighting
from radshear.pipeline.simulation import patches
from radshear.pipeline.simulation.layout import Layout, read_layout
from radshear.pipeline.simulation.track import follow
from radshear.pipeline.sky import sersic
from radshear.pipeline.visibilities import Coverage, uv_radius

SCHEMES: tuple[Scheme, ...] = ("optimal",) * 12 + ("briggs", "briggs", "natural", "uniform")
THINNED = 0.25
"""The share of observations that lack up to three quarters of the dishes."""
UPRIGHT = 0.5
"""The share that are not turned. Real PSFs lie so on a facet's square grid, which changes what leaks from them."""
FIELD_PIXELS = 25_200
Beams = tuple[np.ndarray, np.ndarray]
"""A PSF and its noise's autocovariance."""


def build_bank(recipe: Recipe) -> Bank:
    """All that `recipe` trains on."""
    rng, arrays = np.random.default_rng(recipe.seed), [read_layout(name) for name in recipe.layouts]
    own = [beams for path in recipe.stores for beams in _stored(path)]
    casts = [np.zeros((0, patches.CAST, 7), np.float32)]
    if recipe.data == "wideset":
        skies = patches.wide_set(recipe.patches, recipe.patch_size, recipe.seed, recipe.catalogue)
        casts = [patches.casts(sky, recipe.architecture.binning)[1] for sky in skies]
        beams = own or [paper_beams(arrays[0])]
    else:
        beams = [own[number] for number in rng.integers(len(own), size=-(-recipe.observations // 2))] if own else []
        beams += [_draw(arrays[number % len(arrays)], rng) for number in range(recipe.observations - len(beams))]
    return bank_of(beams, recipe.architecture.stamp_size, casts)


def bank_of(beams: list[Beams], stamp_size: int, casts: list[np.ndarray] | None = None) -> Bank:
    """`casts` has those of each patch."""
    casts = casts or [np.zeros((0, patches.CAST, 7), np.float32)]
    images = torch.from_numpy(np.array(beams, np.float32))
    spectra = torch.fft.rfft2(torch.fft.ifftshift(images / images.amax((2, 3), keepdim=True), dim=(2, 3))).real
    psf, noise = stamps.low_frequencies(spectra, 2 * stamp_size).unbind(1)
    return Bank(
        psf,
        noise,
        torch.from_numpy(sersic.table()).float(),
        torch.tensor([sersic.KNEE, *sersic.INDEX_RANGE]),
        torch.from_numpy(np.concatenate(casts)),
        torch.arange(len(casts)).repeat_interleave(torch.tensor([len(part) for part in casts])),
    )


def paper_beams(
    layout: Layout, dec: float = -30, hours: tuple[float, float] = (-4, 4), scheme: Scheme = "briggs"
) -> Beams:
    """By default those of the paper's observation, with thermal noise alone."""
    uvw = follow(layout, dec, hours, round(12 * (hours[1] - hours[0]))).uvw
    return _image(uvw, np.ones(len(uvw)), Weighting(scheme, FACET_SIZE * choose_pixel(uvw)))


def _draw(layout: Layout, rng: np.random.Generator) -> Beams:
    """A random declination, track, set of dishes, weighting and level of confusion."""
    latitude = layout.site[1]
    dec = float(np.clip(latitude + rng.normal(0, 22), max(latitude - 55, -88), min(latitude + 55, 88)))
    length = min(rng.uniform(2, 10.5), 8)
    start = -length / 2 + rng.uniform(-1, 1) * (8 - length) / 2
    track = follow(layout, dec, (start, start + length), round(rng.uniform(7, 13) * length))
    working = rng.random(len(layout.stations)) < (rng.uniform(0.25, 0.9) if rng.random() < THINNED else 1)
    working[rng.choice(len(working), min(12, len(working)), replace=False)] = True
    uvw = track.uvw[working[track.antenna1] & working[track.antenna2]]
    angle = rng.uniform(0, np.pi) * (rng.random() > UPRIGHT)
    uvw[:, :2] = uvw[:, :2] @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    pixel = choose_pixel(uvw) * np.exp(rng.normal(0, 0.08))

    # The unsubtracted sky's power over the thermal noise's: a few hundredths after subtraction, up to 100 before.
    power = 10 ** (rng.uniform(-3.3, 0) if rng.random() < 0.7 else rng.uniform(0, 2))
    power /= (1 + (uv_radius(uvw) * pixel / 10 ** rng.uniform(-1.8, -0.7)) ** 2) ** rng.uniform(1, 2)
    variance = 1 + power * cells(uvw, FIELD_PIXELS * pixel).total()
    scheme = SCHEMES[rng.integers(len(SCHEMES))]
    return _image(uvw, variance, Weighting(scheme, FACET_SIZE * pixel, robust=rng.uniform(-1, 0.5)))


def _image(uvw: np.ndarray, variance: np.ndarray, weighting: Weighting) -> Beams:
    weight = weighting.normalised(uvw, np.ones(len(uvw)), variance)
    tile = Tile((0.0, 0.0), (FACET_SIZE, FACET_SIZE), weighting.facet_width / FACET_SIZE)
    return psf_and_noise(Coverage.sharp(uvw, tile.centre), weight, variance, tile, 0, FACET_SIZE)


def _stored(path: Path) -> list[Beams]:
    try:
        store = xr.open_zarr(path, chunks=None)
        beams = [
            pair for pair in zip(store["psf"].values, store["noise"].values, strict=True) if np.isfinite(pair).all()
        ]
    except (OSError, KeyError, ValueError):
        beams = []
    if not beams:
        raise InputError(f"--stores {path} holds no PSF. Give the facets.zarr of a run that reached --until facets.")
    return beams
