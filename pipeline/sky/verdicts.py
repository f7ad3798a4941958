"""What the finished sky model says about each source: its flags, and whether it is real."""

import numpy as np
from scipy import spatial

from radshear.catalogues import sphere
from radshear.catalogues.flags import Flag
from radshear.catalogues.sphere import ARCSEC
from radshear.pipeline.imaging.operator import Tile
from radshear.pipeline.sky.sources import UNLISTED, Pixels, body_radius, pixel_table, to_profiles

DETECTED = 5.0
BLENDED = 0.3
LARGEST = 21.0
"""The half-light radius, in the fit's pixels, at which the networks' training stops."""
LARGEST_ERROR = 0.35
"""Beyond this a component's error is wider than the spread of any population."""
CHANCE = 0.02
"""A companion is suspect if one so bright and so near would occur less often than this."""


def flag_sources(sources: np.ndarray, pixels: list[Pixels], plane: Tile, area: float, list_error: float) -> np.ndarray:
    """Flags for each source. `plane` has the fit's pixel, `area` is in steradians and `list_error` in arcseconds."""
    radius = sources["hlr"] * ARCSEC / plane.pixel
    moved = np.linalg.norm(_vectors(sources) - sphere.unit_vectors(sources["listed_ra"], sources["listed_dec"]), axis=1)
    astray = (sources["row"] != UNLISTED) & (moved > 2.4 * max(list_error * ARCSEC, plane.pixel))
    # The prior alone gives a point a radius of about three times its error.
    vague = np.where(radius < 0.5, 0.25, 0.5)
    tests = {
        Flag.NOT_DETECTED: ~(sources["snr"] >= DETECTED),
        Flag.UNRESOLVED: (radius < 0.15) | (sources["hlr_err"] > vague * sources["hlr"]),
        Flag.BLENDED: sources["blendedness"] > BLENDED,
        Flag.TOO_LARGE: radius > LARGEST,
        Flag.BAD_FIT: astray | (_pixel_flux(sources, pixels, plane) > 0.05 * np.abs(sources["flux"])),
        Flag.MULTIPLE: _has_companion(sources, plane.pixel, area),
    }
    return sources["flags"] | sum(int(flag) * failed for flag, failed in tests.items())


def is_real(sources: np.ndarray, threshold: float, pixel: float) -> np.ndarray:
    """Which sources are significant, and not so near a far brighter one that they may be its leftovers."""
    real = sources["snr"] >= threshold
    first, second, _ = _pairs(sources, 64 * pixel)
    real[first[sources["flux"][first] < 2e-3 * sources["flux"][second]]] = False
    return real


def changed(sources: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Which sources have a significantly different flux in a later model."""
    if not len(later):
        return np.ones(len(sources), bool)
    nearest = spatial.KDTree(_vectors(later)).query(_vectors(sources))[1]
    change = np.abs(later["flux"][nearest] - sources["flux"])
    return (change > 3 * sources["flux_err"]) & (change > 0.01 * np.abs(sources["flux"]))


def _vectors(sources: np.ndarray) -> np.ndarray:
    return sphere.unit_vectors(sources["ra"], sources["dec"])


def _pairs(sources: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both orders of every pair within `radius`, and their separations in radians."""
    vectors = _vectors(sources)
    pairs = spatial.KDTree(vectors).query_pairs(radius, output_type="ndarray")
    first, second = np.concatenate([pairs, pairs[:, ::-1]]).T
    return first, second, np.linalg.norm(vectors[first] - vectors[second], axis=1)


def _has_companion(sources: np.ndarray, pixel: float, area: float) -> np.ndarray:
    """Whether an unlisted source of comparable flux is nearer than chance would put it, as a lobe is."""
    first, second, distance = _pairs(sources, 128 * pixel)
    flux = sources["flux"]
    brighter = len(flux) - np.searchsorted(np.sort(flux), flux)
    # In a small or empty field the counts say little, so a degree-wide field's density is the least assumed.
    density = np.maximum(brighter / area, 100 / np.radians(1) ** 2)
    suspect = (
        (sources["row"][second] == UNLISTED)
        & (sources["snr"][second] > 2 * DETECTED)
        & (flux[second] > 0.3 * flux[first])
        & (np.pi * distance**2 * density[second] < CHANCE)
    )
    return np.isin(np.arange(len(sources)), first[suspect])


def _pixel_flux(sources: np.ndarray, pixels: list[Pixels], plane: Tile) -> np.ndarray:
    """The absolute flux of the model's pixels within each source's body."""
    table, profiles = pixel_table(pixels, plane), to_profiles(sources, plane)
    inside = spatial.KDTree(table[:, :2]).query_ball_point(profiles[:, 1:3], body_radius(profiles, 2))
    return np.array([np.abs(table[indices, 2]).sum() for indices in inside])
