import json
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from astropy.table import Table
from click.testing import CliRunner

from radshear.pipeline.cli import main

SETTINGS = """
[cluster]
address = "slurm"
interface = "lo"
dashboard = "0"
gpu_stand_in = true
[cluster.cpu]
jobs = 2
cores = 1
memory = "3GB"
interface = "lo"
[cluster.gpu]
jobs = 2
cores = 1
memory = "3GB"
interface = "lo"
partition = "cards"
"""


@pytest.fixture(scope="module")
def survey(galaxies, observe, run, tmp_path_factory):
    """Four pointings with a list each, in a manifest, and the catalogue of an undisturbed run."""
    folder, lines = tmp_path_factory.mktemp("survey"), ["ms,sources"]
    for number in range(4):
        centre = (50.0 + 5 * number, -30.0)
        files = observe(galaxies([(25 * n, 9 * n, 70, 0.7, 0.1j * n, 1) for n in range(-3, 3)], centre), ra=centre[0])
        shutil.copytree(files.measurement_set, folder / f"p{number}.ms")
        lines.append(f"p{number}.ms,{files.sources}")
    (folder / "manifest.csv").write_text("\n".join(lines))
    (folder / "slurm.toml").write_text(SETTINGS)
    return folder, run([], folder / "undisturbed", manifest=folder / "manifest.csv")


@pytest.fixture
def launch(slurm, survey, tmp_path):
    started = []

    def start(*options):
        command = [Path(sys.executable).with_name("radshear"), "run", "--manifest", survey[0] / "manifest.csv"]
        command += ["--config", survey[0] / "slurm.toml", "--out", tmp_path / "my run", *options]
        started.append(
            subprocess.Popen(
                command,
                stderr=subprocess.PIPE,
                text=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
    slurm.ask("scancel", "--me")
    slurm.until(lambda: not slurm.jobs())


def finish(process):
    return process.communicate(timeout=400)[1]


def test_a_survey_survives_kill_9_scancel_and_the_wall_time(slurm, survey, launch, tmp_path):
    out = tmp_path / "my run"
    first = launch()
    marker = slurm.until(lambda: next(out.glob("*/work/subtract-1-0.done"), None))
    assert (out / "cluster" / "key.pem").stat().st_mode & 0o077 == 0
    first.kill()
    written = marker.stat().st_mtime_ns
    slurm.ask("scancel", "--me")
    slurm.until(lambda: not slurm.jobs())

    second = launch("--cpu-walltime", "00:00:16")
    slurm.until(
        lambda: next(out.glob("*/work/subtract-2-0.done"), None) and slurm.jobs("--name=radshear-cpu", "--states=R")
    )
    slurm.ask("scancel", slurm.jobs("--name=radshear-cpu")[0])
    # The run cannot finish without its GPU jobs, so they are held until a CPU job has met its wall time too.
    slurm.until(lambda: len(slurm.jobs("--name=radshear-gpu", "--states=R")) == 2)
    held = ",".join(slurm.jobs("--name=radshear-gpu"))
    slurm.ask("scontrol", "suspend", held)
    slurm.until(lambda: (out / "run.log").read_text().count("has ended") >= 2)
    slurm.ask("scontrol", "resume", held)
    log = finish(second)
    assert second.returncode == 0, log
    assert log.count("has ended") >= 2 and "ssh -N -L" in log and "4 of 4 pointings" in log
    assert marker.stat().st_mtime_ns == written
    assert not (out / "cluster" / "key.pem").exists()
    slurm.until(lambda: not slurm.jobs(), 20)

    catalogue = Table.read(out / "catalogue.fits")
    assert len(catalogue) == 24 and (catalogue["flags"] == 0).all()
    for column in ("e1", "e2", "e_err", "fit_e1", "fit_e2"):
        assert list(catalogue[column]) == pytest.approx(list(survey[1][column]), abs=1e-4)
    workers = json.loads((out / "summary.json").read_text())["workers"]
    on_cards = [worker for name, worker in workers.items() if name.startswith("gpu")]
    assert sorted(worker["cuda_visible_devices"] for worker in on_cards) == ["0", "1"]
    assert all(set(worker["tasks"]) <= {"networks", "response"} for worker in on_cards)
    assert not any("networks" in worker["tasks"] for name, worker in workers.items() if name.startswith("cpu"))


def test_ctrl_c_cancels_the_jobs(slurm, launch):
    process = launch()
    slurm.until(lambda: slurm.jobs("--states=R"))
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in finish(process) and process.returncode
    slurm.until(lambda: not slurm.jobs(), 20)


def test_a_gpu_pool_without_a_gpu_is_an_error(launch):
    process = launch("--no-gpu-stand-in", "--preset", "paper", "--smearing", "off")
    assert "This GPU job sees 0 CUDA cards" in finish(process) and process.returncode == 1


def test_a_job_that_slurm_would_refuse_is_refused_at_once(launch):
    assert "SLURM refuses the GPU job" in finish(launch("--gpu-partition", "absent"))


def test_a_dry_run_prints_scripts_in_which_text_stays_text(trio, tmp_path):
    out = tmp_path / "a b; $(c) 100%"
    command = ["run", str(trio.ms), "--out", str(out), "--cluster", "slurm", "--dry-run", "--cpu-account", "lensing"]
    text = CliRunner().invoke(main, [*command, "--gpu-prologue", "module load cuda"]).stdout
    assert "#SBATCH -A lensing" in text and "#SBATCH --gres=gpu:1" in text and "\nmodule load cuda\n" in text
    assert f'--output="{tmp_path}/a b; $(c) 100%%/cluster/cpu.log"' in text
    worker = shlex.split(next(line for line in text.splitlines() if line.startswith("exec")))
    assert worker[worker.index("--tls-key") + 1] == str(out / "cluster" / "key.pem")
    assert not out.exists()
    assert "--cpu-partition is" in CliRunner().invoke(main, [*command, "--cpu-partition", "a\nrm x"]).stderr
