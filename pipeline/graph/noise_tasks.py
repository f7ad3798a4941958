"""Tasks that measure the noise of a residual, a block at a time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from radshear.catalogues import sphere
from radshear.pipeline.graph.layout import Layout
from radshear.pipeline.graph.workspace import Workspace
from radshear.pipeline.imaging import confusion
from radshear.pipeline.imaging.operator import fringe
from radshear.pipeline.reading.noise import unit_weight_noise
from radshear.pipeline.sky import calibration
from radshear.pipeline.sky.uncertainty import share_kept

Sums = list[list[float]]
"""A `confusion.tally`."""


@dataclass(frozen=True)
class Noise:
    """Of an optimally weighted image, in Jy/beam."""

    reached: float
    """Of the residual, with the unsubtracted sky counted in."""
    thermal: float
    """Under the same weights, without it."""
    visibility: float
    """The thermal noise of a typical visibility's real part, in Jy."""
    weight: float
    """The sum of those weights."""
    phase_sums: tuple[float, float, float]
    """From `calibration.phase_sums`."""

    @classmethod
    def of(cls, blocks: list["Noise"]) -> Self:
        """The noise of all the blocks together."""
        weight = sum(block.weight for block in blocks)
        reached, thermal = (
            np.linalg.norm([(b.reached * b.weight, b.thermal * b.weight) for b in blocks], axis=0) / weight
        )
        visibility = float(np.median([block.visibility for block in blocks]))
        return cls(
            float(reached),
            float(thermal),
            visibility,
            weight,
            tuple(np.sum([b.phase_sums for b in blocks], 0).tolist()),
        )


def _cells(space: Workspace, block: int) -> tuple[confusion.Cells, np.ndarray]:
    grid = confusion.Cells(space.load(f"vis-cell-{block}"), space.load(f"vis-mirrored-{block}"))
    return grid, space.load(f"vis-ring-{block}")


def tally(space: Workspace, layout: Layout, step: int, block: int) -> Sums:
    """One block's part of the sums that measure a residual's noise, as seen from the middle of the field."""
    residual = space.visibilities(block, step)
    left, right, bottom, top = layout.box
    ra, dec = sphere.from_plane((left + right) / 2, (bottom + top) / 2, space.centre)
    centred = residual.data * fringe(residual.uvw, space.centre, (float(ra), float(dec))).conj()
    return confusion.tally(centred, residual.weight, *_cells(space, block)).tolist()


def weigh(space: Workspace, layout: Layout, step: int, start: int, block: int, sums: Sums) -> Noise:
    """Store the effective variance of a block of a step's residual, given all the blocks' sums.

    `start` is the step whose residual its model was fitted to.
    """
    residual, (grid, ring) = space.visibilities(block, step), _cells(space, block)
    variance = confusion.effective_variance(np.array(sums), residual.weight, grid, ring)
    variance += layout.variance_floor

    weight, unit = layout.optimal_weights(residual, variance), unit_weight_noise(residual, layout.beam_width)
    power = (weight / weight.sum()) ** 2
    noise = Noise(
        float(np.sqrt(power @ variance)),
        unit * float(np.sqrt((power / residual.weight).sum())),
        unit / float(np.sqrt(residual.weight.mean(dtype=float))),
        float(weight.sum()),
        calibration.phase_sums(residual.data, space.visibilities(block).data - residual.data, weight, variance),
    )
    share = min(layout.coherent_width**2 / layout.area, 1) if layout.regions else 1
    coherent = 1 + share * (grid.total(residual.weight) / residual.weight - 1)
    radius, kept = residual.radius, np.ones(len(variance))
    if step:
        assumed, errors = space.load(f"vis-variance-{start}-{block}"), space.load(f"errors-{step}")
        kept = share_kept(assumed, coherent, radius * layout.fit_pixel, errors)
    variance /= kept**2
    space.save(f"vis-kept-{step}-{block}", kept.astype(np.float32))
    space.save(f"vis-variance-{step}-{block}", variance.astype(np.float32))
    thermal = unit**2 / residual.weight
    space.save(f"confusion-{step}-{block}", confusion.profile_sums(radius, ring, variance, thermal, coherent))
    return noise
