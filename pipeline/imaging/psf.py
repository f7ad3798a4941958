"""The PSF and the noise of a facet."""

import numpy as np

from radshear.pipeline.imaging.operator import Tile, beam
from radshear.pipeline.imaging.response import response
from radshear.pipeline.visibilities import Coverage

LARGEST_PIXEL = 2e-4
"""Radians. It keeps the facets and tiles of the most compact arrays on the sky."""


def psf_and_noise(
    coverage: Coverage, weight: np.ndarray, variance: np.ndarray, tile: Tile, slope: float, facet_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """The PSF at the centre of `tile`, and the noise's autocovariance in (Jy/beam)².

    The PSF is that of a source with this spectral `slope`. Smearing lowers its peak below 1.
    Both are twice the facet's size, so that they span every pair of its pixels, and peak at
    [facet_size, facet_size].
    """
    patch = Tile(tile.centre, (2 * facet_size, 2 * facet_size), tile.pixel)
    power = weight.astype(float) ** 2 * variance
    total = power.sum()
    noise = beam(coverage.uvw, power / total, coverage.centre, patch) * np.float32(total)
    return beam(coverage.uvw, weight * response(coverage, tile.centre, slope), coverage.centre, patch), noise


def choose_pixel(uvw: np.ndarray) -> float:
    """The pixel, in radians, that samples every baseline, and 97 % of them twice over.

    The networks and the fit work on facets binned by two, and so lose only the last 3 %.
    """
    inner = np.quantile(np.hypot(uvw[:, 0], uvw[:, 1]), 0.97)
    return float(min(0.25 / inner, 0.5 / np.abs(uvw[:, :2]).max(), LARGEST_PIXEL))


def main_lobe(psf: np.ndarray) -> tuple[complex, float]:
    """The ellipticity, and the FWHM in pixels, of the Gaussian that has the PSF's curvature at its peak.

    A width at half maximum would describe the wide pedestal of the short baselines instead.
    """
    middle = len(psf) // 2
    core = psf[middle - 1 : middle + 2, middle - 1 : middle + 2].astype(float)
    y, x = np.mgrid[-1:2, -1:2].reshape(2, -1)
    fall = -2 * np.log((core / core[1, 1]).clip(1e-3)).ravel()
    xx, yy, xy = np.linalg.lstsq(np.column_stack([x**2, y**2, 2 * x * y]), fall)[0]
    root = np.sqrt(max(xx * yy - xy**2, 1e-12))
    return complex(yy - xx, -2 * xy) / (xx + yy + 2 * root), float(np.sqrt(8 * np.log(2) / root))
