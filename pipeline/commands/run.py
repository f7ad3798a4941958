"""`radshear run`."""

import logging
import time
from pathlib import Path
from typing import Any, get_args

from astropy.table import Table

from radshear.catalogues.errors import InputError
from radshear.cluster import local
from radshear.cluster.driver import Driver
from radshear.pipeline import folders
from radshear.pipeline.config import RUN_SECTIONS, Config, Until, resolve
from radshear.pipeline.graph import outputs
from radshear.pipeline.graph.job import BYTES_A_SAMPLE, Job, Paths, prepare
from radshear.pipeline.graph.pointing import plan_pointing
from radshear.pipeline.graph.tasks import Tasks
from radshear.pipeline.graph.workspace import Workspace
from radshear.pipeline.logs import logging_to

log = logging.getLogger(__name__)


def run(
    measurement_sets: Paths,
    out: str | Path,
    sources: str | Path | None = None,
    config: Config | str | Path | None = None,
    *,
    until: Until = "shapes",
    dry_run: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> Table | None:
    """Measure the galaxies in Measurement Sets, and return the table written to `out/catalogue.fits`.

    Without `sources`, a list of positions, the galaxies are searched for. `config` is a TOML file, and
    `options` are the command line's, such as `weighting="briggs"`. The same call goes on after an interruption.
    With `dry_run` the inputs are checked, nothing is written, and the result is None.
    """
    began, folder = time.perf_counter(), Path(out).resolve()
    if until not in get_args(Until):
        raise InputError(f"until is {until!r}. Choose from {', '.join(get_args(Until))}.")
    job = prepare(measurement_sets, sources, resolve(config, RUN_SECTIONS, options))
    if dry_run:
        _describe(job)
        return None

    spaces = [Workspace(folder / pointing.name, pointing.centre) for pointing in job.pointings]
    identity = job.provenance | {
        "config": job.config.dump("input", "instrument", "imaging", "sky"),
        "inputs": [folders.fingerprint(path) for path in job.inputs],
    }
    names = [*outputs.CATALOGUES, outputs.SUMMARY, "run.log"]
    names += [str(path.relative_to(folder)) for space in spaces for path in (space.store, space.work)]
    with (
        folders.claim(folder, "run", identity, names, job.inputs, overwrite),
        logging_to(folder / "run.log") as console,
    ):
        _refuse_going_back(spaces, until)
        cluster = job.config.cluster
        gpu = until in ("stamps", "shapes") and cluster.address == "local" and local.has_gpu()
        with local.connect(cluster, BYTES_A_SAMPLE * max(p.samples for p in job.pointings), gpu) as client:
            log.info(f"Dashboard: {client.dashboard_link}")
            driver = Driver(client, console)
            plans = ((s.folder.name, plan_pointing(Tasks(driver, s), job, n, until)) for n, s in enumerate(spaces))
            outcomes = driver.run(plans, cluster.in_flight)
        return outputs.write_outputs(folder, job, until, outcomes, {"seconds": time.perf_counter() - began})


def _describe(job: Job) -> None:
    with logging_to(None):
        for pointing in job.pointings:
            listed = f"{len(job.near(pointing))} listed sources near" if job.sources else "no list"
            ra, dec = pointing.centre
            log.info(f"{pointing.name}: RA {ra:.5f}°, Dec {dec:.5f}°, {pointing.samples} samples, {listed}")


def _refuse_going_back(spaces: list[Workspace], until: Until) -> None:
    stages = get_args(Until)
    later = [f"catalogue-{stage}" for stage in stages[stages.index(until) + 1 :]] + ["tile-final"] * (until == "dirty")
    if any(space.is_done(unit) for space in spaces for unit in later):
        raise InputError(
            f"{spaces[0].folder.parent} holds a run that went beyond --until {until}. "
            "Choose another --out, or replace it with --overwrite."
        )
