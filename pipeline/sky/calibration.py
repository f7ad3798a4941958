"""Residual phase errors, from the way that the data scatter about the sky model.

Noise scatters a visibility equally along the model and across it. Phase errors scatter it only across, by an amount
that grows with the model, and amplitude errors only along.
"""

import numpy as np


def phase_sums(
    residual: np.ndarray, model: np.ndarray, weight: np.ndarray, variance: np.ndarray
) -> tuple[float, float, float]:
    """The sums for `phase_variance`, which add over blocks. `weight` is on a scale that they all share."""
    power = np.square(np.abs(model), dtype=float)
    # Past a signal-to-noise ratio of 3 the model's own errors would decide.
    share = (weight / (1 + 0.1 * power / variance)) ** 2
    excess = -share * np.square((residual * model.conj()).astype(complex)).real
    return float(excess.sum()), float(share @ power**2), float(excess @ excess)


def phase_variance(sums: tuple[float, float, float]) -> tuple[float, float] | None:
    """The variance of a dish's phase, in radians², less that of its relative gain; and its error.

    None with no model.
    """
    excess, total, squares = sums
    return (excess / total / 2, squares**0.5 / total / 2) if total else None
