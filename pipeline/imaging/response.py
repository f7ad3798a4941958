"""How much of a source each sample sees, given the source's spectrum and the smearing at its place."""

import numpy as np

from radshear.catalogues import sphere
from radshear.catalogues.sphere import Direction
from radshear.pipeline.visibilities import Coverage


def smear_vectors(ra: np.ndarray | float, dec: np.ndarray | float, centre: Direction) -> tuple[np.ndarray, np.ndarray]:
    """For each direction, two vectors (..., 3) on the axes of (u, v, w).

    A baseline dotted with the first is the source's phase in turns, which grows in proportion to
    frequency. Dotted with the second, it is the change of that phase for a radian of the Earth's turn.
    """
    offset = np.moveaxis(sphere.to_plane(ra, dec, centre), 0, -1) - (0, 0, 1)
    return offset, np.cross(offset, sphere.axes(*centre)[:, 2])


def response(coverage: Coverage, direction: Direction, slope: float) -> np.ndarray:
    """The factor on each visibility of a source whose flux goes as frequency to the power `slope`.

    The phase runs linearly across a channel and a dump, so averaging over each multiplies by a sinc.
    Returns (sample,) float32.
    """
    factor = np.exp(np.float32(slope) * coverage.colour)
    for width, vector in zip((coverage.band, coverage.sweep), smear_vectors(*direction, coverage.centre), strict=True):
        if width.any():
            factor *= np.sinc(width * (coverage.uvw @ vector).astype(np.float32))
    return factor
