"""The power of the sky model's own errors.

Tens of thousands of fits absorb part of the noise, so the residual looks quieter than the data are,
and they leave errors that disturb each other. If the errors make up a share h of a visibility's
variance, the residual's variance is too low by 1 - h and a fit's is too high by as much again.
"""

import numpy as np

from radshear.pipeline.sky import likelihood
from radshear.pipeline.sky.scene import Scene
from radshear.pipeline.sky.sources import FLUX, LOG_RADIUS

SIZE, SAMPLE = 64, 150
MARGINAL = 8.0
"""The signal-to-noise ratio at which a fit's errors are twice its Fisher matrix's in variance. Faint sources
are found where the noise is high, and their likelihoods are not Gaussian. It was set on simulations."""
EDGES = np.array([0, 1.5, 2.5, 4, 6, 9, 13, 19, 26, 32]) / SIZE
RADII = (EDGES[1:] + EDGES[:-1]) / 2
"""The spatial frequencies, in cycles a pixel, at which the power is tabulated."""


def error_power(scene: Scene, members: np.ndarray) -> np.ndarray:
    """The summed variance, in Jy², of the real part of these sources' model visibilities at RADII."""
    members = members[scene.profiles[members, FLUX] != 0]
    ranked = members[np.argsort(scene.profiles[members, LOG_RADIUS], kind="stable")]
    frequency = np.hypot(np.fft.rfftfreq(SIZE), np.fft.fftfreq(SIZE)[:, None])
    rings = (np.digitize(frequency, EDGES) - 1 == np.arange(len(RADII))[:, None, None]).astype(np.float32)
    rings *= SIZE**2 / (2 * rings.sum((1, 2)) - rings[:, :, 0].sum(1))[:, None, None]
    snr = scene.snr
    empty, total = np.zeros(frequency.shape, complex), np.zeros(len(RADII))
    for group in np.array_split(ranked, min(SAMPLE, len(ranked))) if len(ranked) else ():
        index = group[len(group) // 2]
        covariance = likelihood.covariances(scene.fisher[index], scene.precision[index])
        covariance *= np.mean(1 + (MARGINAL / np.maximum(snr[group], 4.5)) ** 2)
        for number, ring in enumerate(rings):
            slopes = likelihood.normal_equations(scene.profiles[index], empty, ring, 1.0, scene.table)[2]
            total[number] += len(group) * (covariance * slopes).sum() / 2
    return total


def share_kept(assumed: np.ndarray, coherent: np.ndarray, frequency: np.ndarray, power: np.ndarray) -> np.ndarray:
    """1 - h for each sample. A residual divided by it has the noise that one source's fit feels.

    `power` is the `error_power` of fits that `assumed` these variances. `coherent` counts the samples that see
    the same sky as each, and `frequency` is in cycles a pixel.
    """
    return 1 - np.minimum(coherent * np.interp(frequency, RADII, power, right=0) / assumed, 0.5)
