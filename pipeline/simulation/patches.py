"""The paper's WideSet and DeepSet (its sections 3.1, 3.2 and 3.4): patches of sky, and their galaxies' stamps."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from astropy.table import Table
from scipy import spatial

from radshear.catalogues import sphere
from radshear.catalogues.errors import InputError
from radshear.catalogues.truth import read_galaxies
from radshear.models.architecture import FACET_SIZE
from radshear.pipeline.imaging.operator import Tile
from radshear.pipeline.simulation.galaxies import as_sources, galsim_table
from radshear.pipeline.simulation.observation import draw_sky
from radshear.pipeline.simulation.settings import Simulation
from radshear.pipeline.sky import render
from radshear.pipeline.sky.sources import X, Y, to_profiles

PAPER = Simulation()
CENTRE = PAPER.ra, PAPER.dec
PIXEL, NOISE = 6.93e-7, 0.71e-6
"""The paper's, in radians and Jy/beam."""
CAST = 12
"""Galaxies drawn in a stamp: the target, and the nearest that reach it."""
DEEP_CLUSTERING = 0.2


class TrueStamps(NamedTuple):
    """Images are (galaxy, 128, 128) in Jy a pixel, with no PSF and no noise."""

    isolated: np.ndarray
    blended: np.ndarray
    blendedness: np.ndarray
    """Eq. 5."""


def wide_set(count: int, size: float = 1.0, seed: int = 0, catalogue: Path | None = None) -> Iterator[Table]:
    """Truth tables of patches `size` degrees across that share no galaxy: cut from a T-RECS file, or else drawn."""
    rng = np.random.default_rng([seed, 1])
    if catalogue is None:
        yield from (draw_sky(Simulation(field_size=size), rng) for _ in range(count))
        return
    sky = read_galaxies(catalogue, CENTRE, 40, (PAPER.min_flux, PAPER.max_flux), rng)
    plane = np.degrees(sphere.to_plane(sky["ra"], sky["dec"], CENTRE)[:2])
    across = (np.ptp(plane, axis=1) / size + 0.01).astype(int)
    if across.prod() < count:
        raise InputError(f"{catalogue} holds {across.prod()} patches of {size}°, not {count}. Lower --patches.")
    column, row = ((plane - plane.min(axis=1, keepdims=True)) / size).astype(int)
    for number in rng.permutation(across.prod())[:count]:
        yield sky[(column == number % across[0]) & (row == number // across[0])]


def deep_set(size: float = 1.0, seed: int = 0, catalogue: Path | None = None) -> Table:
    """The truth table of one patch whose galaxies are clustered: from the deep T-RECS file, or else drawn."""
    settings = Simulation(field_size=size, catalogue=catalogue, clustered=0 if catalogue else DEEP_CLUSTERING)
    return draw_sky(settings, np.random.default_rng([seed, 2]))


def casts(sky: Table, binning: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the galaxies above 10 µJy, and their casts as `models.training.galaxies` describes them."""
    rows, members, offsets = _neighbours(sky, np.flatnonzero(sky["flux"] >= PAPER.list_flux))
    names = "flux", "hlr", "sersic_index", "e1", "e2"
    flux, hlr, *rest = (np.asarray(sky[name])[members] for name in names)
    near = np.isfinite(offsets[..., 0])
    places = np.nan_to_num(offsets).transpose(2, 0, 1) / binning
    columns = [near * flux / NOISE, *places, hlr * sphere.ARCSEC / (PIXEL * binning), *rest]
    return rows, np.stack(columns, axis=2, dtype=np.float32)


def true_stamps(sky: Table, rows: np.ndarray) -> TrueStamps:
    """The stamps of some rows of a truth table, from GalSim's profiles."""
    _, members, offsets = _neighbours(sky, rows)
    profiles, size = to_profiles(as_sources(sky), Tile(CENTRE, (0, 0), PIXEL)), 2 * FACET_SIZE
    images = np.zeros((2, len(rows), FACET_SIZE, FACET_SIZE), np.float32)
    for number, (cast, places) in enumerate(zip(profiles[members], offsets, strict=True)):
        cast[:, [X, Y]] = places + (FACET_SIZE - 1) / 2
        spectra = [render.spectrum(one, 0, 0, size, galsim_table()) for one in cast[np.isfinite(places[:, 0])]]
        images[:, number] = np.fft.irfft2([spectra[0], np.sum(spectra, axis=0)])[:, :FACET_SIZE, :FACET_SIZE]
    own, shared = np.einsum("gyx,kgyx->kg", images[0], images, dtype=float)
    return TrueStamps(images[0], images[1], 1 - own / shared)


def _neighbours(sky: Table, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each of `rows`: itself and its nearest, and their (x, y) from it in facet pixels, or NaN if out of reach."""
    places = np.column_stack(Tile(CENTRE, (0, 0), PIXEL).to_pixels(np.asarray(sky["ra"]), np.asarray(sky["dec"])))
    distance, members = spatial.KDTree(places).query(places[rows], CAST, distance_upper_bound=0.85 * FACET_SIZE)
    members = np.where(np.isfinite(distance), members, rows[:, None])
    return rows, members, np.where(np.isfinite(distance)[..., None], places[members] - places[rows, None], np.nan)
