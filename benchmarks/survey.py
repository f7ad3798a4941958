"""How cost grows with the visibilities and the pointings, how much a resumed run saves, and the time to plan."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
from astropy.table import Table, vstack
from casacore import tables
from measuring import RADSHEAR, parser, radshear_run, timed

from radshear import pipeline


def moved(source: Path, target: Path, ra: float) -> Path:
    """The same observation at another right ascension. Its large files are links."""
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(source, target, copy_function=os.link, ignore=shutil.ignore_patterns("FIELD", "table.lock"))
    shutil.copytree(source / "FIELD", target / "FIELD")
    with tables.table(str(target / "FIELD"), readonly=False, ack=False) as field:
        field.putcell("PHASE_DIR", 0, np.radians([[ra, -30.0]]))
    return target


def visibilities(folder: Path, seed: int) -> None:
    seconds = []
    for channels in (1, 10):
        sky = {"population": "compact", "field_size": 0.06, "min_flux": 1e-5, "noise": 556e-6 * channels**0.5}
        files = pipeline.simulate(folder / f"channels-{channels}", channels=channels, bandwidth=2e7, seed=seed, **sky)
        seconds.append(radshear_run(files.measurement_set, files.truth.parent, "--sources", files.sources).seconds)
    stages = json.loads((files.truth.parent / "summary.json").read_text())["stages"].values()
    peak = max(stage["peak_bytes"] for stage in stages)
    print(
        f"ten times the visibilities: {seconds[1] / seconds[0]:.1f} times as long; largest worker {peak / 1e9:.1f} GB"
    )


def resuming(folder: Path, seed: int) -> None:
    files = pipeline.simulate(folder / "resume", population="compact", field_size=0.3, seed=seed)
    whole = radshear_run(files.measurement_set, files.truth.parent, "--sources", files.sources).seconds
    command = [RADSHEAR, "run", files.measurement_set, "--out", files.truth.parent, "--sources", files.sources]
    with subprocess.Popen([*command, "--overwrite"], start_new_session=True) as process:
        try:
            process.wait(0.7 * whole)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, 9)
    print(f"resuming after kill -9 at 70 %: {timed(*command).seconds / whole:.2f} of a whole run")


def pointings(folder: Path, seed: int) -> None:
    small = pipeline.simulate(folder / "small", population="compact", field_size=0.02, dumps=8, seed=seed)
    sets = [moved(small.measurement_set, folder / f"small-{n}.ms", 56 + 3 * n) for n in range(50)]
    lists = [Table.read(small.sources) for _ in sets]
    for number, listed in enumerate(lists):
        listed["ra"] += 3 * number
    costs = []
    for count in (5, 50):
        vstack(lists[:count])["ra", "dec"].write(folder / "small.fits", overwrite=True)
        options = "--sources", folder / "small.fits", "--out", folder / f"run-{count}", "--overwrite"
        costs.append(timed(RADSHEAR, "run", *sets[:count], *options))
    print(
        f"50 pointings against 5: {costs[1].seconds / costs[0].seconds / 10:.2f} times as long each; "
        f"scheduler and client {costs[0].own_gigabytes:.2f} then {costs[1].own_gigabytes:.2f} GB"
    )


def planning(folder: Path, seed: int) -> None:
    whole = pipeline.simulate(folder / "plan", field_size=0.01, seed=seed)
    sets = [moved(whole.measurement_set, folder / "plan" / f"{n}.ms", 0.36 * n) for n in range(1000)]
    cost = timed(RADSHEAR, "run", *sets, "--out", folder / "plan" / "run", "--cluster", "slurm", "--dry-run")
    print(f"planning 1000 pointings of the paper's size: {cost.seconds:.0f} s")


def main() -> None:
    parts = {part.__name__: part for part in (visibilities, resuming, pointings, planning)}
    options = parser(__doc__, 9007)
    options.add_argument("--parts", nargs="+", default=list(parts), choices=parts)
    given = options.parse_args()
    for name in given.parts:
        parts[name](given.folder, given.seed)


if __name__ == "__main__":
    main()
