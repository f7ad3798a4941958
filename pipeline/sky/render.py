"""Sérsic profiles as band-limited pixels, drawn from their spectra so that any size and position is exact."""

from functools import cache

import numba
import numpy as np
from scipy import fft, special

from radshear.pipeline.sky.sersic import look_up, row_of
from radshear.pipeline.sky.sources import ETA1, ETA2, FLUX, LOG_INDEX, LOG_RADIUS, X, Y, major_axis

PASSBAND = 1 / 3
"""Painted images are exact below this many cycles a pixel."""
STAMP_SIZES = np.array([64, 96, 128, 192, 256, 384, 512])


@numba.njit(cache=True, inline="always")
def wavenumbers(size: int) -> tuple[np.ndarray, np.ndarray]:
    """kx and ky of an `rfft2`, in radians a pixel."""
    ky = (np.arange(size) + size // 2) % size - size // 2
    return np.arange(size // 2 + 1) * (2 * np.pi / size), ky * (2 * np.pi / size)


@numba.njit(cache=True, inline="always")
def columns_in_band(row: int, size: int) -> int:
    """How many entries of a row of an `rfft2` lie inside the Nyquist circle."""
    return int(np.ceil(np.sqrt((size // 2) ** 2 - min(row, size - row) ** 2)))


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def spectrum(profile: np.ndarray, left: int, bottom: int, size: int, table: np.ndarray) -> np.ndarray:
    """The `rfft2`, inside the Nyquist circle, of a stamp whose first pixel is (left, bottom)."""
    result = np.zeros((size, size // 2 + 1), np.complex128)
    if profile[FLUX] == 0:
        return result
    kx, ky = wavenumbers(size)
    along_x = profile[FLUX] * np.exp(-1j * kx * (profile[X] - left))
    along_y = np.exp(-1j * ky * (profile[Y] - bottom))
    area, eta1, eta2 = np.exp(2 * profile[LOG_RADIUS]), profile[ETA1], profile[ETA2]
    round_part = np.sqrt(1 + eta1**2 + eta2**2)
    row, between = row_of(profile[LOG_INDEX])
    for j in range(size):
        for i in range(columns_in_band(j, size)):
            s = (round_part + eta1) * kx[i] ** 2 + (round_part - eta1) * ky[j] ** 2 + 2 * eta2 * kx[i] * ky[j]
            result[j, i] = look_up(table, row, between, area * s)[0] * (along_x[i] * along_y[j])
    return result


def corner(profile: np.ndarray, size: int) -> tuple[int, int]:
    """The first pixel of the stamp about a profile."""
    return round(profile[X]) - size // 2, round(profile[Y]) - size // 2


def overlap(shape: tuple[int, ...], left: int, bottom: int, size: int) -> tuple[tuple[slice, ...], ...]:
    """The part of a stamp that lies in an image, as an index into the image and one into the stamp."""
    x0, y0 = min(max(left, 0), left + size), min(max(bottom, 0), bottom + size)
    x1, y1 = max(min(left + size, shape[1]), x0), max(min(bottom + size, shape[0]), y0)
    return np.s_[y0:y1, x0:x1], np.s_[y0 - bottom : y1 - bottom, x0 - left : x1 - left]


def cut(image: np.ndarray, left: int, bottom: int, size: int) -> np.ndarray:
    """A copy of a stamp, with zeros beyond the image."""
    inside, part = overlap(image.shape, left, bottom, size)
    stamp = np.zeros((size, size), image.dtype)
    stamp[part] = image[inside]
    return stamp


def add(image: np.ndarray, stamp: np.ndarray, left: int, bottom: int) -> None:
    """Add a stamp to an image in place."""
    inside, part = overlap(image.shape, left, bottom, len(stamp))
    image[inside] += stamp[part]


def stamp_sizes(profiles: np.ndarray) -> np.ndarray:
    """Stamps that hold 99.9 % of each profile's flux, and the ringing of the band's edge."""
    n = np.exp(profiles[:, LOG_INDEX])
    extent = major_axis(profiles) * (special.gammaincinv(2 * n, 0.999) / special.gammaincinv(2 * n, 0.5)) ** n
    return STAMP_SIZES[np.searchsorted(STAMP_SIZES[:-1], 2 * np.hypot(extent, 28))]


@cache
def _roll_off(size: int) -> np.ndarray:
    k = np.hypot(fft.rfftfreq(size), fft.fftfreq(size)[:, None])
    return (special.erfc(2.75 * (2 * k - 0.5 - PASSBAND) / (0.5 - PASSBAND)) / 2).astype(np.float32)


def draw(profile: np.ndarray, size: int, table: np.ndarray) -> tuple[np.ndarray, int, int]:
    """A profile's stamp in Jy a pixel, and its first pixel."""
    left, bottom = corner(profile, size)
    return fft.irfft2(spectrum(profile, left, bottom, size, table) * _roll_off(size)), left, bottom


def paint(profiles: np.ndarray, shape: tuple[int, int], table: np.ndarray) -> np.ndarray:
    """An image of all the profiles, float32 in Jy a pixel."""
    image = np.zeros(shape, np.float32)
    for profile, size in zip(profiles, stamp_sizes(profiles).tolist(), strict=True):
        add(image, *draw(profile, size, table))
    return image


def blendedness(profiles: np.ndarray, shape: tuple[int, int], table: np.ndarray) -> np.ndarray:
    """The paper's Eq. 5 for each profile. Those without positive flux get NaN and are not counted."""
    result = np.full(len(profiles), np.nan)
    shining = np.flatnonzero(profiles[:, FLUX] > 0)
    scene = paint(profiles[shining], shape, table)
    for index, size in zip(shining, stamp_sizes(profiles[shining]).tolist(), strict=True):
        alone, left, bottom = draw(profiles[index] * [1 / profiles[index, FLUX], 1, 1, 1, 1, 1, 1], size, table)
        inside, part = overlap(shape, left, bottom, size)
        own = profiles[index, FLUX] * np.square(alone[part]).sum()
        result[index] = 1 - own / max((alone[part] * scene[inside]).sum(), own, 1e-300)
    return result
