"""`radshear run`."""

import json
import logging
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

from astropy.table import Table

from radshear.catalogues.errors import InputError
from radshear.cluster import connection
from radshear.cluster.display import Display
from radshear.cluster.driver import Driver
from radshear.pipeline import folders
from radshear.pipeline.config import RUN_SECTIONS, Config, Until, resolve
from radshear.pipeline.graph import outputs
from radshear.pipeline.graph.job import Job, Paths, prepare
from radshear.pipeline.graph.pointing import plan_pointing
from radshear.pipeline.graph.tasks import Tasks
from radshear.pipeline.graph.workspace import Workspace, atomic
from radshear.pipeline.logs import logging_to
from radshear.pipeline.names import CLUSTER, LOG, OUTPUTS

log = logging.getLogger(__name__)


def run(
    measurement_sets: Paths,
    out: str | Path,
    sources: str | Path | None = None,
    config: Config | str | Path | None = None,
    *,
    manifest: str | Path | None = None,
    until: Until = "shapes",
    dry_run: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> Table | None:
    """Measure the galaxies in Measurement Sets, and return the table written to `out/catalogue.fits`.

    Without `sources`, a list of positions, the galaxies are searched for. `manifest` is a table of more sets
    and their lists. `config` is a TOML file, and `options` are the command line's, such as `weighting="briggs"`.
    The same call goes on after an interruption.
    With `dry_run` the inputs are checked, nothing is written, and the result is None.
    """
    began, folder = time.perf_counter(), Path(out).resolve()
    if until not in get_args(Until):
        raise InputError(f"until is {until!r}. Choose from {', '.join(get_args(Until))}.")
    job = prepare(measurement_sets, sources, manifest, resolve(config, RUN_SECTIONS, options))
    cluster, gpu = job.config.cluster, until in ("stamps", "shapes")
    if dry_run:
        print(_plan_text(job, gpu, folder / CLUSTER))
        return None

    spaces = [Workspace(folder / pointing.name, pointing.centre) for pointing in job.pointings]
    identity = job.provenance | {
        "config": job.config.dump("input", "instrument", "imaging", "sky"),
        "measurement_sets": [str(path.resolve()) for path in job.sets],
        "inputs": [folders.fingerprint(path) for path in job.others],
    }
    names = [*OUTPUTS, *(str(path.relative_to(folder)) for space in spaces for path in (space.store, space.work))]
    with folders.claim(folder, "run", identity, names, job.sets + job.others, overwrite):
        _refuse_going_back(spaces, until)
        _notice_changed_sets(job, spaces)
        with logging_to(folder / LOG) as console:
            with connection.connect(cluster, job.worker_bytes(job.pointings), gpu, folder / CLUSTER) as connected:
                driver = Driver(connected, Display(console, len(spaces), "pointings", "galaxies"))
                plans = (
                    (pointing.name, plan_pointing(Tasks(driver, space), job, pointing, until))
                    for pointing, space in zip(job.pointings, spaces, strict=True)
                )
                outcomes = driver.run(plans, cluster.in_flight or 2 + connected.workers // 8)
            log.info(driver.display.line())
            facts = {"seconds": time.perf_counter() - began, **asdict(driver.ledger)}
            return outputs.write_outputs(folder, job, until, outcomes, facts)


def _plan_text(job: Job, gpu: bool, cluster_folder: Path) -> str:
    lines = [str(error) for error in job.damaged.values()]
    for pointing in job.pointings:
        listed = f"{len(job.near(pointing))} listed sources near" if job.sources else "no list"
        ra, dec = pointing.centre
        lines.append(f"{pointing.name}: RA {ra:.5f}°, Dec {dec:.5f}°, {pointing.samples} samples, {listed}")
    lines.append(f"{len(job.pointings)} pointings; a worker needs {job.worker_bytes(job.pointings) / 1e9:.1f} GB")
    if (cluster := job.config.cluster).address == "slurm":
        from radshear.cluster.jobs import job_script, pool_of

        for kind in connection.slurm_kinds(cluster, gpu):
            script = job_script(cluster, kind, kind.lower(), "tls://SCHEDULER", cluster_folder)
            lines += ["", f"Up to {pool_of(cluster, kind).jobs} {kind} jobs:", script]
    return "\n".join(lines)


def _notice_changed_sets(job: Job, spaces: list[Workspace]) -> None:
    """Refuse to go on with a set that changed after it was read. One that failed may have been mended."""
    for pointing, space in zip(job.pointings, spaces, strict=True):
        paths, record = sorted({window.path for window in pointing.windows}), space.work / "sets.json"
        text = json.dumps([folders.fingerprint(path) for path in paths])
        if not space.is_done("read-0"):
            space.work.mkdir(parents=True, exist_ok=True)
            with atomic(record) as draft:
                draft.write_text(text)
        elif record.read_text() != text:
            raise InputError(
                f"{', '.join(map(str, paths))} changed after the run in {space.folder.parent} read it. Delete "
                f"{space.folder} to do that pointing again, or replace the whole run with --overwrite."
            )


def _refuse_going_back(spaces: list[Workspace], until: Until) -> None:
    stages = get_args(Until)
    later = [f"catalogue-{stage}" for stage in stages[stages.index(until) + 1 :]] + ["tile-final"] * (until == "dirty")
    if any(space.is_done(unit) for space in spaces for unit in later):
        raise InputError(
            f"{spaces[0].folder.parent} holds a run that went beyond --until {until}. "
            "Choose another --out, or replace it with --overwrite."
        )
