"""A coarse look at the whole primary beam and its first sidelobes, for sources that dominate the data."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from radshear.catalogues.sphere import Direction
from radshear.pipeline.imaging.operator import Tile, image
from radshear.pipeline.visibilities import Visibilities

PIXELS, BEAMS = 2048, 3.0
"""The image's size, and its width in primary beams."""
MOST = 16


def coarse_tile(centre: Direction, primary_beam: float, finest: float) -> Tile:
    """The tile of the coarse image, with pixels of at least `finest` radians."""
    width = min(BEAMS * primary_beam, 0.3)
    pixel = max(width / PIXELS, finest)
    return Tile(centre, (2 * max(int(width / pixel / 2), 16),) * 2, pixel)


def find_bright(
    residuals: Iterable[tuple[Visibilities, np.ndarray]], tile: Tile, faintest: float
) -> tuple[np.ndarray, np.ndarray]:
    """RA and declination of the strongest peaks above `faintest` Jy that cannot be sidelobes, strongest first.

    `residuals` yields blocks of visibilities with their variances.
    """
    dirty, total, count = np.zeros(tile.shape), 0.0, 0
    for residual, variance in residuals:
        cycles = residual.radius * tile.pixel
        short = np.flatnonzero(cycles < 0.35)
        if len(short):
            # The inner taper hides the summed light of the faint galaxies.
            weight = -np.expm1(-((cycles[short] / 0.1) ** 4)) / variance[short]
            data = residual.data[short] * (weight / weight.sum())
            dirty += weight.sum() * image(residual.uvw[short], data, residual.centre, tile, 1e-2)
            total, count = total + weight.sum(), count + len(short)
    if count < 100:
        return np.zeros(0), np.zeros(0)
    dirty /= total
    scatter = np.median(np.abs(dirty[::4, ::4])) / 0.6745
    y, x = np.nonzero(
        (dirty > max(faintest, 7 * scatter, 0.3 * dirty.max())) & (dirty == ndimage.maximum_filter(dirty, 5))
    )
    strongest = np.argsort(-dirty[y, x])[:MOST]
    return tile.to_sky(x[strongest], y[strongest])
