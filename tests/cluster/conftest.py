import os
import shutil
import socket
import stat
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

CONFIGURATION = """ClusterName=local
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
KillWait=2
SlurmdParameters=config_overrides
ReturnToService=2
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=16000 Gres=gpu:2
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
PartitionName=cards Nodes=ALL MaxTime=INFINITE State=UP
"""


class Slurm:
    def ask(self, *command):
        return subprocess.run(command, capture_output=True, text=True).stdout.split()

    def jobs(self, *filters):
        return self.ask("squeue", "--noheader", "--format=%i", *filters)

    def until(self, condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, "timed out"
            time.sleep(0.2)
        return result


@pytest.fixture(scope="session")
def slurm():
    """A real one-node SLURM on loopback, with two stand-in GPUs."""
    if os.geteuid() or not all(map(shutil.which, ("slurmctld", "slurmd", "sbatch", "munged"))):
        pytest.skip("a test SLURM needs root, and the packages slurmctld, slurmd, slurm-client and munge")
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        folder, cluster = Path(name), Slurm()
        folder.chmod(0o755)
        with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
            ports = first.getsockname()[1], second.getsockname()[1]
        host = socket.gethostname().partition(".")[0]
        (folder / "slurm.conf").write_text(CONFIGURATION.format(host=host, ports=ports, folder=folder))
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-1]\n")
        for card in range(2):
            os.mknod(folder / f"gpu{card}", stat.S_IFCHR | 0o666, os.makedev(1, 3))
        for part in ("state", "spool"):
            (folder / part).mkdir()
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        subprocess.run(["mungekey", "--create", f"--keyfile={folder}/munge.key"], check=True)
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "log", "seed")]
        daemons = [subprocess.Popen(["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files])]
        try:
            cluster.until((folder / "munge.socket").exists, 10)
            daemons += [
                subprocess.Popen([daemon, "-D", "-c"], stderr=subprocess.DEVNULL) for daemon in ("slurmctld", "slurmd")
            ]
            cluster.until(lambda: "idle" in cluster.ask("sinfo", "--noheader", "--format=%T"), 30)
            yield cluster
            cluster.ask("scancel", "--me")
            cluster.until(lambda: not cluster.jobs(), 30)
        finally:
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait()
