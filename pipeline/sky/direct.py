"""Visibilities of Sérsic profiles by a direct sum, in short loops that the compiler vectorises."""

import numpy as np

from radshear.catalogues import sphere
from radshear.catalogues.sphere import ARCSEC
from radshear.pipeline.imaging.response import smear_vectors
from radshear.pipeline.kernels import F32, kernel, sine_over_angle, turned
from radshear.pipeline.sky.sersic import COLUMNS, KNEE, row_of
from radshear.pipeline.visibilities import Coverage

BLOCK = 16_384


def direct_sum(sources: np.ndarray, coverage: Coverage, table: np.ndarray) -> np.ndarray:
    """(sample,) complex64 in Jy, with the w-term, spectra and smearing, good to 1e-6 of each source's flux."""
    frames = sphere.axes(sources["ra"], sources["dec"]) @ sphere.axes(*coverage.centre).T
    e = sources["e"][:, None]
    scale = 2 * np.pi * ARCSEC * sources["hlr"][:, None] / np.sqrt(1 - np.abs(e) ** 2)
    wave = -frames[:, 0] + 1j * frames[:, 1]
    stretched = scale * (wave + e * wave.conj())
    offset, drift = smear_vectors(sources["ra"], sources["dec"], coverage.centre)
    result = np.zeros((2, len(coverage)), F32)
    _accumulate(
        np.ascontiguousarray(coverage.uvw.T),
        np.stack([coverage.colour, coverage.band, coverage.sweep]),
        np.ascontiguousarray(offset),
        np.stack([stretched.real, stretched.imag, offset, drift], axis=1).astype(F32),
        np.column_stack([sources["flux"], np.log(sources["index"]), sources["slope"], sources["curvature"]]),
        table.astype(F32),
        result,
    )
    return (result[0] + 1j * result[1]).astype(np.complex64, copy=False)


@kernel
def _accumulate(
    uvw: np.ndarray,
    sampling: np.ndarray,
    offset: np.ndarray,
    vectors: np.ndarray,
    light: np.ndarray,
    table: np.ndarray,
    result: np.ndarray,
) -> None:
    profile, pairs = np.zeros(2 * COLUMNS + 2, F32), np.empty(BLOCK, np.uint64)
    for first in range(0, uvw.shape[1], BLOCK):
        block = slice(first, first + BLOCK)
        u, v, w, short = uvw[0, block], uvw[1, block], uvw[2, block], uvw[:, block].astype(F32)
        colour, band, sweep = sampling[0, block], sampling[1, block], sampling[2, block]
        coloured, banded, swept = colour.any(), band.any(), sweep.any()
        real, imag = result[0, block], result[1, block]
        amplitude, scratch = np.empty(len(u), F32), np.empty(len(u), F32)
        for source in range(len(light)):
            flux, log_index, slope, curvature = light[source]
            _interpolate_rows(table, log_index, flux, profile)
            _look_up(short, vectors[source, 0], vectors[source, 1], profile, pairs, amplitude)
            if coloured:
                _apply_spectrum(colour, F32(slope), F32(curvature), amplitude)
            if banded:
                _apply_sinc(short, vectors[source, 2], band, amplitude)
            if swept:
                _apply_sinc(short, vectors[source, 3], sweep, amplitude)
            east, north, up = offset[source]
            for i in range(len(u)):
                phase = u[i] * east + v[i] * north + w[i] * up
                scratch[i] = phase - np.rint(phase)
            for i in range(len(u)):
                cosine, sine = turned(scratch[i])
                real[i] += amplitude[i] * cosine
                imag[i] += amplitude[i] * sine


@kernel
def _interpolate_rows(table: np.ndarray, log_index: float, flux: float, profile: np.ndarray) -> None:
    """Fill `profile` with each column's value and its step to the next, side by side."""
    row, between = row_of(log_index)
    below, above, low, high = table[row], table[row + 1], F32(flux * (1 - between)), F32(flux * between)
    for column in range(COLUMNS - 1):
        value = low * below[column] + high * above[column]
        profile[2 * column] = value
        profile[2 * column + 1] = low * below[column + 1] + high * above[column + 1] - value


@kernel
def _look_up(
    uvw: np.ndarray,
    along: np.ndarray,
    across: np.ndarray,
    profile: np.ndarray,
    pairs: np.ndarray,
    amplitude: np.ndarray,
) -> None:
    u, v, w = uvw[0], uvw[1], uvw[2]
    (a, b, c), (d, e, f) = along, across
    for i in range(len(u)):
        x, y = a * u[i] + b * v[i] + c * w[i], d * u[i] + e * v[i] + f * w[i]
        s = x * x + y * y
        amplitude[i] = F32(COLUMNS - 1) * s / (s + F32(KNEE))
    # Fetching a value and its step as one word halves the gathers, which are most of the cost.
    words, halves = profile.view(np.uint64), pairs.view(F32)
    for i in range(len(u)):
        pairs[i] = words[np.uint32(np.int32(amplitude[i]))]
    for i in range(len(u)):
        amplitude[i] = halves[2 * i] + (amplitude[i] - np.floor(amplitude[i])) * halves[2 * i + 1]


@kernel
def _apply_spectrum(colour: np.ndarray, slope: np.float32, curvature: np.float32, amplitude: np.ndarray) -> None:
    for i in range(len(colour)):
        x = max(colour[i] * (slope + curvature * colour[i]), F32(-16)) * F32(1 / 8)
        root = F32(1 / 24) + x * (F32(1 / 120) + x * F32(1 / 720))
        root = F32(1) + x * (F32(1) + x * (F32(1 / 2) + x * (F32(1 / 6) + x * root)))
        root *= root
        root *= root
        amplitude[i] *= root * root


@kernel
def _apply_sinc(uvw: np.ndarray, vector: np.ndarray, width: np.ndarray, amplitude: np.ndarray) -> None:
    u, v, w = uvw[0], uvw[1], uvw[2]
    a, b, c = vector
    for i in range(len(u)):
        turns = abs(width[i] * (a * u[i] + b * v[i] + c * w[i])) + F32(1e-12)
        whole = np.rint(turns)
        x = F32(np.pi) * (turns - whole)
        sign = F32(1) - F32(4) * (F32(0.5) * whole - np.floor(F32(0.5) * whole))
        amplitude[i] *= sign * sine_over_angle(x * x) * (turns - whole) / turns
