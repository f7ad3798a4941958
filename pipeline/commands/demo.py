"""`radshear demo`."""

from pathlib import Path
from typing import Any

from astropy.table import Table

from radshear.pipeline.commands.evaluate import evaluate
from radshear.pipeline.commands.run import run
from radshear.pipeline.commands.simulate import simulate
from radshear.pipeline.report.stages import draw_stages


def demo(out: str | Path = "radshear-demo", *, overwrite: bool = False) -> dict[str, dict[str, Any]]:
    """Simulate 0.15° of `compact` sky as SKA-Mid sees it, measure it, draw `stages.png`, and return the scores."""
    folder = Path(out)
    files = simulate(folder, population="compact", field_size=0.15, seed=2027, overwrite=overwrite)
    catalogue = run(files.measurement_set, folder, files.sources, overwrite=overwrite)
    assert catalogue is not None
    truth = Table.read(files.truth)[catalogue["id"]]
    draw_stages(folder / "pointing" / "facets.zarr", catalogue, truth, folder / "stages.png")
    return evaluate(folder, files.truth)
