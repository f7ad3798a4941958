"""The time and memory that tasks take."""

import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import psutil
from distributed import get_worker


class Usage(NamedTuple):
    """Of one task."""

    seconds: float
    peak_bytes: int
    """Of its worker's process."""
    worker: str
    cards: str | None
    """The worker's CUDA_VISIBLE_DEVICES."""


def measured(function: Callable[..., Any], *args: Any) -> tuple[Any, Usage]:
    """Run a task on a worker."""
    process, ended, began = psutil.Process(), threading.Event(), time.perf_counter()
    peak = process.memory_info().rss

    def watch() -> None:
        nonlocal peak
        while not ended.wait(0.1):
            peak = max(peak, process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    try:
        result = function(*args)
    finally:
        ended.set()
    return result, Usage(
        time.perf_counter() - began, peak, str(get_worker().name), os.environ.get("CUDA_VISIBLE_DEVICES")
    )


@dataclass
class Ledger:
    """Totals by stage and by worker, as plain values."""

    stages: dict[str, dict[str, float]] = field(default_factory=dict)
    workers: dict[str, dict[str, Any]] = field(default_factory=dict)

    def add(self, stage: str, usage: Usage) -> None:
        totals = self.stages.setdefault(stage, {"tasks": 0, "seconds": 0.0, "peak_bytes": 0})
        totals["tasks"] += 1
        totals["seconds"] += usage.seconds
        totals["peak_bytes"] = max(totals["peak_bytes"], usage.peak_bytes)
        tasks = self.workers.setdefault(usage.worker, {"cuda_visible_devices": usage.cards, "tasks": {}})["tasks"]
        tasks[stage] = tasks.get(stage, 0) + 1
