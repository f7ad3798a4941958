"""A tile's residual image and its profiles, kept in step while the profiles are fitted.

Each fit at once subtracts its own change through the PSF. Sweeping over the sources is therefore
coordinate descent on their joint likelihood: overlapping galaxies share the light between them,
and the oscillation of updating all of them at once cannot arise.
"""

import numpy as np
from scipy import fft, spatial

from radshear.pipeline.sky import likelihood, render
from radshear.pipeline.sky.beam import Beam
from radshear.pipeline.sky.search import BLOCK, noise_excess
from radshear.pipeline.sky.smear import Smear, transfer
from radshear.pipeline.sky.sources import FLUX, X, Y, major_axis

PRIOR = np.array([0, 0, 0, np.log(2.0), 0, 0, np.log(1.25)])
PRIOR_WIDTH = np.array([np.inf, 3, 3, 0.9, 1.0, 1.0, 0.35])
"""Of a profile's columns. An unlisted source's position is drawn only towards where it last was."""
LEASH = 2.5
"""How many widths of its prior a position may move."""
STAMP_SIZES = np.array([32, 64, 128, 256])
SWEEPS = 12
SETTLED = 0.5
"""A fall in χ² below which a fit does not disturb its neighbours."""


class Scene:
    """Holds `residual`, which it changes in place, and a row of each array for every source."""

    def __init__(self, residual: np.ndarray, beam: Beam, table: np.ndarray, smear: Smear | None = None) -> None:
        self.residual, self.beam, self.table, self.smear = residual, beam, table, smear
        self.excess = noise_excess(residual, beam)
        self.profiles, self.priors, self.precision = np.zeros((3, 0, 7))
        self.fisher = np.zeros((0, 7, 7))

    def extend(self, profiles: np.ndarray, anchors: np.ndarray, position_error: np.ndarray) -> np.ndarray:
        """Take on sources that are already subtracted or have no flux, and return their indices."""
        priors, widths = np.tile(PRIOR, (len(profiles), 1)), np.tile(PRIOR_WIDTH, (len(profiles), 1))
        priors[:, [X, Y]], widths[:, [X, Y]] = anchors, position_error[:, None]
        self.profiles, self.priors = np.vstack([self.profiles, profiles]), np.vstack([self.priors, priors])
        self.precision = np.vstack([self.precision, widths**-2])
        self.fisher = np.concatenate([self.fisher, np.zeros((len(profiles), 7, 7))])
        return np.arange(len(self.profiles) - len(profiles), len(self.profiles))

    @property
    def snr(self) -> np.ndarray:
        """Each source's matched-filter signal-to-noise ratio at its last fit."""
        return self.profiles[:, FLUX] * np.sqrt(self.fisher[:, FLUX, FLUX])

    def linear_flux(self, index: int) -> tuple[float, float]:
        """What the residual holds of a source that has no flux yet, and the inverse variance of that."""
        origin, data, psf, variance = self.stamp(self.profiles[index])
        _, gradient, fisher = likelihood.normal_equations(
            self.profiles[index] - origin, data, psf, variance, self.table
        )
        return gradient[FLUX] / (fisher[FLUX, FLUX] + 1e-300), fisher[FLUX, FLUX]

    def fit(self, index: int, start: np.ndarray | None = None) -> float:
        """Fit one source, from its present profile or from `start`, and return the fall in χ²."""
        origin, data, psf, variance = self.stamp(self.profiles[index])
        profile, self.fisher[index], gain = likelihood.maximise(
            (self.profiles[index] if start is None else start) - origin,
            self.priors[index] - origin,
            self.precision[index],
            LEASH / np.sqrt(self.precision[index, X]),
            data,
            psf,
            variance,
            self.table,
        )
        return gain if (gain or start is not None) and self._replace(index, profile + origin, 1.2) else 0.0

    def remove(self, index: int) -> None:
        """Put a source's light back in the residual."""
        self._replace(index, self.profiles[index] * (np.arange(7) != FLUX), np.inf)

    def settle(self, unsettled: np.ndarray) -> None:
        """Fit these sources, and then the neighbours of those that changed, until none does."""
        for _ in range(SWEEPS):
            alive = np.flatnonzero(self.profiles[:, FLUX])
            unsettled = np.intersect1d(unsettled, alive)
            unsettled = unsettled[np.argsort(-np.abs(self.profiles[unsettled, FLUX]), kind="stable")]
            gains = np.array([self.fit(index) for index in unsettled])
            moved, gains = unsettled[gains > SETTLED], gains[gains > SETTLED]
            if not len(moved):
                return
            unsettled = np.union1d(self.neighbours(moved), moved[gains > 20 * SETTLED])

    def neighbours(self, indices: np.ndarray) -> np.ndarray:
        """The other sources with flux whose light overlaps that of any of these."""
        alive = np.flatnonzero(self.profiles[:, FLUX])
        places, reach = self.profiles[:, [X, Y]], 2.5 * major_axis(self.profiles) + 3
        pairs = spatial.KDTree(places[indices]).sparse_distance_matrix(
            spatial.KDTree(places[alive]), 2 * reach.max(initial=0), output_type="ndarray"
        )
        first, second = indices[pairs["i"]], alive[pairs["j"]]
        return np.unique(second[(first != second) & (pairs["v"] < reach[first] + reach[second])])

    def stamp(self, profile: np.ndarray, size: int | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        """The stamp's origin as a profile; the spectra of its data, with the source put back, and PSF; its variance."""
        size = size or self._stamp_size(profile)
        left, bottom = render.corner(profile, size)
        psf = self.beam.spectrum(size)
        data = fft.rfft2(render.cut(self.residual, left, bottom, size)).astype(complex)
        if self.smear:
            seen = transfer(self.smear.lines(profile[X], profile[Y]), size)
            data, psf = data * seen, (psf * seen**2).astype(np.float32)
        data += psf * render.spectrum(profile, left, bottom, size, self.table)
        row, column = (
            min(max((edge + size // 2) // BLOCK, 0), count - 1)
            for edge, count in zip((bottom, left), self.excess.shape, strict=True)
        )
        variance = float(self.beam.noise * self.excess[row, column]) ** 2
        return np.array([0, left, bottom, 0, 0, 0, 0]), data, psf, variance

    def _replace(self, index: int, profile: np.ndarray, growth: float) -> bool:
        """Refused if the residual's power would grow by more than `growth`, as it can under a wild PSF."""
        old = self.profiles[index]
        size = max(2 * self._stamp_size(old), 2 * self._stamp_size(profile), 128)
        left, bottom = render.corner(profile, size)
        change = render.spectrum(old, left, bottom, size, self.table)
        change -= render.spectrum(profile, left, bottom, size, self.table)
        if self.smear:
            change *= transfer(self.smear.lines(profile[X], profile[Y]), size)
        inside, part = render.overlap(self.residual.shape, left, bottom, size)
        before = self.residual[inside]
        after = before + fft.irfft2((change * self.beam.spectrum(size)).astype(np.complex64))[part]
        if growth < np.inf and not np.square(after).sum() <= growth * np.square(before).sum():
            return False
        self.residual[inside], self.profiles[index] = after, profile
        return True

    def _stamp_size(self, profile: np.ndarray) -> int:
        drawn_out = np.abs(self.smear.lines(profile[X], profile[Y])).max() if self.smear else 0
        return int(STAMP_SIZES[np.searchsorted(STAMP_SIZES[:-1], 8 * major_axis(profile) + 2 * drawn_out + 8)])
