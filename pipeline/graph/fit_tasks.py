"""Tasks that image a region of a residual and fit what is in it."""

from dataclasses import dataclass, replace

import numpy as np

from radshear.pipeline.graph.layout import Layout
from radshear.pipeline.graph.noise_tasks import Noise
from radshear.pipeline.graph.workspace import TYPICAL, Workspace
from radshear.pipeline.imaging import field, operator
from radshear.pipeline.imaging.field import Box, Region
from radshear.pipeline.imaging.operator import Tile
from radshear.pipeline.sky import bright, render, sersic, smearing
from radshear.pipeline.sky.beam import Beam
from radshear.pipeline.sky.pixels import leftover_mask, solve_pixels
from radshear.pipeline.sky.refine import Rules, refine
from radshear.pipeline.sky.scene import Scene
from radshear.pipeline.sky.smear import Smear
from radshear.pipeline.sky.sources import Pixels, blank_sources, to_profiles
from radshear.pipeline.sky.spectra import measure_slopes
from radshear.pipeline.sky.uncertainty import error_power

PSF_SIZE = 512
ACCURACY = 2e-3
"""Of the images. Each cycle corrects the last one's errors, so only the prediction has to be precise."""


@dataclass(frozen=True)
class Step:
    """One round of fitting and subtracting. It leaves the sky model and the residual of its number."""

    number: int
    start: int
    """The step whose model it improves. Step 0 is the data, with no model."""
    boxes: list[Box]
    rules: Rules


def find_bright_regions(space: Workspace, layout: Layout, step: int, noise: Noise, known: list[Box]) -> list[Region]:
    """Regions about the bright sources of a step's residual that are not yet in a `known` box."""
    tile = bright.coarse_tile(space.centre, layout.beam_width, layout.fit_pixel)
    # Left in, such a source would add a tenth to a visibility's variance, or outweigh the faint sky.
    faintest = min(0.5 * noise.visibility, 700 * noise.thermal)
    found = bright.find_bright(space.residuals(layout.blocks, step), tile, faintest)
    margin = np.clip(3 * tile.pixel / layout.fit_pixel, field.MARGIN, 1024) * layout.fit_pixel
    regions: list[Region] = []
    for ra, dec in np.column_stack(found)[:, :, None]:
        if field.owners(known + [region.box for region in regions], ra, dec, space.centre)[0] < 0:
            box = field.box_about(ra, dec, space.centre, margin)
            regions.append(field.region_of(box, space.centre, layout.fit_pixel))
    return regions


def _scene(space: Workspace, layout: Layout, step: int, tile: Tile, slope: float = 0, order: int = 0) -> Scene:
    """The image of a step's residual that is matched to a spectrum of this slope, times log frequency to `order`."""
    patch = Tile(tile.centre, (PSF_SIZE, PSF_SIZE), tile.pixel)
    dirty, psf = np.zeros(tile.shape, np.float32), np.zeros(patch.shape, np.float32)
    peak = power = 0.0
    for block, (residual, variance) in enumerate(space.residuals(layout.blocks, step)):
        # Softening the band's edge keeps the ringing of a point source inside its stamp.
        weight = layout.optimal_weights(residual, variance) * np.clip(
            10 - 20 * layout.fit_pixel * residual.radius, 0, 1
        )
        kept = np.flatnonzero(weight * ~space.load(f"vis-hidden-{block}"))
        uvw, colour = residual.uvw.take(kept, axis=0), residual.colour[kept]
        spectrum = np.exp(np.float32(slope) * colour) * colour**order
        matched = weight[kept] * spectrum
        dirty += operator.image(uvw, residual.data[kept] * matched.astype(np.float32), space.centre, tile, ACCURACY)
        psf += operator.beam(uvw, matched * spectrum, space.centre, patch)
        peak, power = peak + matched @ spectrum, power + matched**2 @ variance[kept]
    typical = space.visibilities(TYPICAL)
    sampled = typical.weight * (typical.radius * layout.fit_pixel < 0.5)
    smear = Smear.of(tile, typical, sampled) if typical.is_smeared else None
    dirty /= peak
    return Scene(dirty, Beam(psf / np.float32(peak), float(np.sqrt(power) / peak)), sersic.table(), smear)


def weigh_smearing(space: Workspace, layout: Layout, step: int, tile: Tile) -> list[float]:
    """What the sources in one tile of a step's residual say against each of `smearing.HYPOTHESES`."""
    scene = _scene(replace(space, smears=(True, True)), layout, step, tile)
    claimed, scene.smear = scene.smear, None
    assert claimed is not None
    _, found = refine(scene, blank_sources(np.zeros(0), np.zeros(0)), tile, Rules(7.0, 0.0))
    # A bright source's sidelobes pass for faint points.
    found = found[scene.snr[found] > 0.03 * scene.snr.max(initial=0)][:2000]
    return smearing.costs(scene, found, claimed).tolist()


def fit_region(space: Workspace, layout: Layout, step: Step, number: int, tile: Tile) -> None:
    """Image one region and improve its model. Sources in its margin are fitted too, but are not kept."""
    sky, _ = space.load_sky(f"sky-{step.start}")
    boxes, rules = step.boxes, step.rules
    known = sky[_within(sky, tile)]
    slope = float(np.median(known["slope"])) if len(known) else 0
    scene = _scene(space, layout, step.start, tile, slope)
    fitted, indices = refine(scene, known, tile, rules)
    before = np.concatenate([known, fitted[len(known) :]])
    own = field.owners(boxes, before["ra"], before["dec"], space.centre) == number

    # A slope is measured against the model that was subtracted, which must have been nearly right.
    steady = np.flatnonzero(np.abs(fitted["flux"][: len(known)] - known["flux"]) < 0.3 * np.abs(known["flux"]))
    if layout.spread and len(steady):
        chosen = fitted[steady]
        measure_slopes(_scene(space, layout, step.start, tile, slope, order=1), chosen, to_profiles(chosen, tile))
        fitted[steady] = chosen

    found = []
    if rules.pixels and (mask := leftover_mask(scene.residual, scene.beam, scene.excess)).any():
        flux = solve_pixels(scene.residual, scene.beam, mask)
        y, x = np.nonzero(flux)
        inside = field.owners(boxes, *tile.to_sky(x, y), space.centre) == number
        y, x = y[inside], x[inside]
        found = [Pixels(tile, y * tile.shape[1] + x, flux[y, x])] if len(x) else []
    space.save(f"errors-{step.number}-{number}", error_power(scene, indices[own]))
    space.save_sky(f"region-{step.number}-{number}", fitted[own], found)


def blend_region(space: Workspace, step: int, number: int, region: Region) -> None:
    """Store the places in a step's model of a region's sources, and their blendedness."""
    sky, _ = space.load_sky(f"sky-{step}")
    near = _within(sky, region.tile)
    own = field.owners([region.box], sky["ra"][near], sky["dec"][near], space.centre) == 0
    values = render.blendedness(to_profiles(sky[near], region.tile), region.tile.shape, sersic.table())
    space.save(f"blendedness-{step}-{number}", np.array([near[own], values[own]]))


def _within(sky: np.ndarray, tile: Tile) -> np.ndarray:
    x, y = tile.to_pixels(sky["ra"], sky["dec"])
    return np.flatnonzero((x >= 0) & (x < tile.shape[1]) & (y >= 0) & (y < tile.shape[0]))
