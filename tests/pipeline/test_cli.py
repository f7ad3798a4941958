import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from astropy.table import Table
from click.testing import CliRunner
from matplotlib.image import imread

from radshear import pipeline
from radshear.catalogues import sphere
from radshear.models import weight_files
from radshear.pipeline.cli import main


def test_the_demo_measures_shapes(tmp_path):
    command = [Path(sys.executable).with_name("radshear"), "demo", "--out", "demo"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    folder = tmp_path / "demo"
    assert done.returncode == 0, done.stderr
    assert "Dashboard: http://127.0.0.1:" in done.stderr and "Traceback" not in done.stderr
    assert "times thermal" in (folder / "run.log").read_text()
    assert imread(folder / "stages.png").std() > 0.1 and imread(folder / "mass.png").std() > 0.1
    assert "No null test failed" in (folder / "report.html").read_text()
    (folder / "centre.csv").write_text("ra,dec\n56,-30\n")
    (ring,) = pipeline.shear(folder, around=folder / "centre.csv", separations=(1, 4), separation_bins=1).profile
    truth = Table.read(folder / "truth.fits")
    inside = np.abs(60 * sphere.separation(truth["ra"], truth["dec"], (56, -30)) - 2.5) < 1.5
    assert ring["g_t"] == pytest.approx(np.hypot(truth["g1"], truth["g2"])[inside].mean(), abs=3 * ring["g_err"])
    assert abs(ring["g_x"]) < 3 * ring["g_err"] < ring["g_t"]

    scores = json.loads(
        CliRunner().invoke(main, ["evaluate", str(folder), str(folder / "truth.fits"), "--json"]).stdout
    )
    sample = scores["paper's sample"]
    assert sample["usable"] >= 0.9 * sample["galaxies"] > 30
    for estimator in ("network", "fit"):
        assert sample[estimator]["rms"][0] < 0.06
        assert abs(sample[estimator]["m"][0]) < 0.07
        assert sample[estimator]["pull"][0] == pytest.approx(1, abs=0.25)

    catalogue, facets = Table.read(folder / "catalogue.fits"), xr.open_zarr(folder / "pointing" / "facets.zarr")
    assert len(catalogue) >= 100
    assert sorted(facets["id"].values) == list(catalogue["id"])
    assert facets["dirty"].dims == ("source", "y", "x") and facets["dirty"].shape[1:] == (128, 128)
    assert all(np.isfinite(facets[name]).all() for name in facets.data_vars)
    assert json.loads(catalogue.meta["WEIGHTS"]) == facets.attrs["weights"] == weight_files.hashes(weight_files.SHIPPED)
    assert json.loads(catalogue.meta["CONFIG"]) == facets.attrs["config"]
    assert (catalogue.meta["FORMAT"], facets.attrs["format_version"]) == (2, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.ms", "absent.ms does not exist"),
        ("{sources}", "is not a Measurement Set"),
        ("{ms} --sources absent.csv", "absent.csv does not exist"),
        ("{ms} --sources {sources} --ra-column alpha", "has no column alpha. Its columns are id, ra, dec"),
        ("{ms} --data-column MODEL_DATA", "named MODEL_DATA. Choose one with --data-column; it has: DATA"),
        ("{ms} --weights nowhere", "deconvolver.safetensors is missing"),
        ("{ms} --config absent.toml", "Cannot read the configuration absent.toml"),
        ("{ms} --sources far.csv", "the nearest is 10° from the centre"),
        ("{ms} --robust much", "--robust is 'much'"),
    ],
)
def test_bad_input_is_refused_before_any_work(trio, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    Path("far.csv").write_text("ra,dec\n56,-40\n")
    result = CliRunner().invoke(main, ["run", *arguments.format(**vars(trio)).split(), "--out", "out"])
    assert (result.exit_code, type(result.exception)) == (1, SystemExit)
    assert message in result.stderr
    assert not Path("out").exists()


def test_a_dry_run_writes_nothing(trio, tmp_path):
    result = CliRunner().invoke(main, ["run", str(trio.ms), "--out", str(tmp_path / "out"), "--dry-run"])
    assert result.exit_code == 0 and "RA 56.00000°" in result.stdout
    assert not (tmp_path / "out").exists()


def test_help_imports_nothing_heavy():
    code = "import sys, radshear.pipeline.cli; assert not {'numpy', 'torch', 'dask', 'astropy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
