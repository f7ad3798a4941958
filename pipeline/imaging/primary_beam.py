"""The primary beam: the power that the dishes receive from each direction and frequency."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from astropy import units
from astropy.io import fits
from scipy import ndimage, special

from radshear.catalogues.errors import InputError
from radshear.pipeline.visibilities import SPEED_OF_LIGHT

LARGEST_CUBE = 2**28
"""Pixels of Stokes I."""


class PrimaryBeam(Protocol):
    def power(self, east: np.ndarray, north: np.ndarray, frequency: float) -> np.ndarray:
        """At direction cosines from the pointing's centre, and a frequency in Hz. It is 1 on the axis."""


@dataclass(frozen=True)
class Dishes:
    """Evenly lit circular dishes, averaged over their pairs. Without any, the beam is flat."""

    diameters: tuple[float, ...]
    """Metres."""

    def power(self, east: np.ndarray, north: np.ndarray, frequency: float) -> np.ndarray:
        if not self.diameters:
            return np.ones(np.shape(east))
        diameters, counts = np.unique(self.diameters, return_counts=True)
        x = np.pi * frequency / SPEED_OF_LIGHT * np.maximum(np.hypot(east, north), 1e-12)[..., None] * diameters
        return (2 * special.j1(x) / x @ counts / counts.sum()) ** 2


@dataclass(frozen=True)
class Cube:
    """A beam that is fixed on the sky about the image's reference pixel. It is NaN beyond the image."""

    planes: np.ndarray
    """(frequency, y, x)."""
    frequencies: np.ndarray | None
    """Rising, in Hz; None if the file does not say."""
    origin: tuple[float, float]
    """The reference pixel's (x, y)."""
    steps: tuple[float, float]
    """Radians east of one pixel in x, and north of one in y."""

    def power(self, east: np.ndarray, north: np.ndarray, frequency: float) -> np.ndarray:
        plane, stretch = 0.0, 1.0
        if self.frequencies is not None:
            plane = float(np.interp(frequency, self.frequencies, np.arange(len(self.frequencies))))
            # Beyond the cube's band, the nearest plane is scaled with wavelength.
            stretch = frequency / np.clip(frequency, self.frequencies[0], self.frequencies[-1])
        x, y = (
            centre + stretch * offset / step
            for centre, offset, step in zip(self.origin, (east, north), self.steps, strict=True)
        )
        return ndimage.map_coordinates(
            self.planes, [np.full(np.shape(x), plane), y, x], order=1, cval=np.nan, output=float
        )


BUILT_IN = ("dish", "none")


def open_beam(name: str, diameters: tuple[float, ...]) -> PrimaryBeam:
    """`dish`, `none`, or the path of a FITS image or cube of the beam's power."""
    if name.lower() in BUILT_IN:
        return Dishes(diameters if name.lower() == "dish" else ())
    try:
        with warnings.catch_warnings(action="ignore"), fits.open(name) as file:
            return _cube(next(part for part in file if part.is_image and part.header.get("NAXIS", 0) >= 2), Path(name))
    except InputError:
        raise
    except (OSError, StopIteration, KeyError, ValueError, TypeError) as error:
        raise InputError(
            f"Cannot read a primary beam from {name} ({error or 'it has no image'}). "
            "Give --beam dish, none, or a FITS image whose first two axes are angles."
        ) from None


def _cube(image: fits.ImageHDU, path: Path) -> Cube:
    header = image.header
    spectral = next(
        (axis for axis in range(3, header["NAXIS"] + 1) if "FREQ" in header.get(f"CTYPE{axis}", "").upper()), None
    )
    planes = image.data[tuple(slice(None) if axis in (1, 2, spectral) else 0 for axis in range(header["NAXIS"], 0, -1))]
    if planes.size > LARGEST_CUBE:
        raise InputError(f"{path} has {planes.size} pixels, over the limit of {LARGEST_CUBE}. Bin it.")
    planes = np.array(planes, np.float32, ndmin=3)
    if not 0.8 < np.nanmax(planes) < 1.2:
        raise InputError(
            f"The beam in {path} peaks at {np.nanmax(planes):.3g}. Give its power, scaled to 1 at the centre."
        )

    def step(axis: int, default: str, unit: str) -> float:
        size = header.get(f"CD{axis}_{axis}") or header[f"CDELT{axis}"] * header.get(f"PC{axis}_{axis}", 1)
        return size * units.Unit(
            header.get(f"CUNIT{axis}", "").replace("DEG", "deg").replace("HZ", "Hz") or default
        ).to(unit)

    frequencies = None
    if spectral:
        width, first = step(spectral, "Hz", "Hz"), header[f"CRVAL{spectral}"] / header[f"CDELT{spectral}"]
        frequencies = width * (first + np.arange(len(planes)) + 1 - header.get(f"CRPIX{spectral}", 1))
        order = np.argsort(frequencies)
        planes, frequencies = planes[order], frequencies[order]
    origin = header["CRPIX1"] - 1, header["CRPIX2"] - 1
    return Cube(planes, frequencies, origin, (step(1, "deg", "rad"), step(2, "deg", "rad")))


def slope_and_curvature(
    beam: PrimaryBeam, east: np.ndarray, north: np.ndarray, frequency: float, spread: float
) -> tuple[np.ndarray, np.ndarray]:
    """a and b in log(power) = a·x + b·x², across x = log(ν/`frequency`) = ±`spread`. Bounded near the nulls."""
    spread = max(spread, 0.01)
    low, middle, high = (
        np.log(np.clip(beam.power(east, north, frequency * np.exp(x)), 0.01, None)) for x in (-spread, 0, spread)
    )
    slope, curvature = (high - low) / (2 * spread), (high + low - 2 * middle) / (2 * spread**2)
    return np.nan_to_num(slope).clip(-8, 2), np.nan_to_num(curvature).clip(-12, 0)
