"""Stand-in populations of star-forming galaxies at 1.4 GHz."""

from typing import Literal

import numpy as np
from astropy.table import Table

from radshear.catalogues import ellipticity, sphere
from radshear.catalogues.sphere import Direction

Population = Literal["trecs", "compact"]

COUNTS = {1e-6: 116_500, 10e-6: 15_200, 50e-6: 2_400, 200e-6: 216}
"""Galaxies a square degree above each flux in Jy, as in T-RECS."""
INDEX_RANGE = (0.7, 2.0)


def draw_population(
    name: Population, centre: Direction, field: float, fluxes: tuple[float, float], rng: np.random.Generator
) -> Table:
    """Galaxies at random in a square `field` degrees across, with fluxes in Jy between two limits."""
    log_flux, log_count = np.log(list(COUNTS)), np.log(list(COUNTS.values()))
    most, fewest = np.exp(np.interp(np.log(fluxes), log_flux, log_count))
    count = rng.poisson((most - fewest) * field**2)
    flux = np.exp(np.interp(np.log(rng.uniform(fewest, most, count)), log_count[::-1], log_flux[::-1]))
    scatter = np.exp(0.45 * rng.standard_normal(count))
    if name == "trecs":
        hlr = np.clip(1.37 * (flux / 50e-6) ** 0.5 * scatter, 0.1, 5)
        chi = np.linspace(0, 1, 2001)
        density = chi * np.cos(np.pi * chi / 2) ** 2 * np.exp(-((2 * chi / 0.19) ** 0.58))
        modulus = ellipticity.from_distortion(_sample(chi, density, count, rng))
    else:
        hlr = np.clip(0.6 * (flux / 50e-6) ** 0.15 * scatter, 0.1, 3)
        e = np.linspace(0, 0.804, 2001)
        density = e * (1 - np.exp((e - 0.804) / 0.2298)) / ((1 + e) * np.hypot(e, 0.0732))
        modulus = _sample(e, density, count, rng)
    offsets = rng.uniform(-field / 2, field / 2, (2, count))
    return galaxy_table(offsets, centre, flux, hlr, modulus * np.exp(2j * np.pi * rng.random(count)), rng)


def galaxy_table(
    offsets: np.ndarray, centre: Direction, flux: np.ndarray, hlr: np.ndarray, e: np.ndarray, rng: np.random.Generator
) -> Table:
    """A truth table, with random Sérsic indices. `offsets` is (2, galaxy): degrees east and north."""
    ra, dec = sphere.from_plane(np.radians(offsets[0]), np.radians(offsets[1]), centre)
    index = rng.uniform(*INDEX_RANGE, len(flux))
    return Table(
        [np.arange(len(flux)), ra, dec, flux, hlr, index, e.real, e.imag],
        names=["id", "ra", "dec", "flux", "hlr", "sersic_index", "e1", "e2"],
        units={"ra": "deg", "dec": "deg", "flux": "Jy", "hlr": "arcsec"},
    )


def _sample(grid: np.ndarray, density: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    cumulative = np.concatenate([[0], np.cumsum(density[1:] + density[:-1])])
    return np.interp(rng.random(count), cumulative / cumulative[-1], grid)
