"""Accuracy, time and memory of a default run on the paper's observation, against the paper's faceting."""

import time
from pathlib import Path

import ducc0
import numpy as np
from astropy.table import Table
from dask.system import CPU_COUNT
from measuring import parser, radshear_run

from radshear import pipeline
from radshear.catalogues import sphere
from radshear.pipeline.config import Input
from radshear.pipeline.imaging.operator import fringe
from radshear.pipeline.reading.measurement_set import read_visibilities
from radshear.pipeline.reading.pointings import find_pointings
from radshear.pipeline.reporting.scores import format_scores
from radshear.pipeline.visibilities import SPEED_OF_LIGHT


def baseline_seconds(measurement_set: Path, sources: Table) -> float:
    """A galaxy's phase shift (Eqs. 15 and 16), dirty image and PSF: 128², float32, 1e-4, on all cores."""
    data = read_visibilities(find_pointings([measurement_set], Input())[0], Input()).visibilities
    common = {"freq": np.array([SPEED_OF_LIGHT]), "wgt": data.weight[:, None], "epsilon": 1e-4, "nthreads": CPU_COUNT}
    common |= {"npix_x": 128, "npix_y": 128, "pixsize_x": 6.93e-7, "pixsize_y": 6.93e-7}
    ones, times = np.ones((len(data), 1), np.complex64), []
    for place in sources["ra", "dec"][:15].iterrows():
        began = time.perf_counter()
        shifted = data.data * fringe(data.uvw, data.centre, place).conj()
        east, north, up = sphere.to_plane(*place, data.centre)
        uvw = data.uvw @ np.array([[1, 0, 0], [0, 1, 0], [-east / up, -north / up, 1]])
        for values in (shifted[:, None], ones):
            ducc0.wgridder.vis2dirty(uvw=uvw, vis=values, **common)
        times.append(time.perf_counter() - began)
    return float(np.median(times))


def main() -> None:
    options = parser(__doc__, 9001)
    options.add_argument("--population", default="trecs")
    options.add_argument("--field-size", default=1.0)
    options.add_argument("--runs", nargs="+", default=["dirty", "default"], choices=["dirty", "default", "paper"])
    given = options.parse_args()
    files = pipeline.simulate(given.folder, population=given.population, field_size=given.field_size, seed=given.seed)
    sources = Table.read(files.sources)
    baseline = baseline_seconds(files.measurement_set, sources)
    print(f"{given.population}, {len(sources)} listed, {CPU_COUNT} cores; baseline {1e3 * baseline:.0f} ms a galaxy")
    for name in given.runs:
        extra = {"dirty": ("--until", "dirty"), "default": (), "paper": ("--preset", "paper")}[name]
        cost = radshear_run(files.measurement_set, given.folder / name, "--sources", files.sources, *extra)
        each = cost.seconds / len(sources)
        print(
            f"{name}: {baseline / each:.1f} times the baseline ({1e3 * each:.1f} ms a galaxy), {cost.gigabytes:.1f} GB"
        )
        if name != "dirty":
            print(format_scores(pipeline.evaluate(given.folder / name, files.truth)), flush=True)


if __name__ == "__main__":
    main()
