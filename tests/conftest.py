import os
import shutil
import subprocess
import tarfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import dask
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from distributed import Client, LocalCluster
from hypothesis import settings

from radshear import pipeline
from radshear.catalogues import sphere
from radshear.cluster.scheduler import DASK_SETTINGS
from radshear.pipeline.simulation.layout import BUILT_IN, read_layout
from radshear.pipeline.simulation.track import follow

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip(f"the files that other programs wrote are not in {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def real_set(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")

    def unpack(name):
        if not (folder / f"{name}.ms").exists():
            with tarfile.open(shared / "measurement-sets" / f"{name}.ms.tar.gz") as archive:
                archive.extractall(folder, filter="data")
        return folder / f"{name}.ms"

    return unpack


@pytest.fixture
def wsclean(tmp_path):
    """WSClean's dirty image of a copy of a set, and its header."""
    if not shutil.which("wsclean"):
        pytest.skip("WSClean is not installed")

    def image(path, options):
        shutil.copytree(path, tmp_path / "wsclean.ms")
        command = ["wsclean", "-j", "2", "-quiet", *options.split(), "wsclean.ms"]
        subprocess.run(command, cwd=tmp_path, check=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
        pixels, header = fits.getdata(tmp_path / "wsclean-dirty.fits", header=True)
        return pixels[0, 0], header

    return image


@pytest.fixture(scope="session")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set(DASK_SETTINGS),
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=0, silence_logs=50, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="session")
def run(client):
    """`pipeline.run` on one cluster for all the tests, which spares each the start-up."""
    return lambda *args, **options: pipeline.run(*args, cluster=client.scheduler.address, **options)


@pytest.fixture(scope="session")
def run_for_shapes(run):
    """The same without the response and the report, which take a third of a small run."""

    def quickly(*args, **options):
        with mock.patch("radshear.pipeline.reporting.page.write", return_value=[]):
            return run(*args, response=False, **options)

    return quickly


@pytest.fixture(scope="session")
def uvw():
    """SKA-Mid's baselines at 1.4 GHz, in wavelengths, for 8 dumps of the paper's track."""
    return follow(read_layout("ska-mid"), -30, (-4, 4), 8).uvw / 0.2141


@pytest.fixture(scope="session")
def small_array(tmp_path_factory):
    """Every third dish of SKA-Mid."""
    path = tmp_path_factory.mktemp("layout") / "third.cfg"
    path.write_text("\n".join(BUILT_IN["ska-mid"].read_text().splitlines()[6::3]))
    return str(path)


@pytest.fixture(scope="session")
def galaxies():
    """A truth table from rows of arcseconds east and north, µJy, half-light radius, e and Sérsic index."""

    def make(rows, centre=(56.0, -30.0)):
        east, north, flux, hlr, e, index = (np.array(column) for column in zip(*rows, strict=True))
        ra, dec = sphere.from_plane(east * sphere.ARCSEC, north * sphere.ARCSEC, centre)
        columns = [np.arange(len(ra)), ra, dec, flux * 1e-6, hlr * 1.0, index * 1.0, e.real * 1.0, e.imag * 1.0]
        return Table(columns, names=["id", "ra", "dec", "flux", "hlr", "sersic_index", "e1", "e2"])

    return make


@pytest.fixture(scope="session")
def observe(tmp_path_factory, small_array):
    """Simulate a truth table, by default with a small array at about the paper's depth."""

    def simulate(truth, **options):
        folder = tmp_path_factory.mktemp("observation")
        truth.write(folder / "galaxies.fits")
        options = {"layout": small_array, "dumps": 64, "noise": 1.2e-4} | options
        return pipeline.simulate(folder, catalogue=folder / "galaxies.fits", **options)

    return simulate


@pytest.fixture(scope="session")
def trio(galaxies, observe):
    """Three bright galaxies, stretched east-west, north-west to south-east, and north-south."""
    truth = galaxies(
        [(20, 5, 900, 0.8, 0.4 + 0j, 1), (-15, 22, 700, 0.7, 0.4j, 1.5), (-8, -25, 800, 0.9, -0.3 - 0.2j, 0.8)]
    )
    files = observe(truth)
    return SimpleNamespace(truth=truth, ms=files.measurement_set, sources=files.sources)
