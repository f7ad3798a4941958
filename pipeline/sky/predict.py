"""Visibilities of a whole sky, split into parts that can run side by side.

Short baselines are many but need only coarse pixels, so they are degridded from painted tiles.
Long baselines are few, and are summed directly. A cost model places the boundary.
"""

from dataclasses import dataclass

import numpy as np

from radshear.catalogues import sphere
from radshear.catalogues.sphere import Direction
from radshear.pipeline.imaging import operator
from radshear.pipeline.imaging.operator import Tile
from radshear.pipeline.sky import render
from radshear.pipeline.sky.direct import direct_sum
from radshear.pipeline.sky.sources import Pixels, to_profiles
from radshear.pipeline.visibilities import uv_radius

ALWAYS_DIRECT = 100
"""The brightest sources, for which the gridder's relative error would be too much."""
TILE_PIXELS, TILE_RADIANS = 4096, 0.02
ACCURACY = 1e-4
TERM_COST, SAMPLE_COST, PIXEL_COST, STAMP_COST = 1.0, 600.0, 100.0, 80_000.0
"""Relative costs of a term of the direct sum, a degridded sample, a tile's pixel and a painted source."""
PART_COST = 3e9


@dataclass(frozen=True)
class Part:
    """Some sources, either degridded on baselines shorter than `reach` wavelengths or summed on the others."""

    members: np.ndarray
    reach: float
    degridded: bool


def plan_prediction(sources: np.ndarray, uvw: np.ndarray, centre: Direction) -> list[Part]:
    """Parts whose predictions add up to the sky's."""
    order = np.argsort(-np.abs(sources["flux"]), kind="stable")[: np.count_nonzero(sources["flux"])]
    faint, samples = order[ALWAYS_DIRECT:], len(uvw)
    plane = sphere.to_plane(sources["ra"][faint], sources["dec"][faint], centre)[:2].T
    radius = np.sort(uv_radius(uvw[:: samples // 20_000 + 1]))
    best_saving, tiles, long = 0.0, [], 0.0
    for reach in radius[-1] / 2 ** np.arange(0.5, 6, 0.5) if len(faint) else ():
        pixel, short = render.PASSBAND / reach, samples * np.searchsorted(radius, reach) / len(radius)
        span = np.ptp(plane, axis=0) + 1e-12
        across = np.ceil(span / min(TILE_PIXELS * pixel, TILE_RADIANS))
        cell = np.minimum((plane - plane.min(axis=0)) / span * across, across - 1).astype(int) @ (2**24, 1)
        tile_cost = SAMPLE_COST * short + PIXEL_COST * np.prod(span / across / pixel + 128)
        labels, counts = np.unique(cell, return_counts=True)
        savings = counts * (TERM_COST * short - STAMP_COST) - tile_cost
        if savings[savings > 0].sum() > best_saving:
            best_saving, long = savings[savings > 0].sum(), samples - short
            tiles = [Part(faint[cell == label], float(reach), True) for label in labels[savings > 0]]
    painted = np.concatenate([order[:0], *(tile.members for tile in tiles)])
    beyond = _summed(painted, tiles[0].reach, long) if tiles else []
    return tiles + beyond + _summed(np.setdiff1d(order, painted), 0.0, samples)


def _summed(members: np.ndarray, reach: float, samples: float) -> list[Part]:
    pieces = min(int(np.ceil(len(members) * samples * TERM_COST / PART_COST)), len(members))
    return [Part(members[piece::pieces], reach, False) for piece in range(pieces)]


def predict_part(sky: np.ndarray, part: Part, uvw: np.ndarray, centre: Direction, table: np.ndarray) -> np.ndarray:
    """One part of the visibilities of the sources `sky`, (sample,) complex64 in Jy."""
    sources, chosen = sky[part.members], (uv_radius(uvw) < part.reach) == part.degridded
    result = np.zeros(len(uvw), np.complex64)
    if part.degridded:
        tile, image = _painted(sources, part.reach, centre, table)
        result[chosen] = operator.predict(uvw[chosen], image, centre, tile, ACCURACY)
    else:
        result[chosen] = direct_sum(sources, uvw[chosen], centre, table)
    return result


def _painted(sources: np.ndarray, reach: float, centre: Direction, table: np.ndarray) -> tuple[Tile, np.ndarray]:
    pixel = render.PASSBAND / (1.02 * reach)
    sizes = render.stamp_sizes(to_profiles(sources, Tile(centre, (0, 0), pixel)))
    tile = operator.tile_about(sources["ra"], sources["dec"], centre, pixel, sizes / 2 + 1)
    return tile, render.paint(to_profiles(sources, tile), tile.shape, table)


def predict_pixels(pixels: Pixels, uvw: np.ndarray, centre: Direction) -> np.ndarray:
    """The visibilities of a tile's pixels (the paper's Eq. 21), and zero on baselines that they do not sample."""
    sampled = uv_radius(uvw) < 0.5 / pixels.tile.pixel
    result = np.zeros(len(uvw), np.complex64)
    result[sampled] = operator.predict(uvw[sampled], pixels.image(), centre, pixels.tile, 0)
    return result
