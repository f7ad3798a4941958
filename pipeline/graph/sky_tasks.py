"""The tasks of a major cycle. Step n images residual n - 1, and leaves sky model n and residual n."""

from dataclasses import dataclass

import numpy as np
from scipy import spatial

from radshear.catalogues import sphere
from radshear.pipeline.graph.read_tasks import Layout, Noise, fit_inputs, weigh
from radshear.pipeline.graph.workspace import Workspace
from radshear.pipeline.imaging import field, operator
from radshear.pipeline.imaging.field import Box, Region
from radshear.pipeline.imaging.operator import Tile
from radshear.pipeline.sky import bright, sersic
from radshear.pipeline.sky.beam import Beam
from radshear.pipeline.sky.pixels import leftover_mask, solve_pixels
from radshear.pipeline.sky.predict import Part, plan_prediction, predict_part, predict_pixels
from radshear.pipeline.sky.refine import SAME_PLACE, Rules, refine
from radshear.pipeline.sky.scene import Scene
from radshear.pipeline.sky.sources import SOURCE, UNLISTED, Pixels

PSF_SIZE = 512
ACCURACY = 2e-3
"""Of the images. Each cycle corrects the last one's errors, so only the prediction has to be precise."""


@dataclass(frozen=True)
class Model:
    """The size of a sky model, and of the work of predicting it."""

    sources: int
    unlisted: int
    pixels: int
    parts: int


def find_bright_regions(space: Workspace, layout: Layout, step: int, noise: Noise, known: list[Box]) -> list[Region]:
    """Regions about the bright sources of a step's residual that are not yet in a `known` box."""
    residual = space.visibilities(step)
    tile = bright.coarse_tile(residual, layout.primary_beam, layout.fit_pixel)
    # A source at half a visibility's noise adds a tenth to the variance, if it is left in.
    found = bright.find_bright(residual, space.variance(step), tile, 0.5 * noise.visibility)
    margin = np.clip(3 * tile.pixel / layout.fit_pixel, field.MARGIN, 1024) * layout.fit_pixel
    regions: list[Region] = []
    for ra, dec in np.column_stack(found)[:, :, None]:
        if field.owners(known + [region.box for region in regions], ra, dec, space.centre)[0] < 0:
            box = field.box_about(ra, dec, space.centre, margin)
            regions.append(field.region_of(box, space.centre, layout.fit_pixel))
    return regions


def fit_region(
    space: Workspace, layout: Layout, step: int, boxes: list[Box], number: int, tile: Tile, rules: Rules, pixels: bool
) -> None:
    """Image one region and improve its model. Sources in its margin are fitted too, but are not kept."""
    residual, weight, noise = fit_inputs(space, layout, step - 1)
    dirty = operator.image(residual.uvw, residual.data * weight, space.centre, tile, ACCURACY)
    psf = operator.beam(residual.uvw, weight, space.centre, Tile(tile.centre, (PSF_SIZE, PSF_SIZE), tile.pixel))
    del residual, weight
    scene = Scene(dirty, Beam(psf, noise), sersic.table())

    sky, _ = space.load_sky(f"sky-{step - 1}")
    x, y = tile.to_pixels(sky["ra"], sky["dec"])
    known = sky[(x >= 0) & (x < tile.shape[1]) & (y >= 0) & (y < tile.shape[0])]
    fitted = refine(scene, known, tile, rules)
    before = np.concatenate([known, fitted[len(known) :]])
    own = field.owners(boxes, before["ra"], before["dec"], space.centre) == number

    found = []
    if pixels:
        mask = leftover_mask(scene.residual, scene.beam, scene.excess)
        if mask.any():
            flux = solve_pixels(scene.residual, scene.beam, mask)
            y, x = np.nonzero(flux)
            inside = field.owners(boxes, *tile.to_sky(x, y), space.centre) == number
            y, x = y[inside], x[inside]
            found = [Pixels(tile, y * tile.shape[1] + x, flux[y, x])] if len(x) else []
    space.save_sky(f"region-{step}-{number}", fitted[own], found)


def merge(space: Workspace, layout: Layout, step: int, boxes: list[Box], *_: None) -> Model:
    """Join the regions' models, and plan their prediction."""
    previous, pixels = space.load_sky(f"sky-{step - 1}")
    parts = [previous[field.owners(boxes, previous["ra"], previous["dec"], space.centre) < 0]]
    for number in range(len(boxes)):
        sources, found = space.load_sky(f"region-{step}-{number}")
        parts.append(sources)
        pixels += found
    sky = np.concatenate(parts, dtype=SOURCE)
    origin = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    kept = (sky["row"] != UNLISTED) | (sky["flux"] != 0)
    # Two regions can each find a source that lies on their border.
    tree = spatial.KDTree(sphere.unit_vectors(sky["ra"], sky["dec"]))
    for first, second in tree.query_pairs(SAME_PLACE * layout.fit_pixel, output_type="ndarray"):
        if origin[first] != origin[second] and kept[first] and max(sky["row"][[first, second]]) == UNLISTED:
            kept[second] = False
    sky, pixels = sky[kept], _by_tile(pixels)
    space.save_sky(f"sky-{step}", sky, pixels)

    plan = plan_prediction(sky, space.load("vis-uvw"), space.centre)
    space.save(f"plan-{step}", np.array([(len(part.members), part.reach, part.degridded) for part in plan]))
    space.save(f"members-{step}", np.concatenate([np.arange(0), *(part.members for part in plan)]))
    return Model(
        int(np.count_nonzero(sky["flux"])),
        int((sky["row"] == UNLISTED).sum()),
        sum(len(part.index) for part in pixels),
        len(plan) + len(pixels),
    )


def _by_tile(pixels: list[Pixels]) -> list[Pixels]:
    merged = []
    for tile in dict.fromkeys(part.tile for part in pixels):
        parts = [part for part in pixels if part.tile == tile]
        index, place = np.unique(np.concatenate([part.index for part in parts]), return_inverse=True)
        merged.append(Pixels(tile, index, np.bincount(place, np.concatenate([part.flux for part in parts]))))
    return merged


def predict(space: Workspace, step: int, first: int, stride: int) -> None:
    """Store the sum of every `stride`th part of a model's visibilities."""
    sky, pixels = space.load_sky(f"sky-{step}")
    uvw, plan = space.load("vis-uvw"), space.load(f"plan-{step}").reshape(-1, 3)
    groups = np.split(space.load(f"members-{step}"), np.cumsum(plan[:, 0]).astype(int))
    parts = [Part(members, reach, bool(kind)) for members, (_, reach, kind) in zip(groups, plan, strict=False)]
    total = np.zeros(len(uvw), np.complex64)
    for part in [*parts, *pixels][first::stride]:
        if isinstance(part, Part):
            total += predict_part(sky, part, uvw, space.centre, sersic.table())
        else:
            total += predict_pixels(part, uvw, space.centre)
    space.save(f"vis-model-{step}-{first}", total)


def subtract(space: Workspace, layout: Layout, step: int, *predicted: None) -> Noise:
    """Store the data less the whole model, and measure its noise."""
    residual = space.load("vis-data-0").copy()
    for first in range(len(predicted)):
        residual -= space.load(f"vis-model-{step}-{first}")
    space.save(f"vis-data-{step}", residual)
    return weigh(space, layout, step)
