"""The power of the sky model's own errors.

Tens of thousands of fits absorb part of the noise, so the residual looks quieter than the data are,
and they leave errors that disturb each other. If the errors make up a share h of a visibility's
variance, the residual's variance is too low by 1 - h and a fit's is too high by as much again.
"""

from collections.abc import Iterator

import numpy as np

from radshear.pipeline.sky import likelihood, sersic
from radshear.pipeline.sky.scene import PRIOR_WIDTH, Scene
from radshear.pipeline.sky.sources import ETA1, ETA2, FLUX, LOG_RADIUS

SIZE, SAMPLE = 64, 150
MARGINAL = 8.0
"""The signal-to-noise ratio at which a fit's errors are twice its Fisher matrix's in variance. Faint sources
are found where the noise is high, and their likelihoods are not Gaussian. It was set on simulations."""
EDGES = np.array([0, 1.5, 2.5, 4, 6, 9, 13, 19, 26, 32]) / SIZE
RADII = (EDGES[1:] + EDGES[:-1]) / 2
"""The spatial frequencies, in cycles a pixel, at which the power is tabulated."""
_KX, _KY = np.fft.rfftfreq(SIZE), np.fft.fftfreq(SIZE)[:, None]
FREQUENCY = np.hypot(_KX, _KY)
STEP = 0.01
"""Of the shear, for a finite difference."""


def error_power(scene: Scene, members: np.ndarray) -> np.ndarray:
    """The summed variance, in Jy², of the real part of these sources' model visibilities at RADII."""
    members = members[scene.profiles[members, FLUX] != 0]
    snr, rings, total = scene.snr[members], _rings(), np.zeros(len(RADII))
    for row, group in _sample(scene.profiles[members]):
        index = members[row]
        covariance = likelihood.covariances(scene.fisher[index], scene.precision[index])
        count = np.sum(1 + (MARGINAL / np.maximum(snr[group], 4.5)) ** 2)
        total += count * _power(scene.profiles[index], covariance, rings)
    return total


def error_stretch(profiles: np.ndarray, density: np.ndarray) -> np.ndarray:
    """What a shear g1 adds to that power at RADII, over g1·cos 2φ. Only the Fisher matrices' part of it shears.

    The profiles follow the shear as far as their priors let them. `density` is the data's inverse variance, in Jy⁻²,
    for each unit of area of the uv plane at FREQUENCY.
    """
    psf, precision, total = density.astype(np.float32), PRIOR_WIDTH**-2, np.zeros(len(RADII))
    harmonics = (_rings() * 2 * (_KX**2 - _KY**2) / FREQUENCY.clip(1e-9) ** 2).astype(np.float32)
    for row, group in _sample(profiles):
        profile = profiles[row] * ~np.isin(np.arange(7), (ETA1, ETA2))
        fisher = _information(profile, psf)
        profile += 2 * STEP * likelihood.covariances(fisher, precision) @ fisher[ETA1]
        covariance = likelihood.covariances(_information(profile, psf), precision)
        total += len(group) * _power(profile, covariance, harmonics) / STEP
    return total


def _rings() -> np.ndarray:
    """Spectra that average over each ring."""
    rings = (np.digitize(FREQUENCY, EDGES) - 1 == np.arange(len(RADII))[:, None, None]).astype(np.float32)
    rings *= SIZE**2 / (2 * rings.sum((1, 2)) - rings[:, :, 0].sum(1))[:, None, None]
    return rings


def _sample(profiles: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Some rows, of every size, each with the rows that it stands for."""
    ranked = np.argsort(profiles[:, LOG_RADIUS], kind="stable")
    for group in np.array_split(ranked, min(SAMPLE, len(ranked))) if len(ranked) else ():
        yield group[len(group) // 2], group


def _information(profile: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return likelihood.normal_equations(profile, np.zeros(weights.shape, complex), weights, 1.0, sersic.table())[2]


def _power(profile: np.ndarray, covariance: np.ndarray, rings: np.ndarray) -> np.ndarray:
    return np.array([(covariance * _information(profile, ring)).sum() / 2 for ring in rings])


def share_kept(assumed: np.ndarray, coherent: np.ndarray, frequency: np.ndarray, power: np.ndarray) -> np.ndarray:
    """1 - h for each sample. A residual divided by it has the noise that one source's fit feels.

    `power` is the `error_power` of fits that `assumed` these variances. `coherent` counts the samples that see
    the same sky as each, and `frequency` is in cycles a pixel.
    """
    return 1 - np.minimum(coherent * np.interp(frequency, RADII, power, right=0) / assumed, 0.5)
