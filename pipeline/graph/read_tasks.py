"""Tasks that read a pointing, settle its geometry, and measure the noise of its residuals."""

from dataclasses import dataclass

import numpy as np

from radshear.catalogues import sphere
from radshear.catalogues.errors import InputError
from radshear.catalogues.sphere import ARCSEC
from radshear.models.architecture import FACET_SIZE
from radshear.pipeline.config import Imaging
from radshear.pipeline.graph.workspace import Workspace
from radshear.pipeline.imaging import confusion, field
from radshear.pipeline.imaging.field import Box, Region
from radshear.pipeline.imaging.operator import fringe
from radshear.pipeline.imaging.psf import choose_pixel
from radshear.pipeline.imaging.weights import imaging_weights
from radshear.pipeline.reading.noise import unit_weight_noise
from radshear.pipeline.reading.pointings import Pointing
from radshear.pipeline.sky.sources import blank_sources
from radshear.pipeline.visibilities import Visibilities

FIT_BINNING = 2
"""Facet pixels across a pixel of the images in which the sky is found and fitted."""
DYNAMIC_RANGE = 1e4
"""No residual counts as smaller than the data over this, so rounding errors are not taken for sources."""


@dataclass(frozen=True)
class Layout:
    """What reading a pointing settles."""

    samples: int
    dropped: dict[str, int]
    pixel: float
    """Of the facets, in radians."""
    primary_beam: float
    listed: int
    """Listed sources in the field."""
    box: Box
    """The area that is measured."""
    regions: list[Region]
    variance_floor: float

    @property
    def fit_pixel(self) -> float:
        return FIT_BINNING * self.pixel

    @property
    def area(self) -> float:
        """Steradians searched."""
        return sum((box[1] - box[0]) * (box[3] - box[2]) for box in (region.box for region in self.regions))


@dataclass(frozen=True)
class Noise:
    """Of an optimally weighted image, in Jy/beam."""

    reached: float
    """With the unsubtracted sky counted in."""
    thermal: float
    """Under the same weights, without it."""
    visibility: float
    """The thermal noise of a typical visibility's real part, in Jy."""


def read(space: Workspace, pointing: Pointing, listed: np.ndarray | None, imaging: Imaging) -> Layout:
    """Store the usable visibilities and the listed sources in the field. `listed` holds row, RA, declination."""
    from radshear.pipeline.reading.measurement_set import read_visibilities

    visibilities, dropped = read_visibilities(pointing)
    sampling = choose_pixel(visibilities.uvw)
    pixel = imaging.pixel * ARCSEC if imaging.pixel else sampling
    if (visibilities.radius * FIT_BINNING * pixel < 0.5).mean() < 0.1:
        raise InputError(
            f"--pixel {imaging.pixel} is too coarse for {pointing.name}, whose baselines need {sampling / ARCSEC:.3g}″. "
            "Leave the option out."
        )
    width = np.radians(imaging.field) if imaging.field else None
    sources = blank_sources(np.zeros(0), np.zeros(0))
    box = field.whole_field(pixel, pointing.primary_beam, width)
    if listed is not None:
        row, ra, dec = listed[:, field.within_reach(*listed[1:], space.centre, pixel, pointing.primary_beam, width)]
        sources = blank_sources(ra, dec, row.astype(int))
        if len(sources) and not width:
            box = field.box_about(ra, dec, space.centre, field.MARGIN * FIT_BINNING * pixel)
    regions = field.divide(box, space.centre, FIT_BINNING * pixel)
    if listed is not None and not (width and len(sources)):
        used = field.owners([region.box for region in regions], sources["ra"], sources["dec"], space.centre)
        regions = [regions[number] for number in np.unique(used)]

    grid = confusion.cells(visibilities.uvw, max(box[1] - box[0], box[3] - box[2], 8 * FACET_SIZE * pixel))
    for name, array in {
        "uvw": visibilities.uvw,
        "data-0": visibilities.data,
        "weight": visibilities.weight,
        "cell": grid.index,
        "mirrored": grid.mirrored,
        "annulus": confusion.annuli(visibilities.uvw),
    }.items():
        space.save(f"vis-{name}", array)
    space.save_sky("sky-0", sources, [])
    floor = float(np.mean(np.abs(visibilities.data) ** 2, dtype=float)) / DYNAMIC_RANGE**2
    return Layout(len(visibilities), dropped, pixel, pointing.primary_beam, len(sources), box, regions, floor)


def weigh(space: Workspace, layout: Layout, step: int) -> Noise:
    """Store the effective variance of a step's residual."""
    residual = space.visibilities(step)
    left, right, bottom, top = layout.box
    ra, dec = sphere.from_plane((left + right) / 2, (bottom + top) / 2, space.centre)
    centred = residual.data * fringe(residual.uvw, space.centre, (float(ra), float(dec))).conj()
    grid = confusion.Cells(space.load("vis-cell"), space.load("vis-mirrored"))
    variance = confusion.effective_variance(centred, residual.weight, grid, space.load("vis-annulus"))
    variance += layout.variance_floor
    space.save(f"vis-variance-{step}", variance.astype(np.float32))

    weight = imaging_weights("optimal", residual.uvw, residual.weight, variance, FACET_SIZE * layout.pixel)
    power, unit = weight.astype(float) ** 2, unit_weight_noise(residual, layout.primary_beam)
    return Noise(
        float(np.sqrt(power @ variance)),
        unit * float(np.sqrt((power / residual.weight).sum())),
        unit / float(np.sqrt(residual.weight.mean(dtype=float))),
    )


def fit_inputs(space: Workspace, layout: Layout, step: int) -> tuple[Visibilities, np.ndarray, float]:
    """A step's residual on the baselines that the fit's pixels sample, its weights, and its image noise."""
    residual, variance = space.visibilities(step), space.variance(step)
    weight = imaging_weights("optimal", residual.uvw, residual.weight, variance, FACET_SIZE * layout.pixel)
    # Softening the band's edge keeps the ringing of a point source inside its stamp.
    weight *= np.clip((0.5 - residual.radius * layout.fit_pixel) / 0.05, 0, 1).astype(np.float32)
    weight /= weight.sum(dtype=float)
    kept = np.flatnonzero(weight)
    return residual.take(kept), weight[kept], float(np.sqrt(weight.astype(float) ** 2 @ variance))
