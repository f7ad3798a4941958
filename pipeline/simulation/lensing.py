"""The shear that a simulation applies, from GalSim's lenses."""

import warnings

import numpy as np

from radshear.catalogues import ellipticity, sphere
from radshear.catalogues.errors import InputError
from radshear.catalogues.tables import as_floats
from radshear.catalogues.truth import read_lower_case
from radshear.pipeline.simulation.settings import Simulation

STRONGEST = 0.6
"""The reduced shear is capped here, since a galaxy is drawn as one ellipse even in a cluster's core."""
GRID = 256


def shear_field(settings: Simulation, ra: np.ndarray, dec: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The complex reduced shear on each direction's own axes, and the convergence there."""
    centre = settings.ra, settings.dec
    shear, kappa = np.zeros(len(ra), complex), np.zeros(len(ra))
    if len(ra) and (settings.cluster_mass or settings.shear_rms or settings.shear_spectrum):
        east, north, _ = sphere.to_plane(ra, dec, centre)
        places = -east / sphere.ARCSEC, north / sphere.ARCSEC
        for lens in (_cluster, _random_field):
            g1, g2, convergence = lens(settings, places)
            shear, kappa = shear + g1 + 1j * g2, kappa + convergence
    g = ellipticity.to_local_axes(shear, ra, dec, centre) / np.maximum(1 - kappa, 1e-3) + complex(*settings.shear)
    return g / np.maximum(np.abs(g) / STRONGEST, 1), kappa


def _cluster(settings: Simulation, places: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    import galsim

    if not settings.cluster_mass:
        return np.zeros(3)
    halo = galsim.NFWHalo(settings.cluster_mass, settings.cluster_concentration, settings.cluster_redshift)
    places = places[0] + 1e-6, places[1]  # GalSim leaves the shear at the very centre unset, and warns of that
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        shear = halo.getShear(places, settings.source_redshift, reduced=False)
    return np.array([*shear, halo.getConvergence(places, settings.source_redshift)])


def _random_field(settings: Simulation, places: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Pure E modes, on a grid twice as wide as the galaxies' field."""
    import galsim

    if not (settings.shear_rms or settings.shear_spectrum):
        return np.zeros(3)
    ell, power = np.array([1.0, 1e9]), np.array([1.0, 1e-18])
    if settings.shear_spectrum:
        table = read_lower_case(settings.shear_spectrum, ("ell", "c_ell"))
        table = table[as_floats(table["ell"]) > 0]
        ell, power = as_floats(table["ell"]), as_floats(table["c_ell"])
        if len(ell) < 2 or not ((np.diff(ell) > 0).all() and (power > 0).all()):
            raise InputError(f"{settings.shear_spectrum} needs two or more rows, with ell rising and c_ell above 0.")

    def spectrum(k: np.ndarray) -> np.ndarray:
        return np.exp(np.interp(np.log(np.maximum(k, 1e-9)), np.log(ell), np.log(power), left=-np.inf, right=-np.inf))

    field = galsim.PowerSpectrum(spectrum, units=galsim.radians)
    spacing = 4 * max(np.abs(places).max(), 60) / GRID
    variance = 2 * settings.shear_rms**2 or None
    field.buildGrid(spacing, GRID, rng=galsim.BaseDeviate(settings.seed + 1), variance=variance)
    return np.array([*field.getShear(places, reduced=False), field.getConvergence(places)])
