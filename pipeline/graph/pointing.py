"""The plan of one pointing, from its Measurement Sets to its rows of the catalogue."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from radshear.catalogues.sphere import ARCSEC
from radshear.cluster.driver import Plan
from radshear.pipeline.config import Until
from radshear.pipeline.graph import catalogue_tasks, facet_tasks, network_tasks, read_tasks
from radshear.pipeline.graph.cycles import Cycles
from radshear.pipeline.graph.facet_tasks import Pass
from radshear.pipeline.graph.job import Job
from radshear.pipeline.graph.tasks import Tasks
from radshear.pipeline.imaging.field import Box

log = logging.getLogger(__name__)

IDS_A_POINTING = 10_000_000
"""Without a list, the sources of pointing n are numbered from n times this."""


@dataclass(frozen=True)
class Outcome:
    """A finished pointing."""

    rows: np.ndarray
    box: Box
    summary: dict[str, Any]


def plan_pointing(tasks: Tasks, job: Job, number: int, until: Until) -> Plan:
    """Read, subtract the sky, cut facets and measure them. Returns an `Outcome`."""
    pointing, config = job.pointings[number], job.config
    (layout,) = yield [tasks.submit("read", 0, read_tasks.read, pointing, job.listed(pointing), config)]
    (noise,) = yield [tasks.submit("weigh", 0, read_tasks.weigh, layout, 0)]
    log.info(f"{tasks.name}: {layout.describe()}; {1e3 * noise.visibility:.4g} mJy of noise a visibility")

    cycles = Cycles(tasks, layout, config, [noise])
    yield from cycles.run(fit=until != "dirty" or job.sources is None)
    tasks = cycles.tasks
    subtracted = cycles.best if config.sky.subtract and until != "dirty" else 0
    chosen = Pass(
        "dirty" if until == "dirty" else "final",
        cycles.best,
        subtracted,
        cycles.diverged,
        cycles.noises[cycles.best].visibility,
    )
    summary = {
        "samples": layout.samples,
        "dropped": layout.dropped,
        "frequency_hz": layout.frequency,
        "pixel_arcsec": layout.pixel / ARCSEC,
        "smearing": cycles.smearing,
        "smearing_lead": cycles.lead,
        "spectral_law": cycles.laws[cycles.best] if layout.spread else None,
        "visibility_noise_jy": cycles.noises[cycles.best].visibility,
        "noise_jy_per_beam": cycles.noises[subtracted].reached,
        "thermal_noise_jy_per_beam": cycles.noises[subtracted].thermal,
        "noise_by_step": [noise.reached for noise in cycles.noises],
        "diverged": cycles.diverged is not None,
    }

    ids: dict[int, Any] | int = number * IDS_A_POINTING
    if job.sources is not None:
        rows = job.near(pointing)
        ids = dict(zip(rows.tolist(), job.sources.ids[rows].tolist(), strict=True))
    store = ids, job.stamp_size, job.provenance | summary
    (batches,) = yield [tasks.submit("tile", chosen.name, facet_tasks.plan_facets, layout, chosen, config, *store)]
    counts = [count for batch in batches for count in batch.counts]
    log.info(f"{tasks.name}: cutting {sum(counts)} facets from {len(counts)} tiles")
    parts = []
    for batch in batches:
        unit = f"{chosen.name}-{batch.first_row}"
        part = tasks.submit("facets", unit, facet_tasks.make_facets, layout, chosen, batch)
        if until in ("stamps", "shapes"):
            networks = job.weights, str(job.provenance["weights"]), config.networks.batch_size
            part = tasks.submit("networks", unit, network_tasks.measure, batch, *networks, part, gpu=True)
        parts.append(part)
    yield [tasks.submit("catalogue", until, catalogue_tasks.gather, layout, chosen, batches, until, *parts)]
    if until != "dirty":
        tasks.space.discard("vis-*")
    return Outcome(np.array(tasks.space.load(f"rows-{until}")), layout.box, summary)
