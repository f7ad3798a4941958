"""Tasks that measure the noise of a residual, a block at a time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from radshear.catalogues import sphere
from radshear.pipeline.graph.layout import Layout
from radshear.pipeline.graph.workspace import Workspace
from radshear.pipeline.imaging import confusion
from radshear.pipeline.imaging.operator import Tile, fringe
from radshear.pipeline.reading.noise import unit_weight_noise
from radshear.pipeline.sky import calibration, retention, uncertainty
from radshear.pipeline.sky.sources import to_profiles
from radshear.pipeline.visibilities import Visibilities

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
    absorbed: float
    """The share that the model's fits took, by the cautious estimate."""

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
            sum(block.absorbed * block.weight for block in blocks) / weight,
        )


def _cells(space: Workspace, block: int) -> tuple[confusion.Cells, np.ndarray]:
    grid = confusion.Cells(space.load(f"vis-cell-{block}"), space.load(f"vis-mirrored-{block}"))
    return grid, space.load(f"vis-ring-{block}")


def _centred(space: Workspace, layout: Layout, residual: Visibilities) -> np.ndarray:
    """The data as seen from the middle of the field."""
    left, right, bottom, top = layout.box
    ra, dec = sphere.from_plane((left + right) / 2, (bottom + top) / 2, space.centre)
    return residual.data * fringe(residual.uvw, space.centre, (float(ra), float(dec))).conj()


def _coherent(layout: Layout, residual: Visibilities, grid: confusion.Cells) -> np.ndarray:
    """How many samples see the same sky as each."""
    share = min(layout.coherent_width**2 / layout.area, 1) if layout.regions else 1
    return 1 + share * (grid.total(residual.weight) / residual.weight - 1)


def tally(space: Workspace, layout: Layout, step: int, block: int) -> Sums:
    """One block's part of the sums that measure a residual's noise."""
    residual = space.visibilities(block, step)
    return confusion.tally(_centred(space, layout, residual), residual.weight, *_cells(space, block)).tolist()


def weigh(space: Workspace, layout: Layout, step: int, start: int, block: int, sums: Sums) -> Noise:
    """Store the effective variance of a block of a step's residual, given all the blocks' sums.

    `start` is the step whose residual its model was fitted to.
    """
    residual, (grid, ring) = space.visibilities(block, step), _cells(space, block)
    variance = confusion.effective_variance(np.array(sums), residual.weight, grid, ring)
    variance += layout.variance_floor

    kept = np.ones(len(variance))
    if step:
        assumed, errors = space.load(f"vis-variance-{start}-{block}"), space.load(f"errors-{step}")
        frequency = residual.radius * layout.fit_pixel
        kept = uncertainty.share_kept(assumed, _coherent(layout, residual, grid), frequency, errors)

    weight, unit = layout.optimal_weights(residual, variance), unit_weight_noise(residual, layout.beam_width)
    power = (weight / weight.sum()) ** 2
    noise = Noise(
        float(np.sqrt(power @ variance)),
        unit * float(np.sqrt((power / residual.weight).sum())),
        unit / float(np.sqrt(residual.weight.mean(dtype=float))),
        float(weight.sum()),
        calibration.phase_sums(residual.data, space.visibilities(block).data - residual.data, weight, variance),
        1 - float(np.average(kept, weights=weight)),
    )
    variance /= kept**2
    space.save(f"vis-kept-{step}-{block}", kept.astype(np.float32))
    space.save(f"vis-variance-{step}-{block}", variance.astype(np.float32))
    return noise


def measure_retention(space: Workspace, layout: Layout, step: int, thermal_noise: float) -> None:
    """Store the share of each sample that a step's model left in its residual, and the noise that a fit then feels.

    `thermal_noise` is that of a typical sample.
    """
    sums, profile = np.zeros((2, 3, confusion.RINGS)), np.zeros((7, confusion.RINGS))
    for block, (residual, stated) in enumerate(space.residuals(layout.blocks, step) if step else ()):
        (grid, ring), cautious = _cells(space, block), space.load(f"vis-kept-{step}-{block}")
        power = confusion.cell_power(_centred(space, layout, residual), residual.weight, grid) / (stated * cautious**2)
        sums += retention.tally(power, cautious, space.load(f"vis-hidden-{block}"), grid, ring)
    for block, (residual, stated) in enumerate(space.residuals(layout.blocks, step)):
        (grid, ring), cautious = _cells(space, block), space.load(f"vis-kept-{step}-{block}")
        kept = retention.measured(sums, cautious, ring)
        left = np.where(space.load(f"vis-hidden-{block}"), 1, kept)
        space.save(f"vis-retained-{step}-{block}", left.astype(np.float32))
        variances = (
            stated * (cautious / kept) ** 2,
            stated,
            thermal_noise**2 * residual.weight.mean(dtype=float) / residual.weight,
        )
        profile += confusion.profile_sums(residual.radius, ring, *variances, _coherent(layout, residual, grid))
    space.save(f"confusion-{step}", profile)


def measure_stretch(space: Workspace, layout: Layout, step: int) -> None:
    """Store how a shear changes the log of that share, at `uncertainty.RADII`, as `error_stretch` counts it."""
    sums, pixel, stretch = space.load(f"confusion-{step}"), layout.fit_pixel, np.zeros(len(uncertainty.RADII))
    if step:
        sources = space.load_sky(f"sky-{step}")[0]
        profiles = to_profiles(sources[sources["flux"] != 0], Tile(space.centre, (0, 0), pixel))
        density = confusion.weight_profile(sums, uncertainty.FREQUENCY / pixel)[0] / pixel**2
        share = confusion.weight_profile(sums, uncertainty.RADII / pixel)[1]
        stretch = -np.clip(share * uncertainty.error_stretch(profiles, density), -0.5, 0.5)
    space.save(f"stretch-{step}", stretch)
