"""The files that a run leaves beside its pointings' folders."""

import json
import logging
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from radshear.catalogues import exports, schema
from radshear.catalogues.errors import InputError
from radshear.catalogues.flags import Flag
from radshear.pipeline.config import Until
from radshear.pipeline.errors import PointingsFailed
from radshear.pipeline.graph.job import Job
from radshear.pipeline.graph.pointing import Outcome
from radshear.pipeline.graph.survey import join
from radshear.pipeline.graph.workspace import atomic
from radshear.pipeline.names import CATALOGUE, LOG, PARQUET, REGIONS, REPORT, SUMMARY
from radshear.pipeline.reporting import page

log = logging.getLogger(__name__)

CATALOGUES = {CATALOGUE: schema.write_table, PARQUET: exports.write_parquet, REGIONS: exports.write_regions}
SUMMARY_VERSION = 1
IN_HEADER = ("smearing", "frequency_hz", "noise_jy_per_beam", "thermal_noise_jy_per_beam")


def write_outputs(out: Path, job: Job, until: Until, outcomes: dict[str, Any], facts: dict[str, Any]) -> Table:
    """Write the catalogue of the pointings that finished, the summary and the report. Raises if any failed."""
    finished = [(p, outcomes[p.name]) for p in job.pointings if isinstance(outcomes[p.name], Outcome)]
    catalogue, failures = join(finished, job.sources), {path: str(error) for path, error in job.damaged.items()}
    for pointing in job.pointings:
        if not isinstance(error := outcomes[pointing.name], Outcome):
            log.debug("%s failed", pointing.name, exc_info=error)
            failures[pointing.name] = (
                str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            )
            rows = job.near(pointing)
            catalogue["flags"][rows[catalogue["pointing"][rows] == ""]] = Flag.NOT_MEASURED
    if repeats := len(catalogue) - len(np.unique(catalogue["id"])):
        log.warning(f"{repeats} ids repeat in the list. Every row is kept, so match rows by their order")

    summaries = {pointing.name: outcome.summary for pointing, outcome in finished}
    record = job.provenance | {"until": until}
    brief = {name: {key: summary[key] for key in IN_HEADER} for name, summary in summaries.items()}
    for name, write in CATALOGUES.items() if finished else ():
        with atomic(out / name) as draft:
            write(catalogue, draft, record | {"pointings": brief})
    summary = record | {"format_version": SUMMARY_VERSION, "pointings": summaries, "failed": failures} | facts
    with atomic(out / SUMMARY) as draft:
        draft.write_text(json.dumps(summary, indent=1))
    if finished:
        usable = int((catalogue["flags"] == 0).sum())
        log.info(f"Wrote {out / CATALOGUE}: {len(catalogue)} sources, {usable} with usable shapes")
        failed = ", ".join(
            test.name for test in page.write(out / REPORT, out, catalogue, summary) if test.verdict == "fail"
        )
        log.log(
            logging.WARNING if failed else logging.INFO, f"Wrote {out / REPORT}. Failed null tests: {failed or 'none'}"
        )
    if failures:
        causes = "".join(f"\n  {name}: {cause}" for name, cause in failures.items())
        total = len(job.pointings) + len(job.damaged)
        raise PointingsFailed(f"{len(failures)} of {total} pointings failed (see {out / LOG}):{causes}")
    return catalogue
