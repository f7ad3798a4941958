"""What the compiled loops share."""

import numba
import numpy as np

F32 = np.float32
kernel = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


@kernel
def sine_over_angle(q: np.float32) -> np.float32:
    """Of √q up to π/2, by Taylor series: a library call would not vectorise."""
    tail = F32(1 / 120) + q * (F32(-1 / 5040) + q * (F32(1 / 362_880) + q * F32(-1 / 39_916_800)))
    return F32(1) + q * (F32(-1 / 6) + q * tail)


@kernel
def cosine_of_root(q: np.float32) -> np.float32:
    tail = F32(-1 / 720) + q * (F32(1 / 40_320) + q * (F32(-1 / 3_628_800) + q * F32(1 / 479_001_600)))
    return F32(1) + q * (F32(-1 / 2) + q * (F32(1 / 24) + q * tail))


@kernel
def turned(turns: np.float32) -> tuple[np.float32, np.float32]:
    """The cosine and sine of at most half a turn."""
    x = F32(np.pi) * turns
    sine, cosine = x * sine_over_angle(x * x), cosine_of_root(x * x)
    return cosine * cosine - sine * sine, F32(2) * sine * cosine
