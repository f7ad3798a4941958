"""Galaxies that are more than one Sérsic profile: lobes, clumps and nuclei."""

import numpy as np
from astropy.table import Table, vstack

from radshear.catalogues import sphere
from radshear.catalogues.sphere import ARCSEC

CORE_SHARE = 0.1
CLUMPS = 6
POINT = 1e-3
"""A nucleus's half-light radius, in arcseconds."""


def components(truth: Table, seed: int) -> Table:
    """The table with a row for each profile. The galaxies' own rows come first, with the flux that is left to them."""
    lobed = truth["lobe_offset"] > 0
    main = truth.copy()
    main["flux"] *= np.where(lobed, CORE_SHARE, 1 - truth["clump_share"] - truth["nucleus_share"])
    parts = [main]

    hosts = truth[lobed]
    reach = np.asarray(hosts["lobe_offset"] * np.exp(0.5j * np.arctan2(hosts["e2"], hosts["e1"])))
    for side, share in ((1, 0.55), (-1, 0.45)):
        parts.append(_moved(hosts, side * reach, share * (1 - CORE_SHARE), hosts["hlr"]))

    hosts = truth[~lobed & (truth["nucleus_share"] > 0)]
    parts.append(_moved(hosts, np.zeros(len(hosts), complex), hosts["nucleus_share"], POINT))

    # Like GalSim's RandomKnots: a Gaussian with the galaxy's half-light ellipse.
    hosts = truth[~lobed & (truth["clump_share"] > 0)]
    e = np.asarray(hosts["e1"] + 1j * hosts["e2"])
    for place in np.random.default_rng([seed, 3]).standard_normal((CLUMPS, len(hosts), 2)) @ (1, 1j):
        offset = np.asarray(hosts["hlr"]) / 1.177 * (place + e * place.conj()) / np.sqrt(1 - np.abs(e) ** 2)
        parts.append(_moved(hosts, offset, hosts["clump_share"] / CLUMPS, 0.1 * hosts["hlr"]))
    return vstack(parts)


def displaced(table: Table, offset: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """RA and declination at complex offsets from a table's rows, in arcseconds west and north."""
    east, north, towards = np.moveaxis(sphere.axes(table["ra"], table["dec"]), 1, 0)
    return sphere.from_vectors(towards + ARCSEC * (offset.imag[:, None] * north - offset.real[:, None] * east))


def _moved(hosts: Table, offset: np.ndarray, share: np.ndarray | float, hlr: np.ndarray | float) -> Table:
    """Gaussians with a share of the hosts' flux."""
    part = hosts.copy()
    part["ra"], part["dec"] = displaced(hosts, offset)
    part["flux"] *= share
    part["hlr"][:], part["sersic_index"][:] = hlr, 0.5
    return part
