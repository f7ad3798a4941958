"""Imaging weights."""

from typing import Literal

import numpy as np

from radshear.pipeline.imaging.confusion import cells
from radshear.pipeline.visibilities import uv_radius

Scheme = Literal["optimal", "natural", "uniform", "briggs"]

OPTIMAL_TAPER = 0.7
"""The optimal weights' inner taper, in cells of the facet's uv grid."""


def imaging_weights(
    scheme: Scheme,
    uvw: np.ndarray,
    weight: np.ndarray,
    variance: np.ndarray,
    facet_width: float,
    robust: float = -0.5,
    taper: float | None = None,
) -> np.ndarray:
    """Weights that sum to one, (sample,) float32.

    `weight` is the Measurement Set's and `variance` comes from `confusion.effective_variance`.
    Uniform and Briggs weights are counted on the grid of a facet `facet_width` radians across,
    as in the paper. `taper` removes the baselines inside that many of its cells.
    """
    if scheme == "optimal":
        result = 1 / variance
    elif scheme == "natural":
        result = weight.astype(float)
    else:
        grid = cells(uvw, facet_width)
        # The cell at the origin also holds the mirror images of its samples.
        density = grid.total(weight) * (1 + (np.abs(uvw[:, :2]).max(axis=1) * facet_width < 0.5))
        softening = (5 * 10**-robust) ** 2 / np.average(density, weights=weight)
        result = weight / (density if scheme == "uniform" else 1 + softening * density)
    if taper is None:
        taper = OPTIMAL_TAPER if scheme == "optimal" else 0
    if taper:
        result = result * -np.expm1(-((uv_radius(uvw) * facet_width / taper) ** 4))
    return (result / result.sum()).astype(np.float32)
