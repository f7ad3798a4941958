"""The ellipticity convention.

e = e1 + i e2 = (a - b)/(a + b) exp(2iφ), with x west, y north and φ measured from x towards y.
Positive e1 is east-west; positive e2 is north-west to south-east. A catalogue's axes are those
at each galaxy, and an image's axes are those at its centre.
"""

import numpy as np

from radshear.catalogues.sphere import Direction, north_angle


def to_local_axes(e: np.ndarray, ra: np.ndarray, dec: np.ndarray, centre: Direction) -> np.ndarray:
    """Complex ellipticities measured in an image about `centre`, on each galaxy's own axes."""
    return e * np.exp(-2j * north_angle(ra, dec, centre))


def to_image_axes(e: np.ndarray, ra: np.ndarray, dec: np.ndarray, centre: Direction) -> np.ndarray:
    """The inverse of `to_local_axes`."""
    return e * np.exp(2j * north_angle(ra, dec, centre))


def from_distortion(chi: np.ndarray) -> np.ndarray:
    """e from the distortion χ, whose modulus is (a² - b²)/(a² + b²)."""
    return chi / (1 + np.sqrt(1 - np.abs(chi) ** 2))


def from_axes(major: np.ndarray, minor: np.ndarray, position_angle: np.ndarray) -> np.ndarray:
    """e of an ellipse whose major axis lies `position_angle` degrees from north through east."""
    return -(major - minor) / (major + minor) * np.exp(2j * np.radians(position_angle))


def sheared(e: np.ndarray, g: complex | np.ndarray) -> np.ndarray:
    """The ellipticity seen through a reduced shear g, with |g| < 1."""
    return (e + g) / (1 + np.conj(g) * e)
