"""The likelihood of one Sérsic profile, from the spectrum of its stamp, and the search for its maximum.

The imaging weights are inverse variances, so χ² = Σ (H|M|² - 2 Re M*·D) / σ²n², where H is the
PSF's spectrum, M the model's and D the dirty stamp's. Its gradient is the residual image correlated
with the model's derivatives. Errors in H therefore slow the major cycles down but do not bias them.
"""

import numba
import numpy as np

from radshear.pipeline.sky.render import columns_in_band, wavenumbers
from radshear.pipeline.sky.sersic import INDEX_RANGE, look_up, row_of
from radshear.pipeline.sky.sources import ETA1, ETA2, FLUX, LOG_INDEX, LOG_RADIUS, X, Y

RADIUS_RANGE = (1e-3, 32.0)
"""Half-light radii, in pixels."""
LARGEST_ETA = 12.0
_STEP_LIMITS = np.array([np.inf, 2, 2, 1, 1, 1, 0.5])


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def normal_equations(
    profile: np.ndarray, data: np.ndarray, psf: np.ndarray, variance: float, table: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """χ² less that of no source, minus half its gradient, and the Fisher matrix.

    `data` and `psf` are `rfft2`s, and the profile's position counts from the stamp's first pixel.
    """
    size = len(data)
    kx, ky = wavenumbers(size)
    along_x, along_y = np.exp(1j * kx * profile[X]), np.exp(1j * ky * profile[Y])
    flux, area, eta1, eta2 = profile[FLUX], np.exp(2 * profile[LOG_RADIUS]), profile[ETA1], profile[ETA2]
    round_part = np.sqrt(1 + eta1**2 + eta2**2)
    row, between = row_of(profile[LOG_INDEX])
    cost, gradient, fisher, slopes = 0.0, np.zeros(7), np.zeros((7, 7)), np.zeros(7)
    even, odd = (FLUX, LOG_RADIUS, ETA1, ETA2, LOG_INDEX), (X, Y)
    for j in range(size):
        for i in range(columns_in_band(j, size)):
            both, plus, cross = kx[i] ** 2 + ky[j] ** 2, kx[i] ** 2 - ky[j] ** 2, 2 * kx[i] * ky[j]
            s = area * (round_part * both + eta1 * plus + eta2 * cross)
            shape, by_s, by_index = look_up(table, row, between, s)
            model, by_s = flux * shape, flux * by_s
            slopes[FLUX], slopes[LOG_RADIUS], slopes[LOG_INDEX] = shape, 2 * s * by_s, flux * by_index
            slopes[ETA1] = by_s * area * (both * eta1 / round_part + plus)
            slopes[ETA2] = by_s * area * (both * eta2 / round_part + cross)
            slopes[X], slopes[Y] = -model * kx[i], -model * ky[j]
            count = 2.0 if i else 1.0
            # About its own centre the model is real, so only its position answers to the imaginary part.
            centred, weight = count * data[j, i] * along_x[i] * along_y[j], count * psf[j, i]
            cost += model * (weight * model - 2 * centred.real)
            for a in even:
                gradient[a] += slopes[a] * (centred.real - weight * model)
                for b in even:
                    fisher[a, b] += weight * slopes[a] * slopes[b]
            for a in odd:
                gradient[a] += slopes[a] * centred.imag
                for b in odd:
                    fisher[a, b] += weight * slopes[a] * slopes[b]
    scale = 1 / (variance * size**2)
    return cost * scale, gradient * scale, fisher * scale


@numba.njit(cache=True, nogil=True)
def maximise(
    start: np.ndarray,
    prior: np.ndarray,
    precision: np.ndarray,
    leash: float,
    data: np.ndarray,
    psf: np.ndarray,
    variance: float,
    table: np.ndarray,
    tolerance: float = 0.01,
) -> tuple[np.ndarray, np.ndarray, float]:
    """The most probable profile, its Fisher matrix, and the fall in χ², by Levenberg-Marquardt.

    The prior is Gaussian with mean `prior` and inverse variances `precision`. The position stays
    within `leash` pixels of the prior's. The search ends when a step would gain less than `tolerance` in χ².
    """
    profile = start.copy()
    cost, gradient, fisher = normal_equations(profile, data, psf, variance, table)
    first = cost = cost + (precision * (profile - prior) ** 2).sum()
    if profile[FLUX] == 0:
        profile[FLUX] = gradient[FLUX] / max(fisher[FLUX, FLUX], 1e-300)
        cost, gradient, fisher = normal_equations(profile, data, psf, variance, table)
        cost += (precision * (profile - prior) ** 2).sum()
    lowest = np.array([np.log(RADIUS_RANGE[0]), np.log(INDEX_RANGE[0])])
    highest = np.array([np.log(RADIUS_RANGE[1]), np.log(INDEX_RANGE[1])])
    damping = 1e-4
    for _ in range(60):
        pull = gradient - precision * (profile - prior)
        matrix = fisher + np.diag(precision + damping * np.diag(fisher) + 1e-300)
        for bound, column in enumerate((LOG_RADIUS, LOG_INDEX)):
            if profile[column] <= lowest[bound] if pull[column] < 0 else profile[column] >= highest[bound]:
                matrix[column, column] *= 1e12
        step = np.linalg.solve(matrix, pull)
        if (step * pull).sum() < tolerance:
            break
        trial = profile + step / max(1.0, (np.abs(step) / _STEP_LIMITS).max())
        for bound, column in enumerate((LOG_RADIUS, LOG_INDEX)):
            trial[column] = min(max(trial[column], lowest[bound]), highest[bound])
        trial[ETA1 : ETA2 + 1] /= max(1.0, np.hypot(trial[ETA1], trial[ETA2]) / LARGEST_ETA)
        offset = trial[X : Y + 1] - prior[X : Y + 1]
        trial[X : Y + 1] = prior[X : Y + 1] + offset / max(1.0, np.hypot(offset[0], offset[1]) / leash)
        new_cost, new_gradient, new_fisher = normal_equations(trial, data, psf, variance, table)
        new_cost += (precision * (trial - prior) ** 2).sum()
        if new_cost < cost:
            profile, cost, gradient, fisher, damping = trial, new_cost, new_gradient, new_fisher, damping / 10
        else:
            damping = max(damping * 10, 1e-3)
    return profile, fisher, first - cost


def covariances(fisher: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """The inverse of Fisher matrices (..., 7, 7) plus a prior's inverse variances (..., 7)."""
    matrix = fisher + (precision + 1e-30)[..., None] * np.eye(7)
    scale = np.sqrt(np.einsum("...ii->...i", matrix))
    outer = scale[..., None] * scale[..., None, :]
    return np.linalg.inv(matrix / outer + 1e-12 * np.eye(7)) / outer


def measurements(
    profiles: np.ndarray, fisher: np.ndarray, precision: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What the fits say once the prior on ellipticity is taken away.

    Returns complex e on the tile's axes, its error a component, and the (source, 7) errors of the
    profiles. Each error is marginalised over the other parameters.
    """
    shape = [ETA1, ETA2]
    loose = precision.copy()
    loose[:, shape] *= 1e-3
    covariance = covariances(fisher, loose)

    eta = profiles[:, shape]
    root = np.sqrt(1 + (eta**2).sum(axis=1))[:, None, None]
    jacobian = (np.eye(2) - eta[:, :, None] * eta[:, None, :] / (root * (1 + root))) / (1 + root)
    block = covariance[:, ETA1 : ETA2 + 1, ETA1 : ETA2 + 1]
    e = eta / (1 + root[:, 0]) + np.einsum("sab,sbc,sc->sa", jacobian, block, precision[:, shape] * eta)
    error = np.sqrt(np.einsum("sab,sbc,sac->s", jacobian, block, jacobian) / 2)
    return e[:, 0] + 1j * e[:, 1], error, np.sqrt(np.einsum("sii->si", covariance))
