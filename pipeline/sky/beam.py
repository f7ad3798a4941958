"""A tile's PSF, as the fit and the search need it."""

import numpy as np
from scipy import fft


class Beam:
    """The PSF of weights that are inverse variances, so that the noise's spectrum is the PSF's own."""

    def __init__(self, psf: np.ndarray, noise: float) -> None:
        """`psf` is square and peaks at its centre pixel; `noise` is the image's rms in Jy/beam."""
        self.psf, self.noise = psf, noise
        self._spectra: dict[int, np.ndarray] = {}

    def spectrum(self, size: int) -> np.ndarray:
        """The `rfft2` of the PSF cut to a stamp with softened edges: real and not negative."""
        if size not in self._spectra:
            middle, half = len(self.psf) // 2, min(size, len(self.psf)) // 2
            window = np.sin(np.pi / 2 * np.clip(2 - 2 * np.abs(np.arange(-half, half)) / half, 0, 1)) ** 2
            part = self.psf[middle - half : middle + half, middle - half : middle + half]
            stamp = np.pad(part * np.outer(window, window), size // 2 - half)
            self._spectra[size] = fft.rfft2(fft.ifftshift(stamp)).real.clip(0).astype(np.float32)
        return self._spectra[size]
