"""Visibilities of a truth table's galaxies, from GalSim's Sérsic profiles."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
from astropy.table import Table

from radshear.catalogues.sphere import Direction
from radshear.pipeline.imaging.operator import Tile, beam
from radshear.pipeline.imaging.psf import choose_pixel
from radshear.pipeline.imaging.weights import Weighting
from radshear.pipeline.sky import render, sersic
from radshear.pipeline.sky.predict import plan_prediction, predict_part
from radshear.pipeline.sky.sources import X, Y, blank_sources, to_profiles
from radshear.pipeline.visibilities import Coverage


@cache
def galsim_table() -> np.ndarray:
    """GalSim's transform of the Sérsic profile, in the layout of `sersic.table`."""
    import galsim

    def transform(n: float, wavenumbers: np.ndarray) -> np.ndarray:
        profile = galsim.Sersic(n, half_light_radius=1)
        return np.array([profile._kValue(galsim._PositionD(k, 0.0)).real for k in wavenumbers])

    return sersic.tabulate(transform)


def as_sources(truth: Table) -> np.ndarray:
    """The rows of a truth table as a sky model."""
    sources = blank_sources(truth["ra"], truth["dec"])
    sources["flux"], sources["hlr"], sources["index"] = truth["flux"], truth["hlr"], truth["sersic_index"]
    sources["e"] = truth["e1"] + 1j * truth["e2"]
    return sources


def observe(sources: np.ndarray, coverage: Coverage, threads: int = 1) -> np.ndarray:
    """Noise-free visibilities, (sample,) complex64 in Jy."""
    table = galsim_table()
    plan = plan_prediction(sources, coverage.take(slice(None, None, len(coverage) // 50_000 + 1)), len(coverage))
    with ThreadPoolExecutor(threads) as pool:
        parts = pool.map(lambda part: predict_part(sources, part, coverage, table), plan)
        return sum(parts, np.zeros(len(coverage), np.complex64))


def peak_snr(truth: Table, uvw: np.ndarray, centre: Direction, noise: float, facet_size: int) -> np.ndarray:
    """Each galaxy's own dirty peak over the image's noise, which selects the paper's sample (Eq. 17).

    The weights are the paper's, tapered inside 1.5 cells, and `noise` is that of one visibility.
    """
    tile = Tile(centre, (facet_size, facet_size), choose_pixel(uvw))
    ones = np.ones(len(uvw))
    weight = Weighting("briggs", facet_size * tile.pixel, robust=-0.5, taper=1.5).normalised(uvw, ones, ones)
    response = np.fft.rfft2(np.fft.ifftshift(beam(uvw, weight, centre, tile))).real / facet_size**2
    response[:, 1:] *= 2
    profiles = to_profiles(as_sources(truth), tile)
    profiles[:, [X, Y]] = 0
    peaks = [(response * render.spectrum(p, 0, 0, facet_size, galsim_table()).real).sum() for p in profiles]
    return np.array(peaks) / max(noise * np.linalg.norm(weight.astype(float)), 1e-30)
