"""Put a galaxy's own model back into its facet of the residual."""

import numpy as np
from scipy import fft

from radshear.pipeline.sky import render
from radshear.pipeline.sky.sources import X, Y, body_radius


def own_image(
    profile: np.ndarray, corner: np.ndarray, psf: np.ndarray, pixels: np.ndarray, band: float, table: np.ndarray
) -> np.ndarray:
    """The facet at `corner` (x, y) that the galaxy alone would give, in Jy/beam.

    `psf` is the spectrum of a PSF twice the facet's size. `pixels` is (pixel, 3): the x, y and flux of the
    model's pixels, which hold only below `band` cycles a pixel. Those in the galaxy's body are its own.
    """
    size = len(psf)
    spectrum = render.spectrum(profile, corner[0], corner[1], size, table)
    x, y, flux = pixels[np.hypot(*(pixels[:, :2] - profile[[X, Y]]).T) < body_radius(profile, 1 / band)].T
    if len(flux):
        kx, ky = fft.rfftfreq(size), fft.fftfreq(size)[:, None]
        points = (flux * np.exp(-2j * np.pi * ky * (y - corner[1]))) @ np.exp(
            -2j * np.pi * kx * (x - corner[0])[:, None]
        )
        spectrum += points * (np.hypot(kx, ky) < band)
    return fft.irfft2((spectrum * psf).astype(np.complex64))[: size // 2, : size // 2]
