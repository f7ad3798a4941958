"""Maps of shear, and of convergence by Kaiser and Squires's inversion."""

from dataclasses import dataclass

import numpy as np
from astropy.io import fits
from astropy.table import Table
from scipy import fft, ndimage

from radshear.catalogues import ellipticity, sphere
from radshear.catalogues.errors import InputError
from radshear.catalogues.tables import as_floats

WIDEST, LARGEST = 20.0, 4096
"""Degrees, beyond which the sky is not flat; and pixels."""


@dataclass(frozen=True)
class Grid:
    """A square SIN projection. Arrays are [y north, x west], as FITS shows them."""

    centre: sphere.Direction
    pixel: float
    """Arcminutes."""
    size: int

    def bin(self, table: Table, values: np.ndarray) -> np.ndarray:
        """The sum of real `values` over the table's rows in each pixel."""
        east, north, _ = sphere.to_plane(table["ra"], table["dec"], self.centre) / (60 * sphere.ARCSEC * self.pixel)
        return np.histogram2d(north, -east, np.arange(self.size + 1) - self.size / 2, weights=values)[0]

    def smoothed_mean(self, table: Table, values: np.ndarray, weight: np.ndarray, smoothing: float) -> np.ndarray:
        """Under a Gaussian of `smoothing` arcminutes rms. It is NaN where there are almost no galaxies."""
        top, bottom = (
            ndimage.gaussian_filter(self.bin(table, part), smoothing / self.pixel, mode="constant")
            for part in (values * weight, weight)
        )
        return top / np.where(bottom > 0.25 * np.average(bottom, weights=bottom), bottom, np.nan)

    def header(self) -> fits.Header:
        cards: dict[str, object] = {"RADESYS": "ICRS"}
        for axis, (kind, sign) in enumerate((("RA---SIN", -1), ("DEC--SIN", 1)), 1):
            values = kind, self.centre[axis - 1], (self.size + 1) / 2, sign * self.pixel / 60, "deg"
            cards |= {
                f"{key}{axis}": value
                for key, value in zip(("CTYPE", "CRVAL", "CRPIX", "CDELT", "CUNIT"), values, strict=True)
            }
        return fits.Header(cards)


def grid_for(table: Table, pixel: float) -> Grid:
    """The grid that holds a table's positions."""
    ra, dec = as_floats(table["ra"]), as_floats(table["dec"])
    middle = sphere.from_vectors(sphere.unit_vectors(ra, dec).sum(axis=0))
    centre = float(middle[0]), float(middle[1])
    if (width := 2 * sphere.separation(ra, dec, centre).max()) > WIDEST:
        raise InputError(
            f"The galaxies span {width:.0f}°, and a map may span {WIDEST:.0f}°. Cut on ra and dec with --select."
        )
    size = 2 * int(np.abs(sphere.to_plane(ra, dec, centre)[:2]).max() / (60 * sphere.ARCSEC * pixel)) + 2
    if size > LARGEST:
        raise InputError(
            f"A map would be {size} pixels across, over the limit of {LARGEST}. Raise --map-pixel from {pixel}."
        )
    return Grid(centre, pixel, size)


def kaiser_squires(g: np.ndarray) -> np.ndarray:
    """E + iB convergence of a complex shear map, up to a constant. The shear is taken as weak, and as zero outside."""
    size = 2 * len(g)
    k = fft.fftfreq(size) + 1j * fft.fftfreq(size)[:, None]
    turn = np.exp(-2j * np.angle(k)) * (k != 0)
    return fft.ifft2(turn * fft.fft2(g, (size, size)))[: len(g), : len(g)]


def shear_maps(shears: Table, grid: Grid, smoothing: float) -> dict[str, np.ndarray]:
    """G1, G2 and WEIGHT of the galaxies in each pixel, on the map's axes, and the smoothed KAPPA_E and KAPPA_B."""
    weight = as_floats(shears["w"])
    g = ellipticity.to_image_axes(
        np.asarray(shears["g1"] + 1j * shears["g2"]), shears["ra"], shears["dec"], grid.centre
    )
    total = grid.bin(shears, weight)
    binned = [grid.bin(shears, weight * part) / np.where(total > 0, total, np.nan) for part in (g.real, g.imag)]
    smooth = grid.smoothed_mean(shears, g.real, weight, smoothing) + 1j * grid.smoothed_mean(
        shears, g.imag, weight, smoothing
    )
    kappa = kaiser_squires(np.nan_to_num(smooth)) + 0 * smooth
    return {"KAPPA_E": kappa.real, "KAPPA_B": kappa.imag, "G1": binned[0], "G2": binned[1], "WEIGHT": total}
