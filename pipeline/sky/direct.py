"""Visibilities of Sérsic profiles by a direct sum, written so that the compiler vectorises it."""

import numba
import numpy as np

from radshear.catalogues import sphere
from radshear.catalogues.sphere import ARCSEC, Direction
from radshear.pipeline.sky.sersic import COLUMNS, KNEE, row_of

BLOCK = 16_384
F32 = np.float32


def direct_sum(sources: np.ndarray, uvw: np.ndarray, centre: Direction, table: np.ndarray) -> np.ndarray:
    """(sample,) complex64 in Jy, with the exact w-term, good to 1e-6 of each source's flux."""
    east, north, towards = np.moveaxis(sphere.axes(sources["ra"], sources["dec"]) @ sphere.axes(*centre).T, 1, 0)
    e = sources["e"][:, None]
    scale = 2 * np.pi * ARCSEC * sources["hlr"][:, None] / np.sqrt(1 - np.abs(e) ** 2)
    wave = -east + 1j * north
    stretched = scale * (wave + e * wave.conj())
    result = np.zeros((2, len(uvw)), F32)
    _accumulate(
        np.ascontiguousarray(uvw.T),
        np.ascontiguousarray(towards - (0, 0, 1)),
        np.hstack([stretched.real, stretched.imag]).astype(F32),
        np.array(sources["flux"]),
        np.log(sources["index"]),
        table.astype(F32),
        result,
    )
    return (result[0] + 1j * result[1]).astype(np.complex64, copy=False)


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _accumulate(
    uvw: np.ndarray,
    offset: np.ndarray,
    stretch: np.ndarray,
    flux: np.ndarray,
    log_index: np.ndarray,
    table: np.ndarray,
    result: np.ndarray,
) -> None:
    profile, turns = np.empty(COLUMNS + 1, F32), np.empty(BLOCK, F32)
    position, amplitude = np.empty(BLOCK, F32), np.empty(BLOCK, F32)
    for first in range(0, uvw.shape[1], BLOCK):
        block = slice(first, first + BLOCK)
        u, v, w = uvw[0, block], uvw[1, block], uvw[2, block]
        short_u, short_v, short_w = u.astype(F32), v.astype(F32), w.astype(F32)
        real, imag = result[0, block], result[1, block]
        for source in range(len(flux)):
            row, between = row_of(log_index[source])
            low, high = F32(flux[source] * (1 - between)), F32(flux[source] * between)
            for column in range(COLUMNS):
                profile[column] = low * table[row, column] + high * table[row + 1, column]
            profile[COLUMNS] = 0
            east, north, up = offset[source]
            for i in range(len(u)):
                phase = u[i] * east + v[i] * north + w[i] * up
                turns[i] = phase - np.rint(phase)
            a, b, c, d, e, f = stretch[source]
            for i in range(len(u)):
                x, y = (
                    a * short_u[i] + b * short_v[i] + c * short_w[i],
                    d * short_u[i] + e * short_v[i] + f * short_w[i],
                )
                s = x * x + y * y
                position[i] = F32(COLUMNS - 1) * s / (s + F32(KNEE))
            for i in range(len(u)):
                cell = np.uint32(position[i])
                value = profile[cell]
                amplitude[i] = value + (position[i] - F32(cell)) * (profile[cell + np.uint32(1)] - value)
            for i in range(len(u)):
                sine, cosine = _half_angle(turns[i])
                real[i] += amplitude[i] * (cosine * cosine - sine * sine)
                imag[i] += amplitude[i] * F32(2) * sine * cosine


@numba.njit(cache=True, inline="always", fastmath=True)
def _half_angle(turns: np.float32) -> tuple[np.float32, np.float32]:
    """sin and cos of π·turns for |turns| ≤ 1/2, by Taylor series: a library call would not vectorise."""
    x = F32(np.pi) * turns
    q = x * x
    sine = F32(1 / 120) + q * (F32(-1 / 5040) + q * (F32(1 / 362_880) + q * F32(-1 / 39_916_800)))
    cosine = F32(-1 / 720) + q * (F32(1 / 40_320) + q * (F32(-1 / 3_628_800) + q * F32(1 / 479_001_600)))
    return x + x * q * (F32(-1 / 6) + q * sine), F32(1) + q * (F32(-1 / 2) + q * (F32(1 / 24) + q * cosine))
