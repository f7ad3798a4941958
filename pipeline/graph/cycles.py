"""The plan of the major cycles: peel the bright sources, then fit and subtract until the noise stops falling."""

import logging
from collections.abc import Generator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from distributed import Future

from radshear.pipeline.config import Config
from radshear.pipeline.graph import fit_tasks, model_tasks, noise_tasks
from radshear.pipeline.graph.layout import Layout
from radshear.pipeline.graph.noise_tasks import Noise
from radshear.pipeline.graph.tasks import Tasks
from radshear.pipeline.imaging.field import Region
from radshear.pipeline.sky import smearing
from radshear.pipeline.sky.refine import Rules
from radshear.pipeline.sky.smearing import Smearing
from radshear.pipeline.sky.spectra import Law

log = logging.getLogger(__name__)

Steps = Generator[list[Future], Any, None]

PEELS, BRIGHT_REGIONS = 8, 64
"""The most rounds of peeling, and the most regions that it follows."""
PREDICTORS = 8
"""Tasks that share a prediction. It is fixed, so that results do not depend on the number of workers."""
CYCLES_SHARE = 0.5
"""Of a pointing's work, for the progress bar."""
CONVERGED, DIVERGED = 0.99, 1.02
"""Ratios of a cycle's noise to the last one's."""
CROWDED, DAMPING = 0.05, 3.0
"""Distant sources are all refitted at once, each to the others' old sidelobes, so together they overshoot. A galaxy
is then 1 % too bright after one cycle and too faint after the next. So where the fits absorb a share h over the first,
every other cycle from the fourth goes only 1/(1 + h times the second) of the way, and the last is one of those."""


@dataclass
class Cycles:
    """Drives the cycles of one pointing, and holds their outcome."""

    tasks: Tasks
    layout: Layout
    config: Config
    noises: list[Noise] = field(default_factory=list)
    """After each step. Step 0 is the data."""
    laws: list[Law | None] = field(default_factory=lambda: [None])
    best: int = 0
    """The step whose model is used."""
    diverged: int | None = None
    bright: list[Region] = field(default_factory=list)
    smearing: Smearing = "on"
    lead: float | None = None
    """In χ², of that choice over the next, if the data were asked."""
    evidence: np.ndarray = field(default_factory=lambda: np.zeros(len(smearing.HYPOTHESES)))

    def begin(self) -> Steps:
        """Measure the noise of the data."""
        submit, blocks = self.tasks.submit, range(self.layout.blocks)
        yield from self._weigh([submit("tally", block, noise_tasks.tally, self.layout, 0, block) for block in blocks])

    def run(self, fit: bool) -> Steps:
        """Settle the smearing and, if `fit`, the sky. Yields futures, and is sent their results."""
        sky = self.config.sky
        yield from self._settle_smearing()
        if not (fit and self.layout.regions):
            return
        rules = Rules(sky.threshold, sky.position_error)
        if sky.cycles > 1:
            yield from self._peel(rules)
            # Bright sources hide the rest of the sky, and may themselves say little about smearing.
            if self.best and self.lead is not None and self.lead < smearing.DECISIVE:
                assumed = self.smearing
                yield from self._settle_smearing()
                if self.smearing != assumed:
                    self.best, self.bright = 0, []
                    yield from self._peel(rules)
        outside = [region for region in self.bright if not any(_within(region, other) for other in self.layout.regions)]
        for cycle in range(1, sky.cycles + 1):
            absorbed = self.noises[self.best].absorbed
            crowded, damped = absorbed > CROWDED, cycle > 2 and (cycle % 2 == 0 or cycle == sky.cycles)
            rules = replace(rules, pixels=cycle > 1, stride=1 / (1 + DAMPING * absorbed * crowded * damped))
            yield from self._step(f"cycle {cycle}", self.layout.regions + outside, rules)
            self.tasks.progress(CYCLES_SHARE * (1 - 0.7**cycle))
            step = len(self.noises) - 1
            ratio = self.noises[step].reached / self.noises[self.best].reached
            if cycle > 1 and not ratio < DIVERGED:
                log.warning(f"{self.tasks.name}: cycle {cycle} diverged, so the one before is used")
                self.diverged = step
                return
            self.best = step
            if cycle > 1 and ratio > CONVERGED and (damped or not crowded):
                return

    def _weigh(self, tallies: list[Future]) -> Steps:
        step, sums = len(self.noises), np.sum((yield tallies), axis=0).tolist()
        blocks = yield [
            self.tasks.submit("weigh", f"{step}-{block}", noise_tasks.weigh, self.layout, step, self.best, block, sums)
            for block in range(self.layout.blocks)
        ]
        self.noises.append(Noise.of(blocks))

    def _find_bright(self) -> Future:
        arguments = self.layout, self.best, self.noises[self.best], [region.box for region in self.bright]
        return self.tasks.submit("find", self.best, fit_tasks.find_bright_regions, *arguments)

    def _settle_smearing(self) -> Steps:
        """Ask the bright sources, and then the regions from the outside in, until one hypothesis is well ahead."""
        layout, given = self.layout, self.config.instrument.smearing
        if given != "auto":
            self.smearing = given
        elif layout.regions and layout.smear_rate * np.abs(layout.box).max() > 0.02 * layout.fit_pixel:
            regions = sorted(layout.regions, key=lambda region: -np.abs(region.box).sum())
            if not self.best:
                regions = (yield [self._find_bright()])[0][:4] + regions
            for first in range(0, len(regions), 2):
                costs = yield [
                    self.tasks.submit(
                        "smearing", f"{self.best}-{number}", fit_tasks.weigh_smearing, layout, self.best, region.tile
                    )
                    for number, region in enumerate(regions[first : first + 2], first)
                ]
                self.evidence += np.sum(costs, axis=0)
                self.smearing, self.lead = smearing.choose(self.evidence)
                if self.lead > smearing.DECISIVE:
                    break
            log.info(
                f"{self.tasks.name}: smearing is {self.smearing}, by {self.lead:.3g} in χ²; --smearing overrides this"
            )
        self.tasks = replace(self.tasks, space=replace(self.tasks.space, smears=smearing.HYPOTHESES[self.smearing]))

    def _peel(self, rules: Rules) -> Steps:
        rules, falling = replace(rules, threshold=max(rules.threshold, 8), bright_only=True), False
        for number in range(1, PEELS + 1):
            found = (yield [self._find_bright()])[0][: BRIGHT_REGIONS - len(self.bright)]
            if not (found or falling):
                return
            self.bright += found
            yield from self._step(f"peel {number}", self.bright, rules)
            ratio = self.noises[-1].reached / self.noises[self.best].reached
            if not ratio < DIVERGED:
                return
            self.best, falling = len(self.noises) - 1, ratio < 0.7

    def _step(self, label: str, regions: list[Region], rules: Rules) -> Steps:
        step, submit, layout = len(self.noises), self.tasks.submit, self.layout
        plan = fit_tasks.Step(step, self.best, [region.box for region in regions], rules)
        fits = [
            submit("fit", f"{step}-{number}", fit_tasks.fit_region, layout, plan, number, region.tile)
            for number, region in enumerate(regions)
        ]
        (model,) = yield [submit("merge", step, model_tasks.merge, layout, plan, *fits)]
        stride, blocks = min(model.parts, -(-PREDICTORS // layout.blocks)), []
        for block in range(layout.blocks):
            unit = f"{step}-{block}"
            parts = [
                submit("predict", f"{unit}-{n}", model_tasks.predict, step, block, n, stride) for n in range(stride)
            ]
            blocks.append(submit("subtract", unit, model_tasks.subtract, layout, step, block, *parts))
        yield from self._weigh(blocks)
        spent = [f"vis-model-{step}-*", f"region-{step}-*", f"errors-{step}-*"]
        spent += [f"vis-{name}-{old}-*" for name in ("data", "variance", "kept") for old in range(1, plan.start)]
        self.tasks.space.discard(*spent)
        noise = self.noises[step]
        self.laws.append(model.law)
        log.info(
            f"{self.tasks.name}: {label} subtracts {model.sources} sources ({model.unlisted} unlisted) and "
            f"{model.pixels} pixels; noise {1e6 * noise.reached:.4g} µJy/beam, "
            f"{noise.reached / max(noise.thermal, 1e-30):.3g} times thermal"
        )


def _within(inner: Region, outer: Region) -> bool:
    left, right, bottom, top = inner.box
    return outer.box[0] <= left and right <= outer.box[1] and outer.box[2] <= bottom and top <= outer.box[3]
