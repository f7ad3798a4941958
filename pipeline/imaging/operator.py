"""The measurement operator between a tile of sky and the visibilities.

The baselines are turned to the tile's centre and the phases shifted there. For a tile the size
of a facet the remaining w-term vanishes, and this is the paper's Eqs. 15 and 16 without their
first-order approximation. Larger tiles are imaged by `gridder`, or by
ducc0's w-gridder where their w-term is too wide for it.
"""

from dataclasses import dataclass
from typing import Any

import ducc0
import numpy as np

from radshear.catalogues import sphere
from radshear.catalogues.sphere import Direction
from radshear.pipeline.imaging import gridder
from radshear.pipeline.visibilities import SPEED_OF_LIGHT

SINGLE_PRECISION_LIMIT = 2e-5
"""The smallest relative error that ducc0 reaches in float32, with a margin."""


@dataclass(frozen=True)
class Tile:
    """An image plane that touches the sky at pixel (ny // 2, nx // 2). Arrays are [y north, x west]."""

    centre: Direction
    shape: tuple[int, int]
    """(ny, nx), both even."""
    pixel: float
    """Radians."""

    def to_pixels(self, ra: np.ndarray, dec: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (x, y) of each direction."""
        east, north, _ = sphere.to_plane(ra, dec, self.centre)
        return self.shape[1] // 2 - east / self.pixel, self.shape[0] // 2 + north / self.pixel

    def to_sky(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (RA, declination) of each pixel position."""
        east, north = (self.shape[1] // 2 - x) * self.pixel, (y - self.shape[0] // 2) * self.pixel
        return sphere.from_plane(east, north, self.centre)


def tile_about(ra: np.ndarray, dec: np.ndarray, centre: Direction, pixel: float, margin: np.ndarray | float) -> Tile:
    """The tile in the middle of some directions, with `margin` pixels beyond each. `centre` is nearby."""
    east, north, _ = sphere.to_plane(ra, dec, centre)
    middle = sphere.from_plane((east.min() + east.max()) / 2, (north.min() + north.max()) / 2, centre)
    point = Tile((float(middle[0]), float(middle[1])), (0, 0), pixel)
    nx, ny = (2 * int(np.ceil((np.abs(part) + margin).max() - 1e-3)) for part in point.to_pixels(ra, dec))
    return Tile(point.centre, (ny, nx), pixel)


def turn(uvw: np.ndarray, centre: Direction, target: Direction) -> np.ndarray:
    """Baselines (sample, 3) on the axes at `centre`, expressed on the axes at `target`."""
    return uvw @ (sphere.axes(*centre) @ sphere.axes(*target).T)


def fringe(uvw: np.ndarray, centre: Direction, target: Direction) -> np.ndarray:
    """The visibilities of a 1 Jy point at `target`, (sample,) complex64."""
    turns = uvw @ (sphere.to_plane(*target, centre) - (0, 0, 1))
    phase = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
    result = np.empty(len(phase), np.complex64)
    result.real, result.imag = np.cos(phase), np.sin(phase)
    return result


def image(uvw: np.ndarray, data: np.ndarray, centre: Direction, tile: Tile, accuracy: float) -> np.ndarray:
    """The sum of weighted visibilities `data` in each pixel of `tile`: the adjoint of `predict`.

    Returns (ny, nx) float32, in Jy/beam if the weights sum to one.
    """
    offset = sphere.to_plane(*tile.centre, centre) - (0, 0, 1)
    result = gridder.image(uvw, data, _axes(centre, tile), -offset, tile.shape, tile.pixel, accuracy)
    if result is not None:
        return result
    shifted = (data * fringe(uvw, centre, tile.centre).conj()).astype(np.complex64, copy=False)
    return ducc0.wgridder.vis2dirty(
        vis=shifted[:, None], npix_x=tile.shape[0], npix_y=tile.shape[1], **_geometry(uvw, centre, tile, accuracy)
    )


def predict(uvw: np.ndarray, sky: np.ndarray, centre: Direction, tile: Tile, accuracy: float) -> np.ndarray:
    """The visibilities, (sample,) complex64 in Jy, of `sky`, (ny, nx) in Jy a pixel."""
    local = ducc0.wgridder.dirty2vis(dirty=sky.astype(np.float32, copy=False), **_geometry(uvw, centre, tile, accuracy))
    return local[:, 0] * fringe(uvw, centre, tile.centre)


def beam(uvw: np.ndarray, weight: np.ndarray, centre: Direction, tile: Tile) -> np.ndarray:
    """Σ weight·cos(phase) about the tile's centre, (ny, nx) float32: the PSF, for imaging weights."""
    flat = _axes(centre, tile) * np.array([[1], [1], [0]])
    result = gridder.image(uvw, weight, flat, np.zeros(3), tile.shape, tile.pixel, gridder.BEST_ACCURACY)
    assert result is not None
    return result


def _axes(centre: Direction, tile: Tile) -> np.ndarray:
    """The rows that take a baseline to the signs and axes of `gridder.image`."""
    return turn(np.eye(3), centre, tile.centre).T * np.array([[1], [-1], [1]])


def _geometry(uvw: np.ndarray, centre: Direction, tile: Tile, accuracy: float) -> dict[str, Any]:
    # ducc0 pairs its first coordinate with the array's first axis, and sums exp[2πi(ux + vy - w(n - 1))].
    to_ducc = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1.0]])
    local = uvw @ (turn(np.eye(3), centre, tile.centre) @ to_ducc)
    corner = np.hypot(*tile.shape) / 2 * tile.pixel
    w_phase = np.pi * corner**2 * np.sqrt(np.mean(local[:, 2] ** 2))
    return {
        "uvw": local,
        "freq": np.array([SPEED_OF_LIGHT]),
        "pixsize_x": tile.pixel,
        "pixsize_y": tile.pixel,
        "epsilon": max(accuracy, SINGLE_PRECISION_LIMIT),
        "do_wgridding": bool(w_phase > 2 * accuracy),
        "divide_by_n": False,
        "nthreads": 1,
    }
