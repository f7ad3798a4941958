"""The part of the sky that a run measures, and the regions in which it is searched."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from radshear.catalogues import sphere
from radshear.catalogues.sphere import Direction
from radshear.pipeline.imaging.operator import Tile, tile_about

LARGEST_FIELD = 65_536
"""Facet pixels across the listed area. Without a list the field stops at half this."""
REGION_PIXELS, REGION_RADIANS = 3328, 0.04
MARGIN = 64
"""Pixels by which a region's tile, and the listed area, extend beyond what they own."""

Box = tuple[float, float, float, float]
"""The lowest and highest l, then the lowest and highest m, about the phase centre."""


@dataclass(frozen=True)
class Region:
    """A box of sky, and the tile on which its sources are found and fitted."""

    box: Box
    tile: Tile


def within_reach(
    ra: np.ndarray, dec: np.ndarray, centre: Direction, pixel: float, primary_beam: float, width: float | None
) -> np.ndarray:
    """Which listed sources are in the field: a square `width` radians across, or else the beam's first null."""
    east, north, towards = sphere.to_plane(ra, dec, centre)
    half = min(width or np.inf, LARGEST_FIELD * pixel, 1.0) / 2
    inside = (np.maximum(np.abs(east), np.abs(north)) <= half) & (towards > 0)
    return inside if width else inside & (np.hypot(east, north) <= primary_beam)


def whole_field(pixel: float, primary_beam: float, width: float | None) -> Box:
    """The square that is searched when there is no list."""
    half = min(width or min(primary_beam, LARGEST_FIELD / 2 * pixel), LARGEST_FIELD * pixel, 1.0) / 2
    return (-half, half, -half, half)


def box_about(ra: np.ndarray, dec: np.ndarray, centre: Direction, margin: float) -> Box:
    """The smallest box that holds the directions with `margin` radians to spare."""
    east, north, _ = sphere.to_plane(ra, dec, centre)
    return (east.min() - margin, east.max() + margin, north.min() - margin, north.max() + margin)


def region_of(box: Box, centre: Direction, pixel: float) -> Region:
    """The region that owns a box."""
    corners = sphere.from_plane(np.repeat(box[:2], 2), np.tile(box[2:], 2), centre)
    return Region(box, tile_about(*corners, centre, pixel, MARGIN))


def divide(box: Box, centre: Direction, pixel: float) -> list[Region]:
    """Equal regions that fill a box."""
    side = min(REGION_PIXELS * pixel, max(REGION_RADIANS, 512 * pixel))
    east, north = (np.linspace(low, high, int(np.ceil((high - low) / side)) + 1) for low, high in (box[:2], box[2:]))
    return [region_of((*across, *up), centre, pixel) for up in pairwise(north) for across in pairwise(east)]


def owners(boxes: list[Box], ra: np.ndarray, dec: np.ndarray, centre: Direction) -> np.ndarray:
    """For each direction, the number of the first box that holds it, or -1."""
    east, north, _ = sphere.to_plane(ra, dec, centre)
    result = np.full(east.shape, -1)
    for number, (left, right, bottom, top) in reversed(list(enumerate(boxes))):
        result[(east >= left) & (east < right) & (north >= bottom) & (north < top)] = number
    return result
