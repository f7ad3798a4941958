"""What the benchmarks share: a scratch folder, and timed runs of the command line."""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import psutil

RADSHEAR = Path(sys.executable).with_name("radshear")


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    """The peak, over all of the command's processes together."""
    own_gigabytes: float
    """The peak of its first process."""


def parser(description: str | None, seed: int) -> argparse.ArgumentParser:
    """Seeds from 9000 up are kept for reporting: nothing is trained or tuned on them."""
    result = argparse.ArgumentParser(description=description)
    result.add_argument("folder", type=Path, help="for the simulations and the runs")
    result.add_argument("--seed", type=int, default=seed)
    return result


def timed(*command: object, cwd: Path | None = None, env: dict[str, str] | None = None) -> Cost:
    """Run a command."""
    began, peak, own = time.perf_counter(), 0, 0
    process = psutil.Popen([str(word) for word in command], cwd=cwd, env=env, stdout=sys.stderr)
    while True:
        try:
            if status := process.wait(0.5):
                raise subprocess.CalledProcessError(status, process.args)
            return Cost(time.perf_counter() - began, peak / 1e9, own / 1e9)
        except psutil.TimeoutExpired:
            own = max(own, _resident(process))
            peak = max(peak, sum(map(_resident, [process, *process.children(recursive=True)])))


def _resident(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.NoSuchProcess:
        return 0


def radshear_run(measurement_set: Path, out: Path, *options: object) -> Cost:
    """`radshear run` from the start, with the interpreter's and the cluster's start-up included."""
    return timed(RADSHEAR, "run", measurement_set, "--out", out, "--overwrite", *options)
