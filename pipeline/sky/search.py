"""Peaks in a residual image, at the scales of points and of extended sources."""

from collections.abc import Iterator

import numpy as np
from scipy import fft, ndimage

from radshear.pipeline.sky.beam import Beam

WIDTHS = (0.6, 1.8, 4.5, 11.0)
"""Of the Gaussian matched filters, in pixels."""
SURCHARGE = 1.5
BLOCK = 128
PEAK = np.dtype([("snr", "f8"), ("x", "f8"), ("y", "f8"), ("width", "f8")])


def surcharge(radius: np.ndarray | float) -> np.ndarray:
    """What a source of this size, in pixels, needs above the threshold: most weak, wide peaks are confusion."""
    return SURCHARGE * np.log2(np.clip(radius / 2.2, 1, 4))


def noise_excess(residual: np.ndarray, beam: Beam) -> np.ndarray:
    """How much noisier than expected each BLOCK² of pixels is, as near a bright source. At least 1."""
    blocks = [[block.ravel() for block in _split(strip, 1)] for strip in _split(residual[::2, ::2], 0)]
    scatter = np.array([[np.median(np.abs(block)) / 0.6745 for block in strip] for strip in blocks])
    # Sources and chance raise a block's scatter too, so a small excess is ignored.
    return np.maximum(ndimage.median_filter(scatter, 3, mode="nearest") / (1.1 * beam.noise), 1)


def _split(image: np.ndarray, axis: int) -> list[np.ndarray]:
    return np.split(image, np.arange(BLOCK // 2, image.shape[axis], BLOCK // 2), axis)


def significance(residual: np.ndarray, beam: Beam) -> Iterator[tuple[float, np.ndarray]]:
    """Each filter's width, and the signal-to-noise ratio of a source of that width at every pixel."""
    shape = [fft.next_fast_len(side + 48, real=True) for side in residual.shape]
    spectrum = fft.rfft2(residual, shape)
    for width in WIDTHS:
        size = 2 * BLOCK
        power = _gaussian(fft.fftfreq(size), width)[:, None] * _gaussian(fft.rfftfreq(size), width)
        noise = beam.noise * np.sqrt(fft.irfft2(beam.spectrum(size) * power**2)[0, 0])
        filtered = spectrum * _gaussian(fft.rfftfreq(shape[1]), width)
        filtered *= (_gaussian(fft.fftfreq(shape[0]), width) / np.float32(noise))[:, None]
        yield width, fft.irfft2(filtered, shape, overwrite_x=True)[: residual.shape[0], : residual.shape[1]]


def _gaussian(frequency: np.ndarray, width: float) -> np.ndarray:
    return np.exp(-2 * np.minimum((np.pi * width * frequency) ** 2, 20)).astype(np.float32)


def find_peaks(residual: np.ndarray, beam: Beam, excess: np.ndarray, threshold: float) -> np.ndarray:
    """The local maxima above `threshold` at every scale, strongest first. A source appears at several."""
    found = []
    for width, snr in significance(residual, beam):
        least = threshold + float(surcharge(width))
        y, x = np.nonzero(snr[1:-1, 1:-1] > least)
        around = np.array([snr[y + j, x + i] for j in range(3) for i in range(3)])
        peaks = np.zeros(len(x), PEAK)
        peaks["snr"] = around[4] / excess[(y + 1) // BLOCK, (x + 1) // BLOCK]
        peaks["x"], peaks["y"], peaks["width"] = x + 1, y + 1, width
        found.append(peaks[(around.argmax(axis=0) == 4) & (peaks["snr"] > least)])
    peaks = np.concatenate(found)
    return peaks[np.argsort(-peaks["snr"], kind="stable")]
