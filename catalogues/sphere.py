"""Directions on the sky and the tangent planes about them.

Angles are degrees. A tangent plane has direction cosines l (east) and m (north).
"""

import numpy as np
from numpy.typing import ArrayLike

Direction = tuple[float, float]
"""(RA, declination) in degrees."""

ARCSEC = np.pi / 648_000
"""One arcsecond in radians."""


def axes(ra: ArrayLike, dec: ArrayLike) -> np.ndarray:
    """Unit vectors east, north and towards each direction, as the rows of a (..., 3, 3) array."""
    alpha, delta = np.broadcast_arrays(np.radians(ra, dtype=float), np.radians(dec, dtype=float))
    sin_a, cos_a, sin_d, cos_d = np.sin(alpha), np.cos(alpha), np.sin(delta), np.cos(delta)
    east = np.stack([-sin_a, cos_a, np.zeros_like(alpha)], axis=-1)
    north = np.stack([-sin_d * cos_a, -sin_d * sin_a, cos_d], axis=-1)
    towards = np.stack([cos_d * cos_a, cos_d * sin_a, sin_d], axis=-1)
    return np.stack([east, north, towards], axis=-2)


def unit_vectors(ra: ArrayLike, dec: ArrayLike) -> np.ndarray:
    """Cartesian unit vectors, (..., 3)."""
    return axes(ra, dec)[..., 2, :]


def to_plane(ra: ArrayLike, dec: ArrayLike, centre: Direction) -> np.ndarray:
    """Direction cosines (l, m, n) about `centre`, as a (3, ...) array."""
    return np.moveaxis(unit_vectors(ra, dec) @ axes(*centre).T, -1, 0)


def from_plane(east: ArrayLike, north: ArrayLike, centre: Direction) -> tuple[np.ndarray, np.ndarray]:
    """RA in [0, 360) and declination of the direction cosines l = `east`, m = `north` about `centre`."""
    east, north = np.broadcast_arrays(np.asarray(east, float), np.asarray(north, float))
    cosines = np.stack([east, north, np.sqrt(1 - east**2 - north**2)], axis=-1)
    return from_vectors(cosines @ axes(*centre))


def from_vectors(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """RA in [0, 360) and declination of Cartesian vectors, (..., 3)."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))


def separation(ra: ArrayLike, dec: ArrayLike, centre: Direction) -> np.ndarray:
    """Angle from `centre`, in degrees."""
    east, north, towards = to_plane(ra, dec, centre)
    return np.degrees(np.arctan2(np.hypot(east, north), towards))


def north_angle(ra: ArrayLike, dec: ArrayLike, centre: Direction) -> np.ndarray:
    """Where local north points in the plane about `centre`: radians from its north, through its east."""
    north = axes(ra, dec)[..., 1, :] @ axes(*centre).T
    return np.arctan2(north[..., 0], north[..., 1])
