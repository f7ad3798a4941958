"""Two pools of SLURM jobs on one scheduler, each sized by its own waiting tasks."""

import logging
import shutil
import subprocess
import time
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from distributed import Client

from radshear.cluster import jobs
from radshear.cluster.errors import ClusterError
from radshear.cluster.settings import ClusterSettings

log = logging.getLogger(__name__)

POLL_SECONDS, IDLE_SECONDS = 3.0, 60.0
"""Between looks at the queue, and for which a pool must be too large before it shrinks."""
FAILURES = 3
"""Jobs in a row that may end without connecting."""


def _slurm(*command: str, script: str | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, input=script, capture_output=True, text=True, check=False)


def check(settings: ClusterSettings, kinds: list[str], folder: Path) -> None:
    """Refuse at once the jobs that SLURM would refuse later."""
    if not shutil.which("sbatch"):
        raise ClusterError("--cluster slurm needs sbatch, which is not on the PATH. Run this on a login node.")
    for kind in kinds:
        answer = _slurm("sbatch", "--test-only", script=jobs.job_script(settings, kind, "test", "tls://none", folder))
        if answer.returncode:
            raise ClusterError(
                f"SLURM refuses the {kind} job: {answer.stderr.strip()}. Check the --{kind.lower()}-* options"
                f"{', or pass --gpu-jobs 0' if kind == 'GPU' else ''}; --dry-run prints the script."
            )


@dataclass
class _Job:
    name: str
    number: str
    connected: bool = False


@dataclass
class Pools:
    """Submits, replaces and cancels the jobs."""

    settings: ClusterSettings
    kinds: list[str]
    client: Client
    folder: Path
    _jobs: dict[str, list[_Job]] = field(default_factory=dict)
    _failures: dict[str, int] = field(default_factory=dict)
    _needed: dict[str, float] = field(default_factory=dict)
    _polled: float = -POLL_SECONDS

    def adjust(self, waiting: dict[str, int]) -> None:
        """Fit each pool to its number of unfinished tasks. Raises if a pool's jobs cannot start."""
        now = time.monotonic()
        if now - self._polled < POLL_SECONDS:
            return
        self._polled = now
        answer = _slurm("squeue", "--me", "--noheader", "--all", "--format=%i")
        if answer.returncode:
            return  # a busy controller says nothing about the jobs
        workers: dict[str, list[str]] = {}
        for address, worker in self.client.scheduler_info(n_workers=-1)["workers"].items():
            workers.setdefault("-".join(str(worker["name"]).split("-")[:2]), []).append(address)
        for kind in self.kinds:
            pool = self._survivors(kind, set(answer.stdout.split()), workers)
            wanted = -(-waiting.get(kind, 0) // jobs.workers_in_job(self.settings, kind))
            wanted = min(max(wanted, kind == "CPU"), jobs.pool_of(self.settings, kind).jobs)
            if wanted >= len(pool):
                self._needed[kind] = now
                while len(pool) < wanted and self._submit(kind):
                    pass
            elif now - self._needed[kind] > IDLE_SECONDS:
                self._shrink(pool, wanted, workers)

    def close(self) -> None:
        """Cancel every job."""
        if numbers := [job.number for pool in self._jobs.values() for job in pool]:
            _slurm("scancel", *numbers)

    def _survivors(self, kind: str, queued: set[str], workers: dict[str, list[str]]) -> list[_Job]:
        pool = self._jobs.setdefault(kind, [])
        for job in list(pool):
            if job.name in workers:
                job.connected, self._failures[kind] = True, 0
            if job.number in queued:
                continue
            pool.remove(job)
            log.info(f"{kind} job {job.number} has ended")
            if not job.connected:
                path = jobs.log_file(self.folder, job.name)
                tail = path.read_text(errors="replace")[-2000:] if path.exists() else "(it was never written)"
                self._fail(kind, f"The last one's log, {path}, ends:\n{tail}")
        return pool

    def _fail(self, kind: str, cause: str) -> None:
        self._failures[kind] = self._failures.get(kind, 0) + 1
        if self._failures[kind] >= FAILURES:
            raise ClusterError(f"{FAILURES} {kind} jobs in a row failed before their workers connected. {cause}")

    def _submit(self, kind: str) -> bool:
        name = f"{kind.lower()}-{uuid.uuid4().hex[:8]}"
        script = jobs.job_script(self.settings, kind, name, self.client.scheduler.address, self.folder)
        answer = _slurm("sbatch", "--parsable", script=script)
        if answer.returncode:
            # With jobs in the queue this is most likely a limit on their number, which the others outlast.
            if not self._jobs[kind]:
                self._fail(kind, f"sbatch says: {answer.stderr.strip()}")
            return False
        self._jobs[kind].append(_Job(name, answer.stdout.strip().splitlines()[-1].partition(";")[0]))
        log.info(f"Submitted {kind} job {self._jobs[kind][-1].number}")
        return True

    def _shrink(self, pool: list[_Job], wanted: int, workers: dict[str, list[str]]) -> None:
        """Cancel jobs that have not started, then idle ones, whose workers first hand over their results."""
        busy = {address for address, tasks in self.client.processing().items() if tasks}
        idle = [job for job in pool if not busy.intersection(workers.get(job.name, ()))]
        for job in sorted(idle, key=lambda job: job.connected)[: len(pool) - wanted]:
            if job.name in workers:
                self.client.retire_workers(workers[job.name], close_workers=True)
            _slurm("scancel", job.number)
            pool.remove(job)
            log.info(f"Released job {job.number}")
