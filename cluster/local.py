"""A client of a cluster on this machine, or of one that is already running."""

import logging
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, Nanny, Scheduler, SpecCluster
from distributed.system import MEMORY_LIMIT

from radshear.cluster.errors import ClusterError
from radshear.cluster.settings import ClusterSettings

WORKER_MEMORY = 2.5e9
"""Bytes to allow for a worker, beside its data."""
DASK_SETTINGS = {
    # casacore's open tables do not survive a fork.
    "distributed.worker.multiprocessing-method": "spawn",
    # Compiled code holds the interpreter for seconds at a time, which is no fault.
    "distributed.admin.tick.limit": "1h",
    "distributed.worker.profile.enabled": False,
    # Dask's default hands freed arrays straight back to the system, and each new one then faults its pages in.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**28,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
}


def has_gpu() -> bool:
    """Whether torch can use a CUDA card. Importing torch is slow, so look for the driver first."""
    if shutil.which("nvidia-smi") is None:
        return False
    import torch

    return torch.cuda.is_available()


@contextmanager
def connect(settings: ClusterSettings, data_bytes: float, gpu: bool) -> Iterator[Client]:
    """Local workers have one thread each and listen on loopback. `gpu` adds one for the card."""
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(DASK_SETTINGS))
        if settings.address == "local":
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="radshear-"))
            fitting = max(int(MEMORY_LIMIT // (WORKER_MEMORY + data_bytes)), 1)
            kinds = ["CPU"] * (settings.workers or min(CPU_COUNT, fitting)) + ["GPU"] * gpu
            target: Any = stack.enter_context(_start(kinds, settings.dashboard, scratch))
        else:
            target = settings.address
        try:
            client = Client(target, timeout=10, set_as_default=False)
        except (OSError, ValueError):
            raise ClusterError(
                f"No Dask scheduler answers at {settings.address}. Give --cluster local, or tcp://HOST:PORT."
            ) from None
        yield stack.enter_context(client)


def _start(kinds: list[str], dashboard: str, scratch: str) -> SpecCluster:
    worker = {
        "nthreads": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "memory_limit": 0,
        "local_directory": scratch,
        "silence_logs": logging.CRITICAL,
    }
    listen = f"127.0.0.1:{dashboard.lstrip(':')}" if dashboard.lstrip(":").isdigit() else dashboard
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Port .* is already in use")  # Dask then takes a free one
            return SpecCluster(
                scheduler={
                    "cls": Scheduler,
                    "options": {"host": "127.0.0.1", "port": 0, "dashboard": True, "dashboard_address": listen},
                },
                workers={
                    f"{kind.lower()}-{number}": {"cls": Nanny, "options": worker | {"resources": {kind: 1}}}
                    for number, kind in enumerate(kinds)
                },
                silence_logs=logging.CRITICAL,
            )
    except RuntimeError as error:
        raise ClusterError(
            f"The local cluster did not start, with its dashboard at {listen}: {error} "
            "Check --dashboard. In a script, call radshear under `if __name__ == '__main__':`."
        ) from error
