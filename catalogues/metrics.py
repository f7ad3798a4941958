"""How well measured ellipticities match the truth (the paper's section 5.3)."""

from typing import NamedTuple

import numpy as np

RESAMPLINGS = 200
FEWEST = 5
"""Galaxies below which nothing is computed."""


class Estimate(NamedTuple):
    """A value and its 1σ error."""

    value: float
    error: float


def score(measured: np.ndarray, true: np.ndarray, error: np.ndarray) -> dict[str, Estimate]:
    """Metrics of (galaxy, 2) ellipticities, with errors from resampling the galaxies.

    `rms` is the error of one component and `delta_e` the median of Eq. 19. `m` and `c` are the
    slope and intercept of measured minus true against true, and `rho` is Eq. 22: each for the two
    components, and `m` also pooled. `pull` is the rms of the errors over the stated `error`.
    """
    if len(true) < FEWEST:
        return {}
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(true), size=len(true)) for _ in range(RESAMPLINGS))
    with np.errstate(invalid="ignore", divide="ignore"):
        resampled = [_metrics(measured[rows], true[rows], error[rows]) for rows in draws]
        return {
            name: Estimate(float(value), float(np.std([metrics[name] for metrics in resampled], ddof=1)))
            for name, value in _metrics(measured, true, error).items()
        }


def _metrics(measured: np.ndarray, true: np.ndarray, error: np.ndarray) -> dict[str, float]:
    difference = measured - true
    spread = true - true.mean(axis=0)
    covariance, variance = (spread * difference).mean(axis=0), true.var(axis=0)
    m = covariance / variance
    c = difference.mean(axis=0) - m * true.mean(axis=0)
    rho = (covariance + variance) / np.sqrt(variance * measured.var(axis=0))
    return {
        "rms": np.sqrt(np.mean(difference**2)),
        "delta_e": np.median(np.linalg.norm(difference, axis=1)),
        "m": covariance.sum() / variance.sum(),
        **{f"{name}{axis + 1}": values[axis] for name, values in (("m", m), ("c", c), ("rho", rho)) for axis in (0, 1)},
        "pull": np.sqrt(np.mean((difference / error[:, None]) ** 2)),
    }
