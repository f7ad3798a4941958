"""Visibilities of a whole sky, split into parts that can run side by side.

Short baselines are many but need only coarse pixels, so they are degridded from painted tiles.
Long baselines are few, and are summed directly. A cost model places the boundary.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from radshear.catalogues import sphere
from radshear.pipeline.imaging import operator
from radshear.pipeline.imaging.operator import Tile
from radshear.pipeline.imaging.response import smear_vectors
from radshear.pipeline.sky import render
from radshear.pipeline.sky.direct import direct_sum
from radshear.pipeline.sky.sources import FLUX, Pixels, to_profiles
from radshear.pipeline.visibilities import Coverage

ALWAYS_DIRECT = 100
"""The brightest sources, for which the gridder's relative error would be too much."""
TILE_PIXELS, TILE_RADIANS = 4096, 0.02
ACCURACY = 1e-4
SMEAR_LIMIT = 0.15
"""Turns of phase across a sample, up to which a sinc is a parabola to 4e-4."""
COLOUR_LIMIT, COLOUR_TERMS = 0.25, 4
"""A spectrum is expanded to this many terms, in a band whose log frequency stays within the limit."""
SAMPLE_COST, PIXEL_COST, STAMP_COST = 600.0, 120.0, 80_000.0
"""Of a degridded sample, a tile's pixel and a painted source, in terms of the direct sum."""
PART_COST = 3e9


@dataclass(frozen=True)
class Part:
    """Some sources, either degridded on baselines shorter than `reach` wavelengths or summed on the others."""

    members: np.ndarray
    reach: float
    degridded: bool


def plan_prediction(sources: np.ndarray, some: Coverage, samples: int) -> list[Part]:
    """Parts whose predictions add up to the sky's, on `samples` samples of which `some` are typical."""
    order = np.argsort(-np.abs(sources["flux"]), kind="stable")[: np.count_nonzero(sources["flux"])]
    faint = order[ALWAYS_DIRECT:]
    best_saving, tiles, long = 0.0, [], 0.0
    if len(faint) and np.abs(some.colour).max() <= COLOUR_LIMIT:
        plane = sphere.to_plane(sources["ra"][faint], sources["dec"][faint], some.centre)[:2].T
        images = (COLOUR_TERMS if some.colour.any() else 1) + 3 * some.is_smeared
        term_cost = 1 + 0.15 * some.colour.any() + 0.5 * some.is_smeared
        radius, span = some.radius, np.ptp(plane, axis=0) + 1e-12
        smear = np.hypot(some.band, some.sweep) * np.linalg.norm(some.uvw, axis=1) * np.hypot(*plane.T).max()
        for reach in radius[smear > SMEAR_LIMIT].min(initial=radius.max()) / 2 ** np.arange(0, 6, 0.5):
            pixel, short = render.PASSBAND / reach, samples * np.mean(radius < reach)
            across = np.ceil(span / min(TILE_PIXELS * pixel, TILE_RADIANS))
            cell = np.minimum((plane - plane.min(axis=0)) / span * across, across - 1).astype(int) @ (2**24, 1)
            tile_cost = SAMPLE_COST * short + PIXEL_COST * np.prod(span / across / pixel + 128)
            labels, counts = np.unique(cell, return_counts=True)
            savings = counts * (term_cost * short - images * STAMP_COST) - images * tile_cost
            if savings[savings > 0].sum() > best_saving:
                best_saving, long = savings[savings > 0].sum(), samples - short
                tiles = [Part(faint[cell == label], float(reach), True) for label in labels[savings > 0]]
    painted = np.concatenate([order[:0], *(tile.members for tile in tiles)])
    beyond = _summed(painted, tiles[0].reach, long) if tiles else []
    return tiles + beyond + _summed(np.setdiff1d(order, painted), 0.0, samples)


def _summed(members: np.ndarray, reach: float, samples: float) -> list[Part]:
    pieces = min(int(np.ceil(len(members) * samples / PART_COST)), len(members))
    return [Part(members[piece::pieces], reach, False) for piece in range(pieces)]


def predict_part(sky: np.ndarray, part: Part, coverage: Coverage, table: np.ndarray) -> np.ndarray:
    """One part of the visibilities of the sources `sky`, (sample,) complex64 in Jy."""
    chosen = np.flatnonzero((coverage.radius < part.reach) == part.degridded)
    result = np.zeros(len(coverage), np.complex64)
    if len(chosen):
        result[chosen] = (_degrid if part.degridded else direct_sum)(sky[part.members], coverage.take(chosen), table)
    return result


def _degrid(sources: np.ndarray, coverage: Coverage, table: np.ndarray) -> np.ndarray:
    pixel = render.PASSBAND / (1.02 * coverage.radius.max())
    sizes = render.stamp_sizes(to_profiles(sources, Tile(coverage.centre, (0, 0), pixel)))
    tile = operator.tile_about(sources["ra"], sources["dec"], coverage.centre, pixel, sizes / 2 + 1)
    profiles, total = to_profiles(sources, tile), np.zeros(len(coverage), np.complex64)
    for by_source, by_sample in _terms(sources, coverage):
        profiles[:, FLUX] = sources["flux"] * by_source
        image = render.paint(profiles, tile.shape, table)
        total += by_sample * operator.predict(coverage.uvw, image, coverage.centre, tile, ACCURACY)
    return total


def _terms(sources: np.ndarray, coverage: Coverage) -> Iterator[tuple[np.ndarray | float, np.ndarray]]:
    """Spectra and smearing as a sum of products of a factor for each source and one for each sample."""
    x, mean_slope, mean_curvature = coverage.colour, sources["slope"].mean(), sources["curvature"].mean()
    common = np.exp(x * (mean_slope + x * mean_curvature))
    yield 1.0, common
    a, b = sources["slope"] - mean_slope, sources["curvature"] - mean_curvature
    if x.any() and (np.ptp(a) or np.ptp(b)):
        for power, coefficient in enumerate((a, a**2 / 2 + b, a**3 / 6 + a * b), 1):
            yield coefficient, common * x**power
    if coverage.is_smeared:
        # The phase across a sample is linear in l and m, to a part in the field's width in radians.
        offset, _ = smear_vectors(sources["ra"], sources["dec"], coverage.centre)
        drift = np.cross(sphere.axes(*coverage.centre)[:, 2], coverage.uvw)
        for i, j in combinations_with_replacement((0, 1), 2):
            square = (
                coverage.band**2 * coverage.uvw[:, i] * coverage.uvw[:, j]
                + coverage.sweep**2 * drift[:, i] * drift[:, j]
            )
            yield offset[:, i] * offset[:, j], -(1 + (i != j)) * np.pi**2 / 6 * square * common


def predict_pixels(pixels: Pixels, coverage: Coverage) -> np.ndarray:
    """The visibilities of a tile's pixels (the paper's Eq. 21), and zero on baselines that they do not sample."""
    sampled = np.flatnonzero(coverage.radius < 0.5 / pixels.tile.pixel)
    result = np.zeros(len(coverage), np.complex64)
    result[sampled] = operator.predict(coverage.uvw[sampled], pixels.image(), coverage.centre, pixels.tile, 0)
    return result
