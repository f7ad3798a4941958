"""The plan of one pointing, from its Measurement Sets to its rows of the catalogue."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from radshear.catalogues.sphere import ARCSEC
from radshear.cluster.driver import Plan
from radshear.pipeline.config import Until
from radshear.pipeline.graph import catalogue_tasks, facet_tasks, fit_tasks, network_tasks, read_tasks, response_tasks
from radshear.pipeline.graph.cycles import CYCLES_SHARE, Cycles
from radshear.pipeline.graph.facet_tasks import Pass
from radshear.pipeline.graph.job import Job
from radshear.pipeline.graph.tasks import Tasks
from radshear.pipeline.imaging.field import Box
from radshear.pipeline.reading.pointings import Pointing
from radshear.pipeline.sky import calibration
from radshear.pipeline.sky.verdicts import DETECTED

log = logging.getLogger(__name__)

IDS_A_POINTING = 10_000_000
"""Without a list, a pointing's sources are numbered from its own number times this."""


@dataclass(frozen=True)
class Outcome:
    """A finished pointing."""

    rows: np.ndarray
    box: Box
    summary: dict[str, Any]


def plan_pointing(tasks: Tasks, job: Job, pointing: Pointing, until: Until) -> Plan:
    """Read, subtract the sky, cut facets and measure them. Returns an `Outcome`."""
    config, listed = job.config, job.listed(pointing)
    if job.sources is not None and listed is not None and not tasks.space.is_done("read-0"):
        tasks.space.save("listed", listed)
        tasks.space.save("ids", job.sources.ids[listed[0].astype(int)])
    (layout,) = yield [tasks.submit("read", 0, read_tasks.read, pointing, listed is not None, config)]
    cycles = Cycles(tasks, layout, config)
    yield from cycles.begin()
    log.info(f"{tasks.name}: {layout.describe()}; {1e3 * cycles.noises[0].visibility:.4g} mJy of noise a visibility")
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
        "centre": list(layout.centre),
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
        "phase_variance": calibration.phase_variance(cycles.noises[cycles.best].phase_sums),
        "diverged": cycles.diverged is not None,
    }

    if cycles.best:
        yield [
            tasks.submit("blend", f"{cycles.best}-{number}", fit_tasks.blend_region, cycles.best, number, region)
            for number, region in enumerate(layout.regions)
        ]
    store = None if job.sources else pointing.number * IDS_A_POINTING, job.stamp_size, job.provenance | summary
    (batches,) = yield [tasks.submit("tile", chosen.name, facet_tasks.plan_facets, layout, chosen, config, *store)]
    counts = [count for batch in batches for count in batch.counts]
    log.info(f"{tasks.name}: cutting {sum(counts)} facets from {len(counts)} tiles")
    lowest_snr = DETECTED if job.sources else max(DETECTED, config.sky.catalogue_threshold)
    networks = network_tasks.Networks(job.weights, str(job.provenance["weights"]), config.networks.batch_size)
    parts = []
    for batch in batches:
        unit = f"{chosen.name}-{batch.first_row}"
        part = tasks.submit("facets", unit, facet_tasks.make_facets, layout, chosen, batch)
        if until in ("stamps", "shapes"):
            part = tasks.submit("networks", unit, network_tasks.measure, batch, networks, part, gpu=True)
        if until == "shapes" and config.sky.response:
            arguments = layout, chosen, batch, networks, lowest_snr, part
            part = tasks.submit("response", unit, response_tasks.respond, *arguments, gpu=True)
        tasks.count(part, sum(batch.counts), (1 - (0 if until == "dirty" else CYCLES_SHARE)) / len(batches))
        parts.append(part)
    yield [
        tasks.submit(
            "catalogue", until, catalogue_tasks.gather, layout, chosen, batches, until, config.sky.response, *parts
        )
    ]
    if until != "dirty":
        tasks.space.discard("vis-*", ".*")
    return Outcome(np.array(tasks.space.load(f"rows-{until}")), layout.box, summary)
