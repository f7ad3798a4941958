"""The noise of each visibility, with the unsubtracted sky counted in.

Visibilities in one cell of the whole field's uv grid see the same sky, so their sum has variance
nσ² + n(n - 1)P, where P is the sky's power at that baseline length. Each therefore counts as if
its variance were σ² + (n - 1)P. Both terms are measured, so the scale of the weights is irrelevant.
"""

from dataclasses import dataclass

import numpy as np

from radshear.pipeline.visibilities import uv_radius

SMALLEST_ANNULUS = 1000
"""Samples in an annulus of the uv plane, below which it joins the next."""


@dataclass(frozen=True)
class Cells:
    """Where each sample lies in a uv grid that is folded about the origin."""

    index: np.ndarray
    """(sample,): the occupied cell's number."""
    mirrored: np.ndarray
    """(sample,) bool: the sample was moved to (-u, -v), so its conjugate belongs to the cell."""

    def total(self, values: np.ndarray | None = None) -> np.ndarray:
        """For each sample, the sum of real `values` over its cell, or else the cell's count."""
        return np.bincount(self.index, values)[self.index]


def cells(uvw: np.ndarray, width: float) -> Cells:
    """The grid of an image `width` radians across."""
    u, v = np.rint(uvw[:, :2] * width).astype(np.int64).T
    key = u * 2**31 + v
    mirrored = np.where(key == 0, uvw[:, 0] < 0, key < 0)
    return Cells(np.unique(np.abs(key), return_inverse=True)[1].astype(np.int32), mirrored)


def annuli(uvw: np.ndarray) -> np.ndarray:
    """Each sample's annulus, counted outwards: a third of an octave wide, or wider where samples are few."""
    radius = uv_radius(uvw)
    ring = (3 * np.log2(np.maximum(radius / radius.max(), 1e-9)) + 90).astype(np.int32)
    merged = np.zeros(ring.max() + 1, np.int32)
    label, held, left = 0, 0, len(ring)
    for number, count in enumerate(np.bincount(ring)):
        merged[number] = label
        held, left = held + count, left - count
        if held >= SMALLEST_ANNULUS and left >= SMALLEST_ANNULUS:
            label, held = label + 1, 0
    return merged[ring]


def effective_variance(data: np.ndarray, weight: np.ndarray, grid: Cells, annulus: np.ndarray) -> np.ndarray:
    """σ² + (n - 1)P for each sample's real part, (sample,) in Jy².

    `weight` is inverse variance up to a factor, which is measured in each annulus.
    """
    weight = weight.astype(float) / weight.mean(dtype=float)
    real = weight * data.real
    imag = weight * np.where(grid.mirrored, -data.imag, data.imag)
    own = real**2 + imag**2
    scatter = np.bincount(annulus, own / weight) / np.bincount(annulus) / 2
    scatter = np.maximum(scatter, max(1e-12 * scatter.max(), 1e-30))

    others = np.maximum(grid.total(weight) - weight, 0)
    products = real * grid.total(real) + imag * grid.total(imag) - own
    # Dividing by the cell's weight gives cells equal votes; otherwise one crowded cell decides.
    vote = 1 / (others + weight)
    pairs = np.bincount(annulus, vote * weight * others)
    power = np.bincount(annulus, vote * products) / np.maximum(pairs, 1e-30) / 2
    power = np.clip(power, 0, scatter)
    return (scatter[annulus] + others * power[annulus]) / weight
