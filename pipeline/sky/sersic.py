"""The Fourier transform of the Sérsic profile, as a table.

A profile of unit flux, half-light radius r and index n has the transform F(s, n) at spatial
frequency k, where s = (2πkr)² if it is round. The table's columns are evenly spaced in
s / (s + KNEE), which keeps F smooth at both ends, and its rows are evenly spaced in log n.
"""

from collections.abc import Callable
from functools import cache

import numba
import numpy as np
from scipy import fft, interpolate, special

KNEE = 8.0
INDEX_RANGE = (0.5, 4.0)
ROWS, COLUMNS = 43, 4097
ROW_STEP = float(np.log(INDEX_RANGE[1] / INDEX_RANGE[0]) / (ROWS - 1))


def tabulate(transform: Callable[[float, np.ndarray], np.ndarray]) -> np.ndarray:
    """A (ROWS, COLUMNS) table of `transform(n, √s)`."""
    fraction = np.linspace(0, 1, COLUMNS)[1:-1]
    wanted = np.sqrt(KNEE * fraction / (1 - fraction))
    rows = [transform(n, wanted) for n in np.geomspace(*INDEX_RANGE, ROWS).clip(*INDEX_RANGE)]
    return np.column_stack([np.ones(ROWS), rows, np.zeros(ROWS)])


@cache
def table() -> np.ndarray:
    """F as a (ROWS, COLUMNS) float64 array, by a fast Hankel transform."""
    radius = np.geomspace(1e-12, 1e12, 2**13)
    step = np.log(radius[1] / radius[0])
    wavenumber = 1 / radius[::-1]

    def transform(n: float, wanted: np.ndarray) -> np.ndarray:
        b = special.gammaincinv(2 * n, 0.5)
        brightness = np.exp(-b * radius ** (1 / n)) * b ** (2 * n) / (n * special.gamma(2 * n))
        values = fft.fht(brightness * radius, step, mu=0) / wavenumber
        return interpolate.CubicSpline(np.log(wavenumber), values)(np.log(wanted))

    return tabulate(transform)


@numba.njit(cache=True, inline="always")
def row_of(log_index: float) -> tuple[int, float]:
    """The row at or below an index, and the way from it to the next."""
    position = (log_index - np.log(INDEX_RANGE[0])) / ROW_STEP
    row = min(max(int(position), 0), ROWS - 2)
    return row, position - row


@numba.njit(cache=True, inline="always", fastmath=True, error_model="numpy")
def look_up(values: np.ndarray, row: int, between: float, s: float) -> tuple[float, float, float]:
    """F, and its derivatives by s and by log n."""
    scale = 1 / (s + KNEE)
    position = s * scale * (COLUMNS - 1)
    column = min(int(position), COLUMNS - 2)
    along = position - column
    low, high = values[row, column], values[row + 1, column]
    low_step, high_step = values[row, column + 1] - low, values[row + 1, column + 1] - high
    low, high = low + along * low_step, high + along * high_step
    slope = (low_step + between * (high_step - low_step)) * (COLUMNS - 1) * KNEE * scale**2
    return low + between * (high - low), slope, (high - low) / ROW_STEP
