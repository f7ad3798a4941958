"""A client of whichever cluster the settings name."""

import getpass
import logging
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask
from distributed import Client, Security, SpecCluster

from radshear.cluster import gpus, scheduler
from radshear.cluster.errors import ClusterError
from radshear.cluster.local import local_workers
from radshear.cluster.settings import ClusterSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Connection:
    client: Client
    kinds: list[str]
    """The resources that the workers offer, of `CPU` and `GPU`."""
    workers: int
    """The most that there will be."""
    adjust: Callable[[dict[str, int]], None] = lambda waiting: None
    """To be called often, with the number of unfinished tasks of each kind."""


def slurm_kinds(settings: ClusterSettings, gpu: bool) -> list[str]:
    """The pools of a run, which may have no work for a GPU."""
    if not settings.cpu.jobs:
        raise ClusterError("--cpu-jobs is 0, so nothing could be imaged. Allow at least one.")
    return ["CPU", "GPU"] if gpu and settings.gpu.jobs else ["CPU"]


@contextmanager
def connect(settings: ClusterSettings, worker_bytes: float, gpu: bool, folder: Path) -> Iterator[Connection]:
    """Start or join the cluster. `gpu` says whether there is work for one, and `folder` is for SLURM's files."""
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(scheduler.DASK_SETTINGS))
        if settings.address == "local":
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="radshear-"))
            security = Security.temporary()
            workers = local_workers(settings, worker_bytes, gpus.visible_cards() if gpu else [], security, scratch)
            cluster = stack.enter_context(scheduler.start(security, {"host": "127.0.0.1"}, settings.dashboard, workers))
            yield _described(stack.enter_context(_client(cluster, settings)))
        elif settings.address == "slurm":
            yield _on_slurm(stack, settings, slurm_kinds(settings, gpu), folder)
        else:
            yield _described(stack.enter_context(_client(settings.address, settings)))


def _on_slurm(stack: ExitStack, settings: ClusterSettings, kinds: list[str], folder: Path) -> Connection:
    from radshear.cluster import slurm

    slurm.check(settings, kinds, folder)
    folder.mkdir(mode=0o700, exist_ok=True)
    security = scheduler.make_keys(folder)
    for path in scheduler.key_files(folder):
        stack.callback(path.unlink, missing_ok=True)
    listen = {"interface": settings.interface} if settings.interface else {"host": socket.gethostname()}
    cluster = stack.enter_context(scheduler.start(security, listen, settings.dashboard, {}))
    client = stack.enter_context(_client(cluster, settings))
    pools = slurm.Pools(settings, kinds, client, folder)
    stack.callback(pools.close)
    return Connection(client, kinds, settings.cpu.jobs * settings.cpu.cores, pools.adjust)


def _client(target: SpecCluster | str, settings: ClusterSettings) -> Client:
    try:
        client = Client(target, timeout=10, set_as_default=False)
    except (OSError, ValueError, TypeError):
        raise ClusterError(
            f"No Dask scheduler answers at {settings.address}. Give --cluster local, slurm, or tcp://HOST:PORT."
        ) from None
    if isinstance(target, str):
        log.info(f"Dashboard: {client.dashboard_link}")
        return client
    served: Any = target.scheduler
    host, port = served.http_server.address, served.http_server.port
    log.info(f"Dashboard: http://{host}:{port}/status")
    if host == "127.0.0.1":
        log.info(f"From another machine: ssh -N -L {port}:127.0.0.1:{port} {getpass.getuser()}@{socket.gethostname()}")
    return client


def _described(client: Client) -> Connection:
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    if not workers:
        log.warning("The scheduler has no workers yet, so the run waits for some")
    return Connection(client, sorted({name for worker in workers for name in worker["resources"]}), len(workers))
