"""`radshear run`."""

import json
import logging
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np
from astropy.table import Table
from distributed.system import MEMORY_LIMIT

from radshear.catalogues import schema, sphere
from radshear.catalogues.errors import InputError
from radshear.catalogues.flags import Flag
from radshear.catalogues.sources import read_sources
from radshear.cluster import local
from radshear.cluster.driver import Driver
from radshear.models import weight_files
from radshear.pipeline import folders
from radshear.pipeline.config import RUN_SECTIONS, Config, Until, resolve
from radshear.pipeline.errors import PointingsFailed
from radshear.pipeline.graph.pointing import Job, Outcome, plan_pointing
from radshear.pipeline.graph.survey import join
from radshear.pipeline.graph.workspace import Workspace, atomic
from radshear.pipeline.logs import logging_to
from radshear.pipeline.provenance import provenance
from radshear.pipeline.reading.pointings import Pointing, find_pointings

log = logging.getLogger(__name__)

BYTES_A_SAMPLE = 200
"""A worker's peak memory for each row and channel of a pointing."""


def run(
    measurement_sets: str | Path | Sequence[str | Path],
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
    began = time.perf_counter()
    if until not in get_args(Until):
        raise InputError(f"until is {until!r}. Choose from {', '.join(get_args(Until))}.")
    settings = resolve(config, RUN_SECTIONS, options)
    given = [measurement_sets] if isinstance(measurement_sets, str | os.PathLike) else measurement_sets
    paths = [Path(path) for path in given]
    pointings = find_pointings(paths, settings.input.data_column)
    job = _job(Path(out).resolve(), Path(sources) if sources else None, settings, until)
    _check(job, pointings, sources)
    if dry_run:
        with logging_to(None):
            for pointing in pointings:
                listed = f"{len(job.listed_near(pointing))} listed sources near" if sources else "no list"
                log.info(
                    "%s: RA %.5f°, Dec %.5f°, %d samples, %s", pointing.name, *pointing.centre, pointing.samples, listed
                )
        return None

    inputs = paths + ([Path(sources)] if sources else [])
    identity = job.provenance | {
        "config": settings.dump("input", "imaging", "sky"),
        "inputs": [folders.fingerprint(path) for path in inputs],
    }
    outputs = ["catalogue.fits", "summary.json", "run.log"]
    outputs += [f"{pointing.name}/{name}" for pointing in pointings for name in ("facets.zarr", "work")]
    with folders.claim(job.out, "run", identity, outputs, inputs, overwrite):
        _refuse_going_back(job, pointings)
        with logging_to(job.out / "run.log") as console:
            gpu = until in ("stamps", "shapes") and settings.cluster.address == "local" and local.has_gpu()
            largest = max(pointing.samples for pointing in pointings)
            with local.connect(settings.cluster, BYTES_A_SAMPLE * largest, gpu) as client:
                log.info("Dashboard: %s", client.dashboard_link)
                driver = Driver(client, console)
                plans = (
                    (pointing.name, plan_pointing(driver, job, pointing, n)) for n, pointing in enumerate(pointings)
                )
                outcomes = driver.run(plans, settings.cluster.in_flight)
            return _finish(job, pointings, outcomes, time.perf_counter() - began)


def _job(out: Path, sources: Path | None, settings: Config, until: Until) -> Job:
    weights = (settings.networks.weights or weight_files.SHIPPED).resolve()
    stamp_size = weight_files.read_architecture(weights).stamp_size
    columns = settings.input.ra_column, settings.input.dec_column, settings.input.id_column
    record = provenance(settings, *RUN_SECTIONS) | {"weights": weight_files.hashes(weights)}
    return Job(out, read_sources(sources, *columns) if sources else None, settings, until, weights, stamp_size, record)


def _check(job: Job, pointings: list[Pointing], sources: str | Path | None) -> None:
    if not pointings:
        raise InputError("No Measurement Set was given. Give at least one.")
    limit = int((MEMORY_LIMIT - local.WORKER_MEMORY / 2) / BYTES_A_SAMPLE)
    for pointing in pointings:
        if job.config.cluster.address == "local" and pointing.samples > limit:
            raise InputError(
                f"{pointing.windows[0].path} has {pointing.samples} rows × channels in {pointing.name}, and this "
                f"machine's memory holds {limit}. Average it, or use a larger machine."
            )
    listed = job.sources
    if listed is not None and (listed.flags == 0).any() and not any(len(job.listed_near(p)) for p in pointings):
        gaps = [np.nanmin(sphere.separation(listed.ra, listed.dec, pointing.centre)) for pointing in pointings]
        nearest = pointings[int(np.argmin(gaps))]
        raise InputError(
            f"No source in {sources} is in the field: the nearest is {min(gaps):.3g}° from the centre of {nearest.name} "
            f"(RA {nearest.centre[0]:.4f}°, Dec {nearest.centre[1]:.4f}°). Check the list and its units, or widen --field."
        )


def _refuse_going_back(job: Job, pointings: list[Pointing]) -> None:
    stages = get_args(Until)
    later = [f"rows-{stage}" for stage in stages[stages.index(job.until) + 1 :]]
    later += ["tile-final"] if job.until == "dirty" else []
    if any(Workspace(job.out / p.name, p.centre).is_done(unit) for p in pointings for unit in later):
        raise InputError(
            f"{job.out} holds a run that went beyond --until {job.until}. "
            "Choose another --out, or replace it with --overwrite."
        )


def _finish(job: Job, pointings: list[Pointing], outcomes: dict[str, Any], seconds: float) -> Table:
    finished = [(p, outcomes[p.name]) for p in pointings if isinstance(outcomes[p.name], Outcome)]
    failures = {}
    for name, error in outcomes.items():
        if not isinstance(error, Outcome):
            log.debug("%s failed", name, exc_info=error)
            failures[name] = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    catalogue = join(finished, job.sources)
    if failures:
        unmeasured = [job.listed_near(p) for p in pointings if p.name in failures and job.sources is not None]
        rows = np.concatenate([np.arange(0), *unmeasured])
        catalogue["flags"][rows[catalogue["pointing"][rows] == ""]] = Flag.NOT_MEASURED
    summaries = {pointing.name: outcome.summary for pointing, outcome in finished}
    if finished:
        noises = {name: [s["noise_jy_per_beam"], s["thermal_noise_jy_per_beam"]] for name, s in summaries.items()}
        with atomic(job.out / "catalogue.fits") as draft:
            schema.write_table(catalogue, draft, job.provenance | {"until": job.until, "noise": noises})
    with atomic(job.out / "summary.json") as draft:
        summary = {
            "format_version": 1,
            "until": job.until,
            "seconds": seconds,
            "pointings": summaries,
            "failed": failures,
        }
        draft.write_text(json.dumps(job.provenance | summary, indent=1))
    if failures:
        causes = "\n".join(f"  {name}: {cause}" for name, cause in failures.items())
        raise PointingsFailed(
            f"{len(failures)} of {len(pointings)} pointings failed (see {job.out / 'run.log'}):\n{causes}"
        )
    usable = int((catalogue["flags"] == 0).sum())
    log.info(
        "Wrote %s: %d sources, %d with usable shapes, in %.0f s",
        job.out / "catalogue.fits",
        len(catalogue),
        usable,
        seconds,
    )
    return catalogue
