"""Sérsic fits to whitened stamps. They give each galaxy's weight, and show how a shear moves its flux and size."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import torch
from scipy import fft

from radshear.models.architecture import FACET_SIZE
from radshear.models.weighting import lensing_weight
from radshear.pipeline.sky import likelihood, render, sersic
from radshear.pipeline.sky.scene import PRIOR, PRIOR_WIDTH
from radshear.pipeline.sky.sources import ETA1, ETA2, FLUX, LOG_RADIUS, X, Y

TOLERANCE = 1e-6


class Fits(NamedTuple):
    """One entry for each stamp."""

    profiles: np.ndarray
    """(galaxy, 7), in the stamp's pixels and unit."""
    snr: np.ndarray
    weight: np.ndarray


class Refitter:
    """Fits the stamps that share a PSF."""

    def __init__(self, response: np.ndarray, point: np.ndarray, variance: float, lowest_snr: float) -> None:
        """`point` is the whitened stamp of a point in its middle, and `variance` is that of the noise there."""
        self.size, self.response, self.variance, self.lowest_snr = len(point), response, variance, lowest_snr
        self.prior, widths = PRIOR.copy(), PRIOR_WIDTH.copy()
        self.prior[[X, Y]], self.prior[LOG_RADIUS] = (
            (self.size - 1) / 2,
            PRIOR[LOG_RADIUS] + np.log(2 * self.size / FACET_SIZE),
        )
        self.precision, self.table = widths**-2, sersic.table()
        kx, ky = fft.rfftfreq(self.size), fft.fftfreq(self.size)[:, None]
        self.psf = (response * fft.rfft2(point) * np.exp(1j * np.pi * (self.size - 1) * (kx + ky))).real.astype(
            np.float32
        )

    def first_guess(self, shapes: np.ndarray) -> np.ndarray:
        """Profiles in the middle of the stamp, with no flux yet, and the other columns of `shapes`."""
        return np.column_stack([np.tile(self.prior[:LOG_RADIUS], (len(shapes), 1)), shapes[:, LOG_RADIUS:]])

    def fit(self, images: np.ndarray, dimming: np.ndarray, starts: np.ndarray) -> Fits:
        """`images` is (galaxy, n, n), and `starts` the profiles to begin from."""
        profiles, fisher = starts.copy(), np.zeros((2, len(starts), 7, 7))
        spectra, variances = self.response * fft.rfft2(images.astype(float)), self.variance / dimming.astype(float) ** 2
        for number, (data, variance) in enumerate(zip(spectra, variances, strict=True)):
            stamp = data, self.psf, variance, self.table
            with suppress(np.linalg.LinAlgError):  # the galaxy then has no weight
                profile, fisher[0, number], _ = likelihood.maximise(
                    starts[number], self.prior, self.precision, self.size / 8, *stamp, TOLERANCE
                )
                profiles[number], profile[[ETA1, ETA2]] = profile, 0
                fisher[1, number] = likelihood.normal_equations(profile, *stamp)[2]
        snr, round_snr = profiles[:, FLUX] * np.sqrt(fisher[:, :, FLUX, FLUX].clip(0))
        return Fits(profiles, snr, self._weight(round_snr, fisher[1]))

    def _weight(self, snr: np.ndarray, fisher: np.ndarray) -> np.ndarray:
        """From the galaxy made round, so that no weight favours a shape that lines up with the PSF."""
        loose = self.precision * np.where(np.isin(np.arange(7), (ETA1, ETA2)), 1e-3, 1)
        fisher = np.where(fisher[:, :1, :1] > 0, fisher, 0)
        with np.errstate(invalid="ignore", divide="ignore"):
            covariance = likelihood.covariances(fisher, loose)
        variance = covariance[:, [ETA1, ETA2], [ETA1, ETA2]]
        return lensing_weight(torch.from_numpy(snr), torch.from_numpy(variance), self.lowest_snr).numpy()

    def spectra(self, profiles: np.ndarray, g: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The profiles' spectra on the wide grid, and what the complex shears `g` add: each (galaxy, 1, 2n, n + 1)."""
        eta, sheared = profiles[:, ETA1] + 1j * profiles[:, ETA2], profiles.copy()
        eta += 2 * g * np.sqrt(1 + np.abs(eta) ** 2)
        sheared[:, ETA1], sheared[:, ETA2] = eta.real, eta.imag
        plain, changed = (
            np.array([[render.spectrum(profile, 0, 0, 2 * self.size, self.table)] for profile in rows])
            for rows in (profiles, sheared)
        )
        return plain.astype(np.complex64), (changed - plain).astype(np.complex64)
