"""Tasks that image a region of a residual and fit what is in it."""

from dataclasses import dataclass, replace

import numpy as np

from radshear.models.architecture import FACET_SIZE
from radshear.pipeline.graph.layout import Layout
from radshear.pipeline.graph.read_tasks import Noise
from radshear.pipeline.graph.workspace import Workspace
from radshear.pipeline.imaging import field, operator
from radshear.pipeline.imaging.field import Box, Region
from radshear.pipeline.imaging.operator import Tile
from radshear.pipeline.imaging.weights import imaging_weights
from radshear.pipeline.sky import bright, sersic, smearing
from radshear.pipeline.sky.beam import Beam
from radshear.pipeline.sky.pixels import leftover_mask, solve_pixels
from radshear.pipeline.sky.refine import Rules, refine
from radshear.pipeline.sky.scene import Scene
from radshear.pipeline.sky.smear import Smear
from radshear.pipeline.sky.sources import Pixels, blank_sources, to_profiles
from radshear.pipeline.sky.spectra import measure_slopes
from radshear.pipeline.sky.uncertainty import error_power
from radshear.pipeline.visibilities import Visibilities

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
    residual = space.visibilities(step)
    tile = bright.coarse_tile(residual, layout.beam_width, layout.fit_pixel)
    # A source at half a visibility's noise adds a tenth to the variance, if it is left in.
    found = bright.find_bright(residual, space.variance(step), tile, 0.5 * noise.visibility)
    margin = np.clip(3 * tile.pixel / layout.fit_pixel, field.MARGIN, 1024) * layout.fit_pixel
    regions: list[Region] = []
    for ra, dec in np.column_stack(found)[:, :, None]:
        if field.owners(known + [region.box for region in regions], ra, dec, space.centre)[0] < 0:
            box = field.box_about(ra, dec, space.centre, margin)
            regions.append(field.region_of(box, space.centre, layout.fit_pixel))
    return regions


def _weighted(space: Workspace, layout: Layout, step: int) -> tuple[Visibilities, np.ndarray, np.ndarray]:
    """A step's residual on the baselines that the fit's pixels sample, with their weights and variances."""
    residual, variance = space.visibilities(step), space.variance(step)
    weight = imaging_weights("optimal", residual.uvw, residual.weight, variance, FACET_SIZE * layout.pixel)
    # Softening the band's edge keeps the ringing of a point source inside its stamp.
    weight *= np.clip((0.5 - residual.radius * layout.fit_pixel) / 0.05, 0, 1).astype(np.float32)
    kept = np.flatnonzero(weight)
    return residual.take(kept), weight[kept], variance[kept]


def _scene(
    residual: Visibilities,
    weight: np.ndarray,
    variance: np.ndarray,
    spectrum: np.ndarray,
    tile: Tile,
    smear: Smear | None,
) -> Scene:
    """The image that is matched to sources whose visibilities are multiplied by `spectrum`."""
    matched = weight * spectrum
    matched /= np.dot(matched.astype(float), spectrum)
    dirty = operator.image(residual.uvw, residual.data * matched, residual.centre, tile, ACCURACY)
    patch = Tile(tile.centre, (PSF_SIZE, PSF_SIZE), tile.pixel)
    psf = operator.beam(residual.uvw, matched * spectrum, residual.centre, patch)
    return Scene(dirty, Beam(psf, float(np.sqrt(matched.astype(float) ** 2 @ variance))), sersic.table(), smear)


def weigh_smearing(space: Workspace, layout: Layout, step: int, tile: Tile) -> list[float]:
    """What the sources in one tile of a step's residual say against each of `smearing.HYPOTHESES`."""
    residual, weight, variance = _weighted(replace(space, smears=(True, True)), layout, step)
    scene = _scene(residual, weight, variance, np.ones_like(weight), tile, None)
    _, found = refine(scene, blank_sources(np.zeros(0), np.zeros(0)), tile, Rules(7.0, 0.0))
    # A bright source's sidelobes pass for faint points.
    found = found[scene.snr[found] > 0.03 * scene.snr.max(initial=0)][:2000]
    return smearing.costs(scene, found, Smear.of(tile, residual, weight)).tolist()


def fit_region(space: Workspace, layout: Layout, step: Step, number: int, tile: Tile) -> None:
    """Image one region and improve its model. Sources in its margin are fitted too, but are not kept."""
    sky, _ = space.load_sky(f"sky-{step.start}")
    boxes, rules = step.boxes, step.rules
    x, y = tile.to_pixels(sky["ra"], sky["dec"])
    known = sky[(x >= 0) & (x < tile.shape[1]) & (y >= 0) & (y < tile.shape[0])]
    residual, weight, variance = _weighted(space, layout, step.start)
    spectrum = np.exp(residual.colour * np.float32(np.median(known["slope"]) if len(known) else 0))
    smear = Smear.of(tile, residual, weight) if residual.is_smeared else None
    scene = _scene(residual, weight, variance, spectrum, tile, smear)
    fitted, indices = refine(scene, known, tile, rules)
    before = np.concatenate([known, fitted[len(known) :]])
    own = field.owners(boxes, before["ra"], before["dec"], space.centre) == number

    # A slope is measured against the model that was subtracted, which must have been nearly right.
    steady = np.flatnonzero(np.abs(fitted["flux"][: len(known)] - known["flux"]) < 0.3 * np.abs(known["flux"]))
    if layout.spread and len(steady):
        chosen = fitted[steady]
        measure_slopes(
            _scene(residual, weight, variance, spectrum * residual.colour, tile, smear),
            chosen,
            to_profiles(chosen, tile),
        )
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
