"""Grow one task graph from several plans, on the client.

A plan is a generator. It submits tasks, yields the futures that it wants, and is sent their results
once all its tasks have finished, so what it submits next can depend on them. Tasks never submit tasks.
"""

import queue
import uuid
from collections import Counter
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any

from dask.base import tokenize
from distributed import Future

from radshear.cluster.connection import Connection
from radshear.cluster.display import Display
from radshear.cluster.usage import Ledger, measured

Plan = Generator[list[Future], Any, Any]


@dataclass
class _Running:
    plan: Plan
    rank: int
    futures: list[Future] | None = None
    """What it waits for; None before it starts."""
    outstanding: dict[Future, tuple[str, str]] = field(default_factory=dict)
    """The stage and the kind of worker of each task that has not been seen to end."""
    results: dict[Future, Any] = field(default_factory=dict)
    error: BaseException | None = None


class Driver:
    """Submits tasks to the right workers, keeps their accounts, and advances the plans."""

    def __init__(self, connection: Connection, display: Display) -> None:
        self.connection, self.display, self.ledger = connection, display, Ledger()
        self._run, self._serial = uuid.uuid4().hex, count()
        self._running: dict[str, _Running] = {}
        self._ended: queue.SimpleQueue[tuple[str, Future]] = queue.SimpleQueue()

    def submit(self, stage: str, name: str, function: Callable[..., Any], *args: Any, gpu: bool = False) -> Future:
        """Run `function(*args)` for the plan `name`. The dashboard labels it by `stage` and groups it by plan.

        A future among `args` only makes the task wait for it; what arrives in its place is not its result.
        """
        kinds, running = self.connection.kinds, self._running[name]
        kind = "GPU" if gpu and "GPU" in kinds else "CPU"
        future = self.connection.client.submit(
            measured,
            function,
            *args,
            key=(f"{stage}-{tokenize(self._run, name)}", name, next(self._serial)),
            resources={kind: 1} if kind in kinds else None,
            priority=-running.rank,
        )
        running.outstanding[future] = stage, kind
        self.display.note_task(stage, finished=False)
        future.add_done_callback(lambda done: self._ended.put((name, done)))
        return future

    def run(self, plans: Iterable[tuple[str, Plan]], in_flight: int) -> dict[str, Any]:
        """What each named plan returns, or the exception that ended it. One plan's failure spares the others."""
        waiting = enumerate(plans)
        outcomes: dict[str, Any] = {}
        with self.display.bars:
            while True:
                for rank, (name, plan) in islice(waiting, in_flight - len(self._running)):
                    self._running[name] = _Running(plan, rank)
                if not self._running:
                    return outcomes
                ready = [name for name, running in self._running.items() if not running.outstanding]
                for name in ready:
                    try:
                        self._advance(self._running[name])
                    except Exception as ending:
                        outcomes[name] = ending.value if isinstance(ending, StopIteration) else ending
                        self._running.pop(name).plan.close()
                        self.display.end(name)
                self.display.refresh()
                self.connection.adjust(
                    Counter(kind for r in self._running.values() for _, kind in r.outstanding.values())
                )
                if not ready:
                    with suppress(queue.Empty):
                        self._collect(*self._ended.get(timeout=0.5))

    def _advance(self, running: _Running) -> None:
        if running.error:
            raise running.error
        results = None if running.futures is None else [running.results[future] for future in running.futures]
        running.results = {}
        running.futures = running.plan.send(results)

    def _collect(self, name: str, future: Future) -> None:
        if (running := self._running.get(name)) is None:
            return
        try:
            running.results[future], usage = future.result(timeout=1)
            self.ledger.add(running.outstanding[future][0], usage)
        except Exception as error:
            if isinstance(error, TimeoutError) and future.status != "error":
                # Its worker was lost with the result, and the task is running again.
                self._ended.put((name, future))
                return
            running.error = running.error or error
        self.display.note_task(running.outstanding.pop(future)[0], finished=True)
