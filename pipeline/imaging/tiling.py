"""Which sources share a tile, by a cost model. A source alone gets a tile the size of its facet."""

from dataclasses import dataclass

import numpy as np

from radshear.catalogues import sphere
from radshear.catalogues.sphere import Direction
from radshear.pipeline.imaging.operator import Tile, tile_about

LARGEST_TILE = 4096
"""Pixels along a side."""
LARGEST_SPREAD = 6e-3
"""Radians between a tile's farthest sources. They share a PSF, which changes by about half this fraction."""
FACET_COST, TILE_COST, PIXEL_COST = 125.0, 150.0, 18.0
"""Relative costs of a sample in a lone facet, of a sample in a larger tile, and of a tile's pixel."""


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of the store that fill whole chunks, and the tiles that they are cut from."""

    first_row: int
    first_tile: int
    tiles: list[Tile]
    counts: list[int]
    """Rows in each tile."""

    @property
    def rows(self) -> slice:
        return slice(self.first_row, self.first_row + sum(self.counts))


@dataclass(frozen=True)
class Tiling:
    """The order of the store's rows, and the work that fills them."""

    order: np.ndarray
    """The source in each row."""
    chunk: int
    """Rows in a chunk."""
    batches: list[Batch]


def plan_tiles(
    ra: np.ndarray,
    dec: np.ndarray,
    centre: Direction,
    pixel: float,
    facet_size: int,
    samples: int,
    spread: float = np.inf,
) -> Tiling:
    """Halve the field until halving costs more than it saves, always between two chunks of rows.

    No tile's sources are more than `spread` radians apart.
    """
    places = sphere.to_plane(ra, dec, centre)[:2].T / pixel
    chunk = int(np.clip(len(ra) // 128, 1, 32))

    def split(members: np.ndarray) -> tuple[float, list[np.ndarray]]:
        if len(members) == 1:
            return FACET_COST * samples, [members]
        low, high = places[members].min(axis=0), places[members].max(axis=0)
        span = high - low
        fits = span.max() + facet_size <= LARGEST_TILE and np.hypot(*span) * pixel <= min(spread, LARGEST_SPREAD)
        whole = TILE_COST * samples + PIXEL_COST * np.prod(span + facet_size) if fits else np.inf
        axis = span.argmax()
        members = members[np.argsort(places[members, axis], kind="stable")]
        step = chunk if len(members) > chunk else 1
        middle = (
            np.searchsorted(places[members, axis], (low[axis] + high[axis]) / 2) if span.any() else len(members) / 2
        )
        cut = step * int(np.clip(round(middle / step), 1, (len(members) - 1) // step))
        (first_cost, first), (second_cost, second) = split(members[:cut]), split(members[cut:])
        return (whole, [members]) if whole <= first_cost + second_cost else (first_cost + second_cost, first + second)

    groups = split(np.arange(len(ra)))[1] if len(ra) else []
    batches: list[Batch] = []
    row = 0
    for number, members in enumerate(groups):
        if row % chunk == 0:
            batches.append(Batch(row, number, [], []))
        batches[-1].tiles.append(tile_about(ra[members], dec[members], centre, pixel, facet_size // 2))
        batches[-1].counts.append(len(members))
        row += len(members)
    return Tiling(np.concatenate([np.arange(0), *groups]), chunk, batches)


def facet_corners(tile: Tile, ra: np.ndarray, dec: np.ndarray, facet_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each facet's first pixel (x, y) in the tile, and its source's (x, y) in the facet; both (source, 2)."""
    places = np.column_stack(tile.to_pixels(ra, dec))
    corners = np.rint(places).astype(int) - facet_size // 2
    return corners, places - corners
