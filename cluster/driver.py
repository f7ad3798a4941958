"""Grow one task graph from several plans, on the client.

A plan is a generator. It submits tasks, yields their futures, and is sent their results once all
have finished, so what it submits next can depend on them. Tasks never submit tasks.
"""

import uuid
from collections import Counter
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from dask.base import tokenize
from distributed import Client, Future, as_completed
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

Plan = Generator[list[Future], list[Any], Any]


@dataclass
class _Running:
    name: str
    plan: Plan
    futures: list[Future] = field(default_factory=list)
    left: int = 0


class Driver:
    """Submits tasks to the right workers, shows their progress, and advances the plans."""

    def __init__(self, client: Client, console: Console) -> None:
        self.client = client
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        self._resources = {name for worker in workers for name in worker["resources"]}
        self._run = uuid.uuid4().hex
        columns = TextColumn("{task.description:<10}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
        self._progress = Progress(*columns, console=console, disable=not console.is_terminal)
        self._bars: dict[str, TaskID] = {}
        self._submitted: Counter[str] = Counter()

    def submit(self, stage: str, group: str, function: Callable[..., Any], *args: Any, gpu: bool = False) -> Future:
        """Run `function(*args)`. The dashboard names the task by `stage` and groups it by `group`."""
        kind = "GPU" if gpu and "GPU" in self._resources else "CPU"
        self._submitted[stage] += 1
        future = self.client.submit(
            function,
            *args,
            key=(f"{stage}-{tokenize(self._run, group)}", group, self._submitted[stage]),
            resources={kind: 1} if kind in self._resources else None,
        )
        if stage not in self._bars:
            self._bars[stage] = self._progress.add_task(stage)
        bar = self._bars[stage]
        self._progress.update(bar, total=self._submitted[stage])
        future.add_done_callback(lambda _: self._progress.advance(bar))
        return future

    def run(self, plans: Iterable[tuple[str, Plan]], in_flight: int) -> dict[str, Any]:
        """What each named plan returns, or the exception that ended it. One plan's failure spares the others."""
        waiting, outcomes = iter(plans), {}
        finished = as_completed(loop=self.client.loop)
        owners: dict[Any, _Running] = {}

        def advance(running: _Running, started: bool) -> None:
            queue = [(running, started)]
            for running, started in queue:
                try:
                    futures = running.plan.send(self.client.gather(running.futures)) if started else next(running.plan)
                    while not futures:
                        futures = running.plan.send([])
                except Exception as ending:
                    outcomes[running.name] = ending.value if isinstance(ending, StopIteration) else ending
                    running.plan.close()
                    queue += [(_Running(*entry), False) for entry in islice(waiting, 1)]
                else:
                    running.futures, running.left = futures, len(futures)
                    owners.update({future.key: running for future in futures})
                    finished.update(futures)

        with self._progress:
            for entry in islice(waiting, in_flight):
                advance(_Running(*entry), False)
            for future in finished:
                running = owners.pop(future.key)
                running.left -= 1
                if not running.left:
                    advance(running, True)
        return outcomes
