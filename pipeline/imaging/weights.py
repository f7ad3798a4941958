"""Imaging weights."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from radshear.pipeline.visibilities import uv_radius

Scheme = Literal["optimal", "natural", "uniform", "briggs"]

OPTIMAL_TAPER = 0.7
"""The optimal weights' inner taper, in cells of the facet's uv grid."""
GRID = 512


@dataclass(frozen=True)
class Weighting:
    """Uniform and Briggs weights are counted on the uv grid of a facet, as in the paper."""

    scheme: Scheme
    facet_width: float
    """Radians."""
    robust: float = -0.5
    taper: float | None = None
    """Removes the baselines inside this many cells."""

    def density(self, uvw: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The weight in each cell, mirror images included. The densities of parts of the data add up."""
        if self.scheme in ("optimal", "natural"):
            return np.zeros(1)
        return sum((np.bincount(self._cells(side), weight, GRID**2) for side in (uvw, -uvw)), np.zeros(1))

    def apply(self, uvw: np.ndarray, weight: np.ndarray, variance: np.ndarray, density: np.ndarray) -> np.ndarray:
        """Weights that are not normalised, (sample,) float64.

        `weight` is the Measurement Set's, and `variance` comes from `confusion.effective_variance`.
        """
        if self.scheme == "optimal":
            result = 1 / variance.astype(float)
        elif self.scheme == "natural":
            result = weight.astype(float)
        elif self.scheme == "uniform":
            result = weight / density[self._cells(uvw)]
        else:
            softening = (5 * 10**-self.robust) ** 2 * density.sum() / (density**2).sum()
            result = weight / (1 + softening * density[self._cells(uvw)])
        taper = OPTIMAL_TAPER if self.taper is None and self.scheme == "optimal" else self.taper
        if taper:
            square = np.square((uv_radius(uvw) * (self.facet_width / taper)).astype(np.float32))
            result *= -np.expm1(-np.square(square))
        return result

    def normalised(self, uvw: np.ndarray, weight: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The weights of all the data at once, which sum to one, (sample,) float32."""
        result = self.apply(uvw, weight, variance, self.density(uvw, weight))
        return (result / result.sum()).astype(np.float32)

    def _cells(self, uvw: np.ndarray) -> np.ndarray:
        return np.rint(uvw[:, :2] * self.facet_width).astype(np.int64) % GRID @ (GRID, 1)
