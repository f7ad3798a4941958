"""The noise of each visibility, with the unsubtracted sky counted in.

Visibilities in one cell of the whole field's uv grid see the same sky, so their sum has variance
nσ² + n(n - 1)P, where P is the sky's power at that baseline length. Each therefore counts as if
its variance were σ² + (n - 1)P. Both terms are measured, so the scale of the weights is irrelevant.
"""

from dataclasses import dataclass

import numpy as np

from radshear.pipeline.visibilities import uv_radius

RINGS = 96
SMALLEST_ANNULUS = 1000
"""Rings are joined until they hold this many samples."""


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
    key = _signed_keys(uvw, width)
    mirrored = np.where(key == 0, uvw[:, 0] < 0, key < 0)
    return Cells(np.unique(np.abs(key), return_inverse=True)[1].astype(np.int32), mirrored)


def deal(uvw: np.ndarray, width: float, hands: int) -> np.ndarray:
    """A number below `hands` for each sample, as if at random, but the same throughout a cell."""
    return ((np.abs(_signed_keys(uvw, width)).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)) >> 40).astype(
        int
    ) % hands


def _signed_keys(uvw: np.ndarray, width: float) -> np.ndarray:
    return np.rint(uvw[:, :2] * width).astype(np.int64) @ (2**31, 1)


def rings(uvw: np.ndarray) -> np.ndarray:
    """Each sample's ring of the uv plane. They are a third of an octave wide, and count outwards."""
    return np.clip(3 * np.log2(uv_radius(uvw)) + 9, 0, RINGS - 1).astype(np.uint8)


def cell_power(data: np.ndarray, weight: np.ndarray, grid: Cells) -> np.ndarray:
    """Each sample times its cell's weighted sum, on a scale at which the mean is its effective variance."""
    real, imag = data.real.astype(float), np.where(grid.mirrored, -data.imag, data.imag).astype(float)
    return (real * grid.total(weight * real) + imag * grid.total(weight * imag)) / (2 * weight)


def tally(data: np.ndarray, weight: np.ndarray, grid: Cells, ring: np.ndarray) -> np.ndarray:
    """The sums, (5, RINGS), from which the variances follow. Those of parts of the data that share no cell add up.

    `weight` is inverse variance up to a factor.
    """
    weight = weight.astype(float)
    own, cell_weight = np.abs(weight * data) ** 2, grid.total(weight)
    products = 2 * weight**2 * cell_power(data, weight, grid) - own
    # Dividing by the cell's weight gives cells equal votes; otherwise one crowded cell decides.
    sums = None, weight, own / weight, products / cell_weight, weight * (1 - weight / cell_weight)
    return np.array([np.bincount(ring, values, RINGS) for values in sums])


def effective_variance(sums: np.ndarray, weight: np.ndarray, grid: Cells, ring: np.ndarray) -> np.ndarray:
    """σ² + (n - 1)P for each sample's real part, (sample,) in Jy², from the `tally` of all the data."""
    annulus = np.zeros(RINGS, int)
    label, held, left = 0, 0, sums[0].sum()
    for number, count in enumerate(sums[0]):
        annulus[number] = label
        held, left = held + count, left - count
        if held >= SMALLEST_ANNULUS and left >= SMALLEST_ANNULUS:
            label, held = label + 1, 0
    count, total, own, products, pairs = (np.bincount(annulus, row)[annulus] for row in sums)
    scatter = own / count / 2
    power = np.clip(products / np.maximum(pairs, 1e-9 * total) / 2, 0, scatter * count / total)
    return (scatter[ring] + np.maximum(grid.total(weight) - weight, 0) * power[ring]) / weight


def variance_of(uvw: np.ndarray, data: np.ndarray, weight: np.ndarray, width: float) -> np.ndarray:
    """The effective variance of data that are all in memory."""
    grid, ring = cells(uvw, width), rings(uvw)
    return effective_variance(tally(data, weight, grid, ring), weight, grid, ring)


def profile_sums(
    radius: np.ndarray,
    ring: np.ndarray,
    felt: np.ndarray,
    stated: np.ndarray,
    thermal: np.ndarray,
    coherent: np.ndarray,
) -> np.ndarray:
    """The sums, (7, RINGS), for `noise_profile`, from three variances of each sample.

    A fit feels the first, and the weights assume the second. `coherent` counts the samples that see the same sky.
    """
    power = stated.astype(float) ** -2
    sums = None, np.log(radius + 1e-9), felt - thermal, coherent, coherent * power, felt * power, stated * power
    return np.array([np.bincount(ring, values, RINGS) for values in sums])


def noise_profile(sums: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """The felt noise's power over the stated, and its answer to a shear, at these baseline lengths: (2, ...).

    A shear stretches the sky's power and leaves the thermal noise alone. So the second is the share of the felt noise
    that is sky, times the log slope of that sky's power. `sums` is the blocks' total of `profile_sums`.
    """
    count, log_radius, excess, coherent, weighted, felt, stated = sums[:, sums[0] >= SMALLEST_ANNULUS]
    if len(count) < 3:
        return np.stack([np.ones(radius.shape), np.zeros(radius.shape)])
    slope = np.gradient(excess / coherent, log_radius / count) * weighted / felt
    profiles = felt / stated, slope.clip(-3, 1)
    return np.stack([np.interp(np.log(radius + 1e-9), log_radius / count, values) for values in profiles])


def weight_profile(sums: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """At these baseline lengths: the inverse variance in a square wavelength, and the noise's share from 1 Jy² of sky.

    `sums` is the blocks' total of `profile_sums`, and the result is (2, ...).
    """
    count, log_radius, _, _, coherent, _, weight = sums[:, sums[0] > 0]
    area = np.pi * np.exp(2 * log_radius / count) * (2 ** (1 / 3) - 2 ** (-1 / 3))
    profiles = weight / area, coherent / weight
    return np.stack([np.interp(np.log(radius + 1e-9), log_radius / count, values, 0, 0) for values in profiles])
