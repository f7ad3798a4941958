"""The plan of the major cycles: peel the bright sources, then fit and subtract until the noise stops falling."""

import logging
from collections.abc import Callable, Generator
from dataclasses import dataclass, field, replace
from typing import Any

from distributed import Future

from radshear.pipeline.config import Sky
from radshear.pipeline.graph import sky_tasks
from radshear.pipeline.graph.read_tasks import Layout, Noise
from radshear.pipeline.graph.workspace import Workspace
from radshear.pipeline.imaging.field import Region
from radshear.pipeline.sky.refine import Rules

log = logging.getLogger(__name__)

Submit = Callable[..., Future]
"""`submit(stage, unit, task, *args)` runs `task(workspace, *args)` once for that unit."""
Steps = Generator[list[Future], list[Any], None]

PEELS, BRIGHT_REGIONS = 8, 64
"""The most rounds of peeling, and the most regions that it follows."""
PREDICTORS = 8
"""Tasks that share a prediction. It is fixed, so that results do not depend on the number of workers."""
CONVERGED, DIVERGED = 0.995, 1.02
"""Ratios of a cycle's noise to the lowest before it."""


@dataclass
class Cycles:
    """Drives the cycles of one pointing, and holds their outcome."""

    submit: Submit
    space: Workspace
    layout: Layout
    settings: Sky
    noises: list[Noise]
    """After each step. Step 0 is the data."""
    best: int = 0
    """The step whose model is used."""
    diverged: int | None = None
    bright: list[Region] = field(default_factory=list)

    def run(self) -> Steps:
        """Yields futures, and is sent their results."""
        rules = Rules(self.settings.threshold, self.settings.position_error)
        if self.settings.cycles > 1:
            yield from self._peel(replace(rules, threshold=max(rules.threshold, 8), bright_only=True))
        outside = [region for region in self.bright if not any(_within(region, other) for other in self.layout.regions)]
        for cycle in range(1, self.settings.cycles + 1):
            yield from self._step(f"cycle {cycle}", self.layout.regions + outside, rules, pixels=cycle > 1)
            step = len(self.noises) - 1
            ratio = self.noises[step].reached / self.noises[self.best].reached
            if cycle > 1 and not ratio < DIVERGED:
                log.warning("%s: cycle %d diverged, so the one before is used", self.space.folder.name, cycle)
                self.diverged = step
                return
            self.best = step
            if cycle > 1 and ratio > CONVERGED:
                return

    def _peel(self, rules: Rules) -> Steps:
        for number in range(1, PEELS + 1):
            step = len(self.noises) - 1
            known = [region.box for region in self.bright]
            (found,) = yield [
                self.submit(
                    "find", f"find-{step}", sky_tasks.find_bright_regions, self.layout, step, self.noises[step], known
                )
            ]
            found = found[: BRIGHT_REGIONS - len(self.bright)]
            falling = step > 0 and self.noises[step].reached < 0.7 * self.noises[step - 1].reached
            if not (found or falling):
                return
            self.bright += found
            yield from self._step(f"peel {number}", self.bright, rules, pixels=False)
            self.best = step + 1

    def _step(self, label: str, regions: list[Region], rules: Rules, pixels: bool) -> Steps:
        step, boxes = len(self.noises), [region.box for region in regions]
        fits = [
            self.submit(
                "fit",
                f"fit-{step}-{number}",
                sky_tasks.fit_region,
                self.layout,
                step,
                boxes,
                number,
                region.tile,
                rules,
                pixels,
            )
            for number, region in enumerate(regions)
        ]
        (model,) = yield [self.submit("merge", f"merge-{step}", sky_tasks.merge, self.layout, step, boxes, *fits)]
        stride = min(model.parts, PREDICTORS)
        parts = [
            self.submit("predict", f"predict-{step}-{first}", sky_tasks.predict, step, first, stride)
            for first in range(stride)
        ]
        (noise,) = yield [self.submit("subtract", f"subtract-{step}", sky_tasks.subtract, self.layout, step, *parts)]
        self.space.discard(f"vis-model-{step}-*")
        self.noises.append(noise)
        log.info(
            "%s: %s subtracts %d sources (%d unlisted) and %d pixels; noise %.4g µJy/beam, %.2f times thermal",
            self.space.folder.name,
            label,
            model.sources,
            model.unlisted,
            model.pixels,
            1e6 * noise.reached,
            noise.reached / max(noise.thermal, 1e-30),
        )


def _within(inner: Region, outer: Region) -> bool:
    left, right, bottom, top = inner.box
    return outer.box[0] <= left and right <= outer.box[1] and outer.box[2] <= bottom and top <= outer.box[3]
