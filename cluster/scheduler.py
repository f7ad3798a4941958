"""A scheduler in this process. It speaks only TLS, with keys made for the run, so nobody else can submit to it."""

import logging
import os
import warnings
from pathlib import Path
from typing import Any

from distributed import Scheduler, Security, SpecCluster

from radshear.cluster.errors import ClusterError

ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": 2**29, "MALLOC_MMAP_MAX_": 0, "MALLOC_ARENA_MAX": 1}
"""Dask's default hands freed arrays straight back to the system, and each new one then faults its pages in."""
DASK_SETTINGS = {
    # casacore's open tables do not survive a fork.
    "distributed.worker.multiprocessing-method": "spawn",
    # Compiled code holds the interpreter for seconds at a time, which is no fault.
    "distributed.admin.tick.limit": "1h",
    "distributed.worker.profile.enabled": False,
    # Jobs are pre-empted and time out under tasks that are blameless.
    "distributed.scheduler.allowed-failures": 8,
    **{f"distributed.nanny.pre-spawn-environ.{name}": value for name, value in ALLOCATOR.items()},
}


def key_files(folder: Path) -> tuple[Path, Path]:
    """Where the certificate and the private key are."""
    return folder / "certificate.pem", folder / "key.pem"


def make_keys(folder: Path) -> Security:
    """New keys, in files that only this user can read."""
    fresh = Security.temporary()
    for path, text in zip(key_files(folder), (fresh.tls_ca_file, fresh.tls_worker_key), strict=True):
        path.unlink(missing_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(text)
    return fresh


def start(security: Security, listen: dict[str, str], dashboard: str, workers: dict[str, Any]) -> SpecCluster:
    """`listen` holds the scheduler's host or its interface. A dashboard without a host stays on loopback."""
    port = dashboard.lstrip(":")
    options = {"port": 0, "protocol": "tls://", "security": security, "dashboard": True}
    options["dashboard_address"] = f"127.0.0.1:{port}" if port.isdigit() else dashboard
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Port .* is already in use")  # Dask then takes a free one
            scheduler = {"cls": Scheduler, "options": options | listen}
            return SpecCluster(workers, scheduler, security=security, silence_logs=logging.CRITICAL)
    except RuntimeError as error:
        raise ClusterError(
            f"The cluster did not start, with its dashboard at {dashboard}: {error} Check --dashboard and "
            "--interface. In a script, call radshear under `if __name__ == '__main__':`."
        ) from error
