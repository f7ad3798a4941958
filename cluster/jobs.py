"""The SLURM job that starts a pool's workers."""

import re
import shlex
import signal
import sys
from pathlib import Path

from radshear.cluster.errors import ClusterError
from radshear.cluster.scheduler import ALLOCATOR, key_files
from radshear.cluster.settings import ClusterSettings, Pool


def _job_class() -> type:
    """Importing dask-jobqueue makes Ctrl-C exit with status 0, so the handler is put back."""
    handler = signal.getsignal(signal.SIGINT)
    from dask_jobqueue.slurm import SLURMJob

    if signal.getsignal(signal.SIGINT) is not handler:
        signal.signal(signal.SIGINT, handler)
    return SLURMJob


def pool_of(settings: ClusterSettings, kind: str) -> Pool:
    """The settings of the `CPU` or the `GPU` pool."""
    return settings.gpu if kind == "GPU" else settings.cpu


def workers_in_job(settings: ClusterSettings, kind: str) -> int:
    return 1 if kind == "GPU" else settings.cpu.cores


def log_file(folder: Path, name: str) -> Path:
    return folder / f"{name}.log"


def job_script(settings: ClusterSettings, kind: str, name: str, scheduler: str, folder: Path) -> str:
    """A job whose workers take only tasks of their `kind`. `folder` holds the keys, and gets the job's log."""
    if re.search(r'["\\\x00-\x1f]', str(folder)):
        raise ClusterError(
            f"SLURM cannot name a log in {str(folder)!r}. Choose an --out without quotes or backslashes."
        )
    pool, python, workers = pool_of(settings, kind), shlex.quote(sys.executable), workers_in_job(settings, kind)
    days, _, clock = pool.walltime.rpartition("-")
    seconds = sum(
        int(part or 0) * unit for part, unit in zip((days, *clock.split(":")), (86_400, 3600, 60, 1), strict=True)
    )
    margin = min(seconds // 8, 240)
    certificate, key = key_files(folder)
    options = {
        "--resources": f"{kind}=1",
        "--tls-ca-file": certificate,
        "--tls-cert": certificate,
        "--tls-key": key,
        "--dashboard-address": "127.0.0.1:0",
        # Workers retire before the wall time, and at different moments.
        "--lifetime": f"{seconds - margin}s",
        "--lifetime-stagger": f"{margin // 4}s",
        # Dask would pause a worker whose mapped files count as memory. SLURM enforces the job's limit.
        "--memory-limit": 0,
    }
    checks = [f"{python} -m radshear.cluster.gpus || exit 1"] * (kind == "GPU" and not settings.gpu_stand_in)
    exports = "export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 NUMBA_NUM_THREADS=1"
    exports += "".join(f" {name}={value}" for name, value in ALLOCATOR.items())
    exports += " CUDA_VISIBLE_DEVICES=" * (kind == "CPU")
    output = str(log_file(folder, name)).replace("%", "%%")
    return _job_class()(
        scheduler=shlex.quote(scheduler),
        name=name,
        job_name=f"radshear-{kind.lower()}",
        queue=pool.partition,
        account=pool.account,
        walltime=pool.walltime,
        cores=workers,
        processes=workers,
        job_cpu=pool.cores,
        memory=pool.memory,
        interface=pool.interface,
        protocol="tls",
        death_timeout=60,
        python=f"exec {python}",
        worker_extra_args=["--no-dashboard", *(shlex.quote(str(word)) for pair in options.items() for word in pair)],
        job_extra_directives=[
            f'--output="{output}"',
            *([f"--gres={pool.gres}"] if pool.gres else []),
            *pool.directives,
        ],
        job_script_prologue=[*pool.prologue, exports, *checks],
    ).job_script()
