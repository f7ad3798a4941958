"""How a pointing's plan submits its work."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from distributed import Future

from radshear.cluster.driver import Driver
from radshear.pipeline.graph.workspace import Workspace


@dataclass(frozen=True)
class Tasks:
    """Submits the tasks of one pointing."""

    driver: Driver
    space: Workspace

    @property
    def name(self) -> str:
        return self.space.folder.name

    def submit(self, stage: str, unit: object, task: Callable[..., Any], *args: Any, gpu: bool = False) -> Future:
        """Run `task(workspace, *args)`, unless that unit of the stage is already done."""
        return self.driver.submit(stage, self.name, self.space.once, f"{stage}-{unit}", task, *args, gpu=gpu)

    def progress(self, share: float) -> None:
        """Say how much of the pointing is done."""
        self.driver.display.reach(self.name, share)

    def count(self, future: Future, galaxies: int, share: float) -> None:
        """When this task ends, so many more galaxies and such a share of the pointing are done."""
        future.add_done_callback(lambda _: self.driver.display.credit(self.name, galaxies, share))
