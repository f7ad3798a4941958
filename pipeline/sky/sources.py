"""The sky model: Sérsic profiles, and pixels for the emission that they do not fit."""

from dataclasses import dataclass

import numpy as np

from radshear.catalogues import ellipticity
from radshear.catalogues.sphere import ARCSEC
from radshear.pipeline.imaging.operator import Tile

SOURCE = np.dtype(
    [
        ("row", "i8"),  # in the user's list, or UNLISTED
        ("listed_ra", "f8"),
        ("listed_dec", "f8"),
        ("ra", "f8"),
        ("dec", "f8"),
        ("flux", "f8"),  # Jy at the reference frequency; zero until the source has been fitted
        ("hlr", "f8"),  # arcseconds: the geometric mean of the half-light ellipse's axes
        ("index", "f8"),
        ("e", "c16"),  # of the model, on the source's own axes
        ("free_e", "c16"),  # the same without the pull of the fit's prior
        ("e_err", "f8"),
        ("flux_err", "f8"),
        ("hlr_err", "f8"),
        ("slope", "f8"),  # the log of the apparent flux is slope·x + curvature·x², where x is log frequency
        ("curvature", "f8"),
        ("free_slope", "f8"),  # from this source's data alone
        ("slope_precision", "f8"),  # its inverse variance, or zero
        ("snr", "f8"),
        ("blendedness", "f8"),
        ("flags", "i4"),
    ]
)
UNLISTED = -1

FLUX, X, Y, LOG_RADIUS, ETA1, ETA2, LOG_INDEX = range(7)
"""The columns of a profile in a tile: Jy, pixels, and η = 2e/(1 - |e|²) on the tile's axes."""


@dataclass(frozen=True)
class Pixels:
    """Emission in the pixels of a tile, valid on the baselines that those pixels sample."""

    tile: Tile
    index: np.ndarray
    """Positions in the flattened image."""
    flux: np.ndarray
    """Jy."""

    def image(self) -> np.ndarray:
        """(ny, nx) float32."""
        result = np.zeros(self.tile.shape, np.float32)
        result.flat[self.index] = self.flux
        return result


def blank_sources(ra: np.ndarray, dec: np.ndarray, row: np.ndarray | int = UNLISTED) -> np.ndarray:
    """Sources that have a position and no flux."""
    sources = np.zeros(len(ra), SOURCE)
    for name in ("free_e", "e_err", "flux_err", "hlr_err", "snr", "blendedness"):
        sources[name] = np.nan
    sources["free_e"].imag = np.nan
    sources["row"], sources["hlr"], sources["index"] = row, 1, 1
    sources["ra"] = sources["listed_ra"] = ra
    sources["dec"] = sources["listed_dec"] = dec
    return sources


def to_profiles(sources: np.ndarray, tile: Tile) -> np.ndarray:
    """The sources in a tile's pixels and on its axes, (source, 7)."""
    x, y = tile.to_pixels(sources["ra"], sources["dec"])
    e = ellipticity.to_image_axes(sources["e"], sources["ra"], sources["dec"], tile.centre)
    eta = 2 * e / (1 - np.abs(e) ** 2)
    log_radius = np.log(sources["hlr"] * ARCSEC / tile.pixel)
    return np.column_stack([sources["flux"], x, y, log_radius, eta.real, eta.imag, np.log(sources["index"])])


def with_profiles(sources: np.ndarray, profiles: np.ndarray, tile: Tile) -> np.ndarray:
    """A copy of `sources` that has these profiles: the inverse of `to_profiles`."""
    result = sources.copy()
    result["ra"], result["dec"] = tile.to_sky(profiles[:, X], profiles[:, Y])
    eta = profiles[:, ETA1] + 1j * profiles[:, ETA2]
    e = eta / (1 + np.sqrt(1 + np.abs(eta) ** 2))
    result["e"] = ellipticity.to_local_axes(e, result["ra"], result["dec"], tile.centre)
    result["flux"], result["index"] = profiles[:, FLUX], np.exp(profiles[:, LOG_INDEX])
    result["hlr"] = np.exp(profiles[:, LOG_RADIUS]) * tile.pixel / ARCSEC
    return result


def major_axis(profiles: np.ndarray) -> np.ndarray:
    """The half-light ellipse's semi-major axis, in pixels."""
    eta = np.hypot(profiles[..., ETA1], profiles[..., ETA2])
    return np.exp(profiles[..., LOG_RADIUS]) * np.sqrt(eta + np.sqrt(1 + eta**2))


def body_radius(profiles: np.ndarray, beam: float) -> np.ndarray:
    """Pixels within which emission belongs to a source, for a resolution of `beam` pixels."""
    return 2 * major_axis(profiles) + 2 * beam


def pixel_table(pixels: list[Pixels], tile: Tile) -> np.ndarray:
    """The x and y in `tile`, and the flux, of all the pixels: (pixel, 3)."""
    rows = [np.zeros((0, 3))]
    for part in pixels:
        y, x = np.unravel_index(part.index, part.tile.shape)
        rows.append(np.column_stack([*tile.to_pixels(*part.tile.to_sky(x, y)), part.flux]))
    return np.concatenate(rows)
