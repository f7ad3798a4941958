"""Progress: a bar for each stage on a terminal, and a line with the rate and the time left."""

import logging
import time
from collections import Counter
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn

log = logging.getLogger(__name__)

LOG_SECONDS = 60.0


class Display:
    """Follows `plans` plans, each of which says what share of it is done, and which together yield `items`."""

    def __init__(self, console: Console, plans: int, plan_noun: str, item_noun: str) -> None:
        columns = TextColumn("{task.description:<10}"), BarColumn(), TextColumn("{task.fields[note]}")
        self.bars = Progress(*columns, console=console, disable=not console.is_terminal)
        self._plans, self._nouns = plans, (plan_noun, item_noun)
        self._overall = self.bars.add_task("all", total=plans, note="")
        self._stages: dict[str, TaskID] = {}
        self._counts: Counter[tuple[str, bool]] = Counter()
        self._shares: dict[str, float] = {}
        self._ended: set[str] = set()
        self._items = 0
        self._began = self._logged = time.monotonic()

    def note_task(self, stage: str, finished: bool) -> None:
        """Count a task as submitted, or as finished."""
        self._counts[stage, finished] += 1
        if stage not in self._stages:
            self._stages[stage] = self.bars.add_task(stage, note="")
        done, total = self._counts[stage, True], self._counts[stage, False]
        self.bars.update(self._stages[stage], completed=done, total=total, note=f"{done}/{total} tasks")

    def reach(self, plan: str, share: float) -> None:
        self._shares[plan] = share

    def credit(self, plan: str, items: int, share: float) -> None:
        self._items += items
        self.reach(plan, min(self._shares.get(plan, 0) + share, 1))

    def end(self, plan: str) -> None:
        self._ended.add(plan)
        self.reach(plan, 1)

    def line(self) -> str:
        """Such as '3 of 50 pointings, 41.2 galaxies/s, 1:02:03 left'."""
        elapsed, done = time.monotonic() - self._began, sum(list(self._shares.values()))
        left = (
            f"{timedelta(seconds=round(elapsed * (self._plans - done) / done))} left" if done else "time left unknown"
        )
        plans, items = self._nouns
        return f"{len(self._ended)} of {self._plans} {plans}, {self._items / elapsed:.1f} {items}/s, {left}"

    def refresh(self) -> None:
        """Update the line, and log it now and then."""
        self.bars.update(self._overall, completed=sum(list(self._shares.values())), note=self.line())
        if time.monotonic() - self._logged > LOG_SECONDS:
            self._logged = time.monotonic()
            log.info(self.line())
