"""Smearing as a tile sees it: each source is drawn out along two lines that depend on its place."""

from dataclasses import dataclass
from typing import Self

import numba
import numpy as np

from radshear.pipeline.imaging.operator import Tile, turn
from radshear.pipeline.imaging.response import smear_vectors
from radshear.pipeline.visibilities import Coverage


@dataclass(frozen=True)
class Smear:
    """It guides the fit; the prediction that is subtracted does not depend on its approximations."""

    terms: np.ndarray
    """(kind, axis, 3): each line's x and y extent in pixels, as coefficients of 1, x and y."""

    @classmethod
    def of(cls, tile: Tile, coverage: Coverage, weight: np.ndarray) -> Self:
        local = turn(coverage.uvw, coverage.centre, tile.centre)
        # An image has no w axis, so w is replaced by its best linear estimate from u and v.
        weighted = local[:, :2].T * weight
        tilt = np.linalg.lstsq(weighted @ local[:, :2], weighted @ local[:, 2])[0]
        leverage = weight * coverage.radius**2
        corners = np.array([[1, 1, 1], [0, tile.shape[1], 0], [0, 0, tile.shape[0]]], float)
        vectors = smear_vectors(*tile.to_sky(corners[1], corners[2]), coverage.centre)
        terms = []
        for width, vector in zip((coverage.band, coverage.sweep), vectors, strict=True):
            vector = turn(vector, coverage.centre, tile.centre) * np.sqrt(np.average(width**2, weights=leverage))
            lines = (vector[:, :2] + vector[:, 2:] * tilt) * (-1, 1) / tile.pixel
            terms.append(lines.T @ np.linalg.inv(corners))
        return cls(np.array(terms))

    def lines(self, x: float, y: float) -> np.ndarray:
        """(kind, axis) at a pixel: the bandwidth's line, then the dump's."""
        return self.terms @ (1, x, y)


@numba.njit(cache=True, nogil=True, fastmath=True)
def transfer(lines: np.ndarray, size: int) -> np.ndarray:
    """The factor by which these lines multiply a stamp's `rfft2`."""
    result = np.ones((size, size // 2 + 1))
    kx, ky = np.pi * np.arange(size // 2 + 1) / size, np.pi * ((np.arange(size) + size // 2) % size - size // 2) / size
    for x, y in lines:
        sin_x, cos_x = np.sin(kx * x), np.cos(kx * x)
        for j in range(size):
            sin_y, cos_y = np.sin(ky[j] * y), np.cos(ky[j] * y)
            for i in range(len(kx)):
                angle = kx[i] * x + ky[j] * y
                if abs(angle) > 1e-6:
                    result[j, i] *= (sin_x[i] * cos_y + cos_x[i] * sin_y) / angle
    return result
