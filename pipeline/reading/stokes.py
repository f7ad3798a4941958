"""Stokes I from correlations."""

from pathlib import Path

import numpy as np

from radshear.catalogues.errors import InputError

NAMES = dict(enumerate(["I", "Q", "U", "V", "RR", "RL", "LR", "LL", "XX", "XY", "YX", "YY"], 1))
"""casacore's codes for CORR_TYPE."""


def correlations_of_stokes_i(types: list[int], path: Path) -> tuple[int, ...]:
    """The positions in CORR_TYPE of the correlations whose mean is Stokes I.

    A lone parallel hand stands for Stokes I, as it does for unpolarised sources.
    """
    names = [NAMES.get(code, str(code)) for code in types]
    for wanted in (["I"], ["XX", "YY"], ["RR", "LL"], ["XX"], ["YY"], ["RR"], ["LL"]):
        if set(wanted) <= set(names):
            return tuple(names.index(name) for name in wanted)
    raise InputError(
        f"{path} holds only {', '.join(names)}, from which Stokes I cannot be formed. "
        "Export it with XX and YY, RR and LL, or I."
    )


def mean_of_hands(data: np.ndarray) -> np.ndarray:
    """Stokes I from (..., hand). The mean is unweighted, or polarisation would leak in."""
    with np.errstate(invalid="ignore", over="ignore"):
        return data.mean(axis=-1).astype(np.complex64, copy=False)


def weight_of_mean(weight: np.ndarray) -> np.ndarray:
    """The inverse variance of that mean; zero unless every hand's weight is positive and finite."""
    usable = (np.isfinite(weight) & (weight > 0)).all(axis=-1)
    inverse = 1 / np.where(usable[..., None], weight, 1).astype(float)
    return np.where(usable, weight.shape[-1] ** 2 / inverse.sum(axis=-1), 0).astype(np.float32)
