"""`radshear demo`."""

from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from radshear.catalogues import maps
from radshear.pipeline.commands.evaluate import evaluate
from radshear.pipeline.commands.run import run
from radshear.pipeline.commands.shear import shear
from radshear.pipeline.commands.simulate import simulate
from radshear.pipeline.reporting import figures
from radshear.pipeline.reporting.stages import draw_stages

SKY = {"population": "compact", "field_size": 0.15, "cluster_mass": 2e15, "seed": 2027}
PIXEL, SMOOTHING = 0.15, 0.8
"""Of the map, in arcminutes."""


def demo(out: str | Path = "radshear-demo", *, overwrite: bool = False) -> dict[str, dict[str, Any]]:
    """Simulate 0.15° of sky behind a cluster as SKA-Mid sees it, measure it, and return the scores.

    It draws `stages.png`, and the cluster's recovered mass beside the true one in `mass.png`.
    """
    folder = Path(out)
    files = simulate(folder, None, overwrite=overwrite, **SKY)
    catalogue = run(files.measurement_set, folder, files.sources, overwrite=overwrite)
    assert catalogue is not None
    truth = Table.read(files.truth)
    stages = draw_stages(folder / "pointing" / "facets.zarr", catalogue, truth[catalogue["id"]])
    assert stages
    stages.savefig(folder / "stages.png", dpi=90)

    shears = shear(folder).calibrated
    grid = maps.grid_for(shears, PIXEL)
    found = maps.shear_maps(shears, grid, SMOOTHING)
    true = grid.smoothed_mean(truth, np.asarray(truth["kappa"]), np.ones(len(truth)), SMOOTHING) + 0 * found["KAPPA_E"]
    images = {
        "True mass": true,
        f"Recovered from {len(shears)} galaxies": found["KAPPA_E"],
        "B modes: the noise": found["KAPPA_B"],
    }
    figures.convergence({title: image - np.nanmean(image) for title, image in images.items()}, grid).savefig(
        folder / "mass.png", dpi=100
    )
    return evaluate(folder, files.truth)
