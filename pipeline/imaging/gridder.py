"""A gridder for tiles whose w-term is a few turns at most.

The w-term is expanded in Chebyshev polynomials of 1 - n, which are real. Each term is then one flat, real image, and
short baselines, which are most of the data, enter only the first few. A w-gridder would spread every sample over
several complex planes.
"""

from functools import cache

import ducc0
import numpy as np
from scipy import fft, special

from radshear.pipeline.imaging import spreading
from radshear.pipeline.imaging.spreading import NODES, PHASES, TAPS

BEST_ACCURACY = 1e-4
MOST_TERMS = 14
ROWS_AT_ONCE = 32


def image(
    uvw: np.ndarray,
    values: np.ndarray,
    axes: np.ndarray,
    shift: np.ndarray,
    shape: tuple[int, int],
    pixel: float,
    accuracy: float,
) -> np.ndarray | None:
    """Re Σ value·exp[2πi(shift·b + ux + vy + w(1 - n))] about the centre pixel, where (u, v, w) = `axes`·b.

    Returns (ny, nx) float32 with an rms error of `accuracy` times the image's rms, or None if it does not suit.
    """
    x_squared, y_squared = (((np.arange(side) - side // 2) * pixel) ** 2 for side in shape[::-1])
    corner = x_squared[0] + y_squared[0]
    if accuracy < BEST_ACCURACY or corner > 0.5:
        return None
    depth, w = corner / (1 + np.sqrt(1 - corner)), uvw @ axes[2]
    reach = 1.001 * max(w.max(initial=0), -w.min(initial=0), 1e-9)
    some = slice(None, None, len(w) // 50_000 + 1)
    factors = _expansion(np.pi * depth * reach, w[some] / reach, np.abs(values[some]), accuracy)
    if factors is None:
        return None

    padding = 2.0 if max(shape) <= 512 else 1.3
    width = min(int(np.ceil(0.6 - np.log(accuracy) / (np.pi * np.sqrt(1 - 1 / padding)))), TAPS)
    rows, columns = (2 * fft.next_fast_len(max(int(padding * side / 2), 2 * TAPS), real=True) for side in shape)
    geometry = np.array([axes[0] * pixel, axes[1] * pixel, shift + axes[2] * depth / 2, axes[2] / reach])
    placed = spreading.place(uvw, values.astype(np.complex64, copy=False), geometry, (rows, columns), width)
    grid, result = np.empty((rows, columns // 2 + 1 + 2 * TAPS), np.complex64), np.zeros(shape, np.float32)
    half = grid[:, TAPS:-TAPS]
    wanted = (np.arange(shape[0]) - shape[0] // 2) % rows
    squares = x_squared.astype(np.float32), y_squared.astype(np.float32)
    for factor in factors[::-1]:
        spreading.spread(placed, factor, accuracy / 2, _taps(width, padding), width, grid)
        ducc0.fft.c2c(half, axes=[0], forward=False, out=half)
        for first in range(0, shape[0], ROWS_AT_ONCE):
            part = slice(first, first + ROWS_AT_ONCE)
            term = ducc0.fft.c2r(half[wanted[part]], axes=[1], lastsize=columns, forward=False)
            spreading.horner_step(result[part], term, squares[0], squares[1][part], depth)
    result *= _correction(shape[0], rows, width, padding)[:, None] / 2
    result *= _correction(shape[1], columns, width, padding)
    return result


def _expansion(largest: float, fraction: np.ndarray, size: np.ndarray, accuracy: float) -> np.ndarray | None:
    """exp(iαξ) for |α| ≤ `largest`, as the factor on each power of ξ at each node: (term, NODES + 1) complex64.

    Typical samples have the α of `fraction` times the largest, and moduli `size`.
    """
    if largest > MOST_TERMS:
        return None
    orders = np.arange(MOST_TERMS + 1)[:, None]
    series = np.where(orders, 2, 1) * 1j**orders * special.jv(orders, largest * np.linspace(-1, 1, NODES + 1))
    power = np.bincount(np.rint((1 + fraction) * NODES / 2).astype(int), size.astype(float) ** 2, NODES + 1)
    tail = np.cumsum((np.abs(series[::-1]) ** 2 @ power) / 2)[::-1]
    enough = np.flatnonzero(tail[1:] <= (0.7 * accuracy) ** 2 * power.sum())
    if not len(enough):
        return None
    terms = enough[0] + 1
    powers = [
        np.pad(np.polynomial.chebyshev.cheb2poly([0] * order + [1]), (0, terms - 1 - order)) for order in range(terms)
    ]
    return (np.transpose(powers) @ series[:terms]).astype(np.complex64)


def _kernel(offset: np.ndarray, width: int, padding: float) -> np.ndarray:
    """The exponential of a semicircle (Barnett et al. 2019), at offsets in cells."""
    inside = 1 - (2 * offset / width) ** 2
    return (inside > 0) * np.exp(0.97 * np.pi * width * (1 - 0.5 / padding) * (np.sqrt(inside.clip(0)) - 1))


@cache
def _taps(width: int, padding: float) -> np.ndarray:
    offset = np.arange(TAPS) + (1 - width / 2) - (np.arange(PHASES)[:, None] + 0.5) / PHASES
    return _kernel(offset, width, padding).astype(np.float32)


def _correction(side: int, cells: int, width: int, padding: float) -> np.ndarray:
    """One over the kernel's transform at each pixel."""
    nodes, weights = special.roots_legendre(4 * TAPS)
    waves = np.cos(np.pi * width * np.outer((np.arange(side) - side // 2) / cells, nodes))
    return (2 / width / (waves @ (weights * _kernel(nodes * width / 2, width, padding)))).astype(np.float32)
