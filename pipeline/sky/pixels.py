"""Emission that no profile fits, such as lobes and jets, solved for as pixels."""

import numpy as np
from scipy import fft, ndimage
from scipy.sparse import linalg

from radshear.pipeline.sky.beam import Beam
from radshear.pipeline.sky.search import BLOCK, significance

THRESHOLD = 6.5
"""Of either sign. Noise alone passes it about once in ten square degrees."""
MARGIN = 48
ITERATIONS = 40


def leftover_mask(residual: np.ndarray, beam: Beam, excess: np.ndarray) -> np.ndarray:
    """The pixels in and around whatever stands out of the residual at any scale."""
    mask = np.zeros(residual.shape, bool)
    for width, snr in significance(residual, beam):
        y, x = np.nonzero(np.abs(snr) > THRESHOLD)
        strong = np.abs(snr[y, x]) > THRESHOLD * excess[y // BLOCK, x // BLOCK]
        if strong.any():
            seeds = np.zeros(residual.shape, bool)
            seeds[y[strong], x[strong]] = True
            mask |= ndimage.maximum_filter(seeds, 2 * round(width + 2) + 1)
    return mask


def solve_pixels(residual: np.ndarray, beam: Beam, mask: np.ndarray) -> np.ndarray:
    """The Jy in each pixel of `mask` that best explain the residual, as an image."""
    result = np.zeros(residual.shape, np.float32)
    groups, _ = ndimage.label(ndimage.maximum_filter(mask, MARGIN))
    for number, box in enumerate(ndimage.find_objects(groups), 1):
        free = mask[box] & (groups[box] == number)
        result[box][free] = _solve(residual[box], beam, free)
    return result


def _solve(residual: np.ndarray, beam: Beam, free: np.ndarray) -> np.ndarray:
    size = 2 ** int(np.ceil(np.log2(max(1.5 * max(free.shape), 128))))
    spectrum = beam.spectrum(size)
    # A Wiener filter whose prior is the residual's own brightness: it leaves the noise alone.
    ridge = max(beam.noise**2 / np.mean(residual[free].astype(float) ** 2), 0.02)

    def filtered(values: np.ndarray, response: np.ndarray) -> np.ndarray:
        image = np.zeros(free.shape)
        image[free] = values
        return fft.irfft2(fft.rfft2(image, (size, size)) * response)[: free.shape[0], : free.shape[1]][free]

    shape = (int(free.sum()),) * 2
    return linalg.cg(
        linalg.LinearOperator(shape, lambda values: filtered(values, spectrum + ridge), dtype=float),
        residual[free].astype(float),
        M=linalg.LinearOperator(shape, lambda values: filtered(values, 1 / (spectrum + ridge)), dtype=float),
        maxiter=ITERATIONS,
        rtol=1e-3,
    )[0]
