"""Accuracy, time and memory of a default run on the paper's observation, against the paper's faceting and WSClean."""

import json
import os
import shutil
import time
from pathlib import Path

import ducc0
import numpy as np
from astropy.table import Table
from dask.system import CPU_COUNT
from limits import floors
from measuring import RADSHEAR, parser, radshear_run, timed

from radshear import pipeline
from radshear.catalogues import sphere
from radshear.pipeline.config import Input
from radshear.pipeline.imaging.operator import fringe
from radshear.pipeline.reading.measurement_set import read_visibilities
from radshear.pipeline.reading.pointings import find_pointings
from radshear.pipeline.reporting.scores import format_scores
from radshear.pipeline.visibilities import SPEED_OF_LIGHT

RUNS = {
    "few": ("--until", "dirty"),
    "dirty": ("--until", "dirty"),
    "default": (),
    "one-worker": ("--workers", 1),
    "paper": ("--preset", "paper"),
}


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


def wsclean_seconds(measurement_set: Path, folder: Path, field_size: float) -> float:
    """WSClean's dirty image of the field at the facets' pixel: one quadrant's time, times four."""
    side, copy = 2 * round(6300 * field_size), folder / "wsclean.ms"
    shutil.copytree(measurement_set, copy, dirs_exist_ok=True)
    options = f"-quiet -j {CPU_COUNT} -use-wgridder -size {side} {side} -scale 0.143asec -weight natural -name wsclean"
    cost = timed("wsclean", *options.split(), copy.name, cwd=folder, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    for path in folder.glob("wsclean-*.fits"):
        path.unlink()
    return 4 * cost.seconds


def other_commands(folder: Path, run_seconds: float) -> None:
    """Each on the command line, and as a Python call that has made its imports, as a share of the default run."""
    done = folder / "default"
    for name, paths in {
        "inspect": [folder / "pointing.ms"],
        "shear": [done],
        "report": [done],
        "evaluate": [done, folder / "truth.fits"],
    }.items():
        command, function, began = timed(RADSHEAR, name, *paths).seconds, getattr(pipeline, name), time.perf_counter()
        function(*paths)
        call = time.perf_counter() - began
        print(f"  {name}: {command / run_seconds:.1%} as a command, {call / run_seconds:.1%} as a call", flush=True)


def main() -> None:
    options = parser(__doc__, 9001)
    options.add_argument("--population", default="trecs")
    options.add_argument("--field-size", type=float, default=1.0)
    options.add_argument(
        "--runs", nargs="+", default=["few", "dirty", "wsclean", "default"], choices=[*RUNS, "wsclean"]
    )
    given = options.parse_args()
    print(f"--help: {timed(RADSHEAR, '--help').seconds:.2f} s")
    sky = {"population": given.population, "field-size": given.field_size, "seed": given.seed}
    words = [word for name, value in sky.items() for word in (f"--{name}", value)]
    print(f"simulate: {timed(RADSHEAR, 'simulate', '--out', given.folder, '--overwrite', *words).seconds:.0f} s")
    measurement_set, sources = given.folder / "pointing.ms", Table.read(given.folder / "sources.fits")
    sources[:20].write(given.folder / "few.fits", overwrite=True)
    baseline, seconds = baseline_seconds(measurement_set, sources), {}
    print(f"{given.population}, {len(sources)} listed, {CPU_COUNT} cores; baseline {1e3 * baseline:.0f} ms a galaxy")
    for name in given.runs:
        if name == "wsclean":
            peer = wsclean_seconds(measurement_set, given.folder, given.field_size)
            print(f"dirty: {peer / seconds['dirty']:.1f} times WSClean")
            continue
        listed = given.folder / ("few.fits" if name == "few" else "sources.fits")
        cost = radshear_run(measurement_set, given.folder / name, "--sources", listed, *RUNS[name])
        summary = json.loads((given.folder / name / "summary.json").read_text())
        seconds[name], stages = cost.seconds, summary["stages"]
        ratio, work = (
            baseline * len(Table.read(listed)) / cost.seconds,
            sum(stage["seconds"] for stage in stages.values()),
        )
        print(f"{name}: {ratio:.1f} times the baseline; {cost.seconds:.0f} s, {cost.gigabytes:.1f} GB")
        print(f"  {work:.0f} core-seconds in tasks")
        print("  " + ", ".join(f"{stage} {facts['seconds'] / work:.1%}" for stage, facts in stages.items()), flush=True)
        if name == "default":
            usable = int((Table.read(given.folder / name / "catalogue.fits")["flags"] == 0).sum())
            least = floors(summary["pointings"]["pointing"], given.field_size, len(sources), usable)
            print("  over its limit: " + ", ".join(f"{s} {stages[s]['seconds'] / t:.1f}" for s, t in least.items()))
            other_commands(given.folder, cost.seconds)
        if "networks" in stages:
            each = stages["networks"]["seconds"] / CPU_COUNT / len(sources)
            print(f"  the networks take 1/{baseline / each:.0f} of the baseline")
            print(format_scores(pipeline.evaluate(given.folder / name, given.folder / "truth.fits")), flush=True)
    if {"default", "one-worker"} <= seconds.keys():
        print(f"{CPU_COUNT} workers are {seconds['one-worker'] / seconds['default']:.2f} times as fast as one")


if __name__ == "__main__":
    main()
