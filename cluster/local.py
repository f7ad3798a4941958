"""Workers on this machine: one for each core, and one for each GPU."""

import logging
from typing import Any

from dask.system import CPU_COUNT
from distributed import Nanny, Security
from distributed.system import MEMORY_LIMIT

from radshear.cluster.settings import ClusterSettings


def local_workers(
    settings: ClusterSettings, worker_bytes: float, cards: list[str], security: Security, scratch: str
) -> dict[str, Any]:
    """The specification of single-threaded workers that listen on loopback."""
    count = settings.workers or min(CPU_COUNT, max(int(MEMORY_LIMIT // worker_bytes) - len(cards), 1))
    common = {
        "nthreads": 1,
        "host": "127.0.0.1",
        "protocol": "tls://",
        "security": security,
        "dashboard_address": "127.0.0.1:0",
        "memory_limit": 0,
        "local_directory": scratch,
        "silence_logs": logging.CRITICAL,
    }
    kinds = [("CPU", "")] * count + [("GPU", card) for card in cards]
    return {
        f"{kind.lower()}-{number}": {
            "cls": Nanny,
            "options": common | {"resources": {kind: 1}, "env": {"CUDA_VISIBLE_DEVICES": card}},
        }
        for number, (kind, card) in enumerate(kinds)
    }
