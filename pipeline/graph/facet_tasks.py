"""Tasks that lay out the store and fill it with facets."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import fft

from radshear.catalogues.flags import Flag
from radshear.catalogues.sphere import ARCSEC
from radshear.models.architecture import FACET_SIZE
from radshear.pipeline.config import Config, Imaging
from radshear.pipeline.graph import noise_tasks, store
from radshear.pipeline.graph.layout import Layout
from radshear.pipeline.graph.workspace import Workspace
from radshear.pipeline.imaging import field, operator
from radshear.pipeline.imaging.operator import Tile
from radshear.pipeline.imaging.psf import psf_and_noise
from radshear.pipeline.imaging.tiling import Batch, facet_corners, plan_tiles
from radshear.pipeline.imaging.weights import Weighting
from radshear.pipeline.sky import render, sersic, verdicts
from radshear.pipeline.sky.restore import own_image
from radshear.pipeline.sky.sources import UNLISTED, pixel_table, to_profiles

ACCURACY = 4e-4
"""The gridder's error, relative to the thermal noise."""


@dataclass(frozen=True)
class Pass:
    """Which steps the facets are made from."""

    name: str
    model: int
    """The sky model that gives the positions and the fit's columns."""
    residual: int
    """The visibilities that are imaged: the model's residual, or 0 for the data themselves."""
    diverged: int | None
    """A later step that was abandoned."""
    visibility_noise: float


def plan_facets(
    space: Workspace,
    layout: Layout,
    chosen: Pass,
    config: Config,
    first_id: int | None,
    stamp_size: int,
    attributes: dict[str, Any],
) -> list[Batch]:
    """Choose the targets, flag them, and make the store.

    `first_id` numbers the sources that were found. It is None if there is a list.
    """
    sky, pixels = space.load_sky(f"sky-{chosen.model}")
    if chosen.model:
        for number in range(len(layout.regions)):
            places, values = space.load(f"blendedness-{chosen.model}-{number}")
            sky["blendedness"][places.astype(int)] = values
        # The fit's error does not know that its neighbours are uncertain.
        sky["e_err"] /= 1 - np.nan_to_num(sky["blendedness"]).clip(0, 0.8)
        plane = Tile(space.centre, (0, 0), layout.fit_pixel)
        sky["flags"] = verdicts.flag_sources(sky, pixels, plane, layout.area, config.sky.position_error)
    if chosen.diverged:
        sky["flags"][verdicts.changed(sky, space.load_sky(f"sky-{chosen.diverged}")[0])] |= Flag.DIVERGED
    if first_id is None:
        targets = sky[sky["row"] != UNLISTED]
        labels = space.load("ids")[np.searchsorted(space.load("listed")[0], targets["row"])]
    else:
        real = verdicts.is_real(sky, config.sky.catalogue_threshold, layout.fit_pixel)
        targets = sky[real & (field.owners([layout.box], sky["ra"], sky["dec"], space.centre) == 0)]
        targets = targets[np.argsort(-targets["flux"], kind="stable")]
        labels = targets["row"] = first_id + np.arange(len(targets))

    # A tile's sources share a PSF, so their smearing may differ by no more than a pixel of the fit.
    spread = 2 * layout.fit_pixel / layout.smear_rate if any(space.smears) and layout.smear_rate else np.inf
    tiling = plan_tiles(targets["ra"], targets["dec"], space.centre, layout.pixel, FACET_SIZE, layout.samples, spread)
    targets = targets[tiling.order]
    space.save(f"targets-{chosen.name}", targets)
    places = [np.zeros((0, 2))]
    for batch in tiling.batches:
        for tile, members in tiles_of(batch, targets[batch.rows]):
            places.append(facet_corners(tile, members["ra"], members["dec"], FACET_SIZE)[1])
    x, y = np.concatenate(places).T
    columns = {"id": labels[tiling.order], "ra": targets["ra"], "dec": targets["dec"], "source_x": x, "source_y": y}
    facts = {
        "pixel_arcsec": layout.pixel / ARCSEC,
        "phase_centre": list(space.centre),
        "subtracted": chosen.residual > 0,
    }
    store.create(space.store, tiling, columns, stamp_size, attributes | facts)

    _save_weights(space, layout, chosen, config.imaging)
    noise_tasks.measure_retention(space, layout, chosen.residual, chosen.visibility_noise)
    noise_tasks.measure_stretch(space, layout, chosen.residual)
    return tiling.batches


def _save_weights(space: Workspace, layout: Layout, chosen: Pass, imaging: Imaging) -> None:
    """Store each block's imaging weights, which sum to one over them all, and the accuracy that they call for."""
    weighting = Weighting(imaging.weighting, FACET_SIZE * layout.pixel, imaging.robust, imaging.taper)
    blocks = partial(space.residuals, layout.blocks, chosen.residual)
    density = sum((weighting.density(part.uvw, part.weight) for part, _ in blocks()), np.zeros(1))
    total = sum(weighting.apply(part.uvw, part.weight, variance, density).sum() for part, variance in blocks())
    thermal = power = 0.0
    for block, (part, variance) in enumerate(blocks()):
        weight = weighting.apply(part.uvw, part.weight, variance, density) / total
        space.save(f"vis-imaging-{chosen.name}-{block}", weight.astype(np.float32))
        thermal += chosen.visibility_noise**2 * part.weight.mean(dtype=float) * (weight**2 / part.weight).sum()
        power += weight**2 @ variance
    space.save(f"accuracy-{chosen.name}", np.array([ACCURACY * min(np.sqrt(thermal / power), 1)]))


def tiles_of(batch: Batch, rows: np.ndarray) -> list[tuple[Tile, np.ndarray]]:
    """Each tile of a batch, with its share of an array that has the batch's rows."""
    return list(zip(batch.tiles, np.split(rows, np.cumsum(batch.counts)[:-1]), strict=True))


def make_facets(space: Workspace, layout: Layout, chosen: Pass, batch: Batch) -> None:
    """Image a batch's tiles, and write their facets and PSFs."""
    (accuracy,), (_, pixels) = space.load(f"accuracy-{chosen.name}"), space.load_sky(f"sky-{chosen.residual}")
    facets = []
    for number, (tile, members) in enumerate(tiles_of(batch, space.load(f"targets-{chosen.name}")[batch.rows])):
        dirty, beams = np.zeros(tile.shape, np.float32), np.zeros((2, 2 * FACET_SIZE, 2 * FACET_SIZE), np.float32)
        for block, (residual, variance) in enumerate(space.residuals(layout.blocks, chosen.residual)):
            weight = space.load(f"vis-imaging-{chosen.name}-{block}")
            # The other sources' fits took their share of whatever this galaxy's model missed.
            restored = weight / space.load(f"vis-retained-{chosen.residual}-{block}")
            dirty += operator.image(residual.uvw, residual.data * restored, space.centre, tile, accuracy)
            beams += psf_and_noise(residual, weight, variance, tile, float(np.median(members["slope"])), FACET_SIZE)
        psf, noise = beams
        store.array(space.store, "psf")[batch.first_tile + number] = psf
        store.array(space.store, "noise")[batch.first_tile + number] = noise
        corners, _ = facet_corners(tile, members["ra"], members["dec"], FACET_SIZE)
        cuts = [render.cut(dirty, left, bottom, FACET_SIZE) for left, bottom in corners]
        if chosen.residual:
            response, points = fft.rfft2(fft.ifftshift(psf)).real, pixel_table(pixels, tile)
            band = 0.5 * layout.pixel / layout.fit_pixel
            for facet, profile, corner in zip(cuts, to_profiles(members, tile), corners, strict=True):
                facet += own_image(profile, corner, response, points, band, sersic.table())
        facets += cuts
    store.array(space.store, "dirty")[batch.rows] = np.stack(facets)
