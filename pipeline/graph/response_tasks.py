"""The task that finds each usable galaxy's weight and its response to shear."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import fft

from radshear.catalogues.schema import RESPONSES
from radshear.pipeline.graph.facet_tasks import Pass
from radshear.pipeline.graph.layout import Layout
from radshear.pipeline.graph.network_tasks import Networks, load
from radshear.pipeline.graph.workspace import Workspace
from radshear.pipeline.imaging import confusion
from radshear.pipeline.imaging.tiling import Batch
from radshear.pipeline.sky.uncertainty import RADII
from radshear.pipeline.sky.verdicts import LARGEST_ERROR


def respond(
    space: Workspace, layout: Layout, chosen: Pass, batch: Batch, networks: Networks, lowest_snr: float, _: object
) -> None:
    """Store a batch's `Responder.respond_in_tile`. Flagged galaxies are skipped, and get zeros."""
    import torch

    from radshear.models.shearing import Crowd
    from radshear.pipeline.lensing.response import Responder

    loaded, targets = load(networks), space.load(f"targets-{chosen.name}")[batch.rows]
    shapes, values = space.load(f"shapes-{batch.first_row}"), np.zeros((len(targets), len(RESPONSES)))
    grid, pixel = 2 * loaded.chain.architecture.stamp_size, loaded.chain.architecture.binning * layout.pixel
    radius = np.hypot(fft.rfftfreq(grid), fft.fftfreq(grid)[:, None]) / pixel
    profiles = confusion.noise_profile(space.load(f"confusion-{chosen.residual}"), radius)
    stretch = np.interp(radius * layout.fit_pixel, [0, *RADII], [0, *space.load(f"stretch-{chosen.residual}")], right=0)
    crowd = Crowd(*torch.from_numpy(np.stack([*profiles, stretch])).float())
    measured = np.column_stack([shapes["e"].real, shapes["e"].imag, shapes["e_err"]])
    usable = np.fmax(shapes["e_err"], targets["e_err"]) <= LARGEST_ERROR
    wanted = (targets["flags"] == 0) & shapes["familiar"] & np.isfinite(measured).all(axis=1) & usable
    for tile, instrument, rows, dirty, position in loaded.tiles(space, batch, wanted):
        responder = Responder(instrument, crowd, lowest_snr)
        work = partial(responder.respond_in_tile, replace(tile, pixel=pixel))
        values[rows] = loaded.map(work, dirty, position, measured[rows], targets[rows])[0].numpy()
    space.save(f"response-{batch.first_row}", values)
