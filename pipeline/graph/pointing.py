"""The plan of one pointing, from its Measurement Sets to its rows of the catalogue."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from distributed import Future

from radshear.catalogues.sources import SourceList
from radshear.catalogues.sphere import ARCSEC
from radshear.cluster.driver import Driver, Plan
from radshear.pipeline.config import Config, Until
from radshear.pipeline.graph import facet_tasks, network_tasks, read_tasks
from radshear.pipeline.graph.cycles import Cycles
from radshear.pipeline.graph.facet_tasks import Pass
from radshear.pipeline.graph.workspace import Workspace
from radshear.pipeline.imaging.field import Box
from radshear.pipeline.reading.pointings import Pointing

log = logging.getLogger(__name__)

IDS_A_POINTING = 10_000_000
"""Without a list, the sources of pointing n are numbered from n times this."""


@dataclass(frozen=True)
class Job:
    """What all the pointings of a run share."""

    out: Path
    sources: SourceList | None
    config: Config
    until: Until
    weights: Path
    stamp_size: int
    provenance: dict[str, Any]

    def listed_near(self, pointing: Pointing) -> np.ndarray:
        """The rows of the list that may be in a pointing's field."""
        assert self.sources is not None
        field = self.config.imaging.field
        return self.sources.near(pointing.centre, np.radians(field) if field else 1.1 * pointing.primary_beam)


@dataclass(frozen=True)
class Outcome:
    """A finished pointing."""

    rows: np.ndarray
    box: Box
    summary: dict[str, Any]


def plan_pointing(driver: Driver, job: Job, pointing: Pointing, number: int) -> Plan:
    """Read, subtract the sky, cut facets and measure them. Returns an `Outcome`."""
    space, config = Workspace(job.out / pointing.name, pointing.centre), job.config

    def submit(stage: str, unit: str, task: Callable[..., Any], *args: Any, gpu: bool = False) -> Future:
        return driver.submit(stage, pointing.name, space.once, unit, task, *args, gpu=gpu)

    listed, ids = None, number * IDS_A_POINTING
    if job.sources is not None:
        near = job.listed_near(pointing)
        listed = np.array([near, job.sources.ra[near], job.sources.dec[near]])
        ids = dict(zip(near.tolist(), job.sources.ids[near].tolist(), strict=True))  # type: ignore[assignment]
    (layout,) = yield [submit("read", "read", read_tasks.read, pointing, listed, config.imaging)]
    (noise,) = yield [submit("weigh", "weigh", read_tasks.weigh, layout, 0)]
    _describe(pointing.name, layout, noise, listed is not None)

    cycles = Cycles(submit, space, layout, config.sky, [noise])
    if layout.regions and (job.until != "dirty" or listed is None):
        yield from cycles.run()
    chosen = Pass(
        "dirty" if job.until == "dirty" else "final",
        cycles.best,
        cycles.best if config.sky.subtract and job.until != "dirty" else 0,
        cycles.diverged,
    )
    noises = cycles.noises[: cycles.best + 1]
    summary = {
        "samples": layout.samples,
        "dropped": layout.dropped,
        "pixel_arcsec": layout.pixel / ARCSEC,
        "visibility_noise_jy": noises[-1].visibility,
        "noise_jy_per_beam": noises[chosen.residual].reached,
        "thermal_noise_jy_per_beam": noises[chosen.residual].thermal,
        "noise_by_step": [noise.reached for noise in cycles.noises],
        "diverged": cycles.diverged is not None,
    }

    attributes = job.provenance | summary
    (batches,) = yield [
        submit(
            "tile",
            f"tile-{chosen.name}",
            facet_tasks.plan_facets,
            layout,
            chosen,
            config,
            ids,
            job.stamp_size,
            attributes,
        )
    ]
    log.info(
        "%s: cutting %d facets from %d tiles",
        pointing.name,
        sum(sum(batch.counts) for batch in batches),
        sum(len(batch.tiles) for batch in batches),
    )
    parts = []
    for batch in batches:
        unit = f"{chosen.name}-{batch.first_row}"
        part = submit(
            "facets", f"facets-{unit}", facet_tasks.make_facets, layout, chosen, batch, config.imaging.accuracy
        )
        if job.until in ("stamps", "shapes"):
            networks = job.weights, str(job.provenance["weights"]), config.networks.batch_size
            part = submit("networks", f"networks-{unit}", network_tasks.measure, batch, *networks, part, gpu=True)
        parts.append(part)
    name = f"rows-{job.until}"
    yield [submit("catalogue", name, network_tasks.gather, chosen, batches, job.until == "shapes", name, *parts)]
    if job.until != "dirty":
        space.discard("vis-*")
    return Outcome(np.array(space.load(name)), layout.box, summary)


def _describe(name: str, layout: read_tasks.Layout, noise: read_tasks.Noise, has_list: bool) -> None:
    left, right, bottom, top = np.degrees(layout.box)
    log.info(
        "%s: %d visibilities with %.4g mJy of noise each (dropped: %s); pixel %.4g″; field %.3g° × %.3g°%s",
        name,
        layout.samples,
        1e3 * noise.visibility,
        ", ".join(f"{count} {reason}" for reason, count in layout.dropped.items() if count) or "none",
        layout.pixel / ARCSEC,
        right - left,
        top - bottom,
        f" with {layout.listed} listed sources" if has_list else "",
    )
