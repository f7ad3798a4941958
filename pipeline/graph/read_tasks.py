"""Tasks that read a pointing and measure the noise of its residuals."""

from dataclasses import dataclass

import numpy as np

from radshear.catalogues import sphere
from radshear.models.architecture import FACET_SIZE
from radshear.pipeline.config import Config
from radshear.pipeline.graph.layout import Layout, lay_out
from radshear.pipeline.graph.workspace import Workspace
from radshear.pipeline.imaging import confusion
from radshear.pipeline.imaging.operator import fringe
from radshear.pipeline.imaging.weights import imaging_weights
from radshear.pipeline.reading.noise import unit_weight_noise
from radshear.pipeline.reading.pointings import Pointing
from radshear.pipeline.sky.uncertainty import with_model_errors


@dataclass(frozen=True)
class Noise:
    """Of an optimally weighted image, in Jy/beam."""

    reached: float
    """Of the residual, with the unsubtracted sky counted in."""
    thermal: float
    """Under the same weights, without it."""
    visibility: float
    """The thermal noise of a typical visibility's real part, in Jy."""


def read(space: Workspace, pointing: Pointing, listed: np.ndarray | None, config: Config) -> Layout:
    """Store the usable visibilities and the listed sources in the field."""
    from radshear.pipeline.reading.measurement_set import read_visibilities

    reading = read_visibilities(pointing, config.input)
    visibilities, (layout, sources) = reading.visibilities, lay_out(pointing, reading, listed, config)
    if not layout.spread:
        visibilities.colour[:] = 0
    grid = confusion.cells(visibilities.uvw, layout.coherent_width)
    space.save_visibilities(visibilities)
    space.save("vis-cell", grid.index)
    space.save("vis-mirrored", grid.mirrored)
    space.save("vis-annulus", confusion.annuli(visibilities.uvw))
    space.save_sky("sky-0", sources, [])
    return layout


def weigh(space: Workspace, layout: Layout, step: int) -> Noise:
    """Store the effective variance of a step's residual."""
    residual = space.visibilities(step)
    left, right, bottom, top = layout.box
    ra, dec = sphere.from_plane((left + right) / 2, (bottom + top) / 2, space.centre)
    centred = residual.data * fringe(residual.uvw, space.centre, (float(ra), float(dec))).conj()
    grid = confusion.Cells(space.load("vis-cell"), space.load("vis-mirrored"))
    variance = confusion.effective_variance(centred, residual.weight, grid, space.load("vis-annulus"))
    variance += layout.variance_floor

    weight = imaging_weights("optimal", residual.uvw, residual.weight, variance, FACET_SIZE * layout.pixel)
    power, unit = weight.astype(float) ** 2, unit_weight_noise(residual, layout.beam_width)
    noise = Noise(
        float(np.sqrt(power @ variance)),
        unit * float(np.sqrt((power / residual.weight).sum())),
        unit / float(np.sqrt(residual.weight.mean(dtype=float))),
    )
    if step:
        coherent = 1 + (grid.total(residual.weight) / residual.weight - 1) * min(
            layout.coherent_width**2 / layout.area, 1
        )
        variance = with_model_errors(
            variance, coherent, residual.radius * layout.fit_pixel, space.load(f"errors-{step}")
        )
    space.save(f"vis-variance-{step}", variance.astype(np.float32))
    return noise
