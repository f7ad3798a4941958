import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from astropy.table import Table
from casacore import tables
from click.testing import CliRunner

from radshear import pipeline
from radshear.catalogues.errors import InputError
from radshear.pipeline.cli import main
from radshear.pipeline.config import Input
from radshear.pipeline.reading.measurement_set import read_visibilities
from radshear.pipeline.reading.pointings import find_pointings


def read(*paths, **selection):
    (pointing,) = find_pointings(list(paths), Input(**selection))
    return read_visibilities(pointing, Input(**selection))


def edit(path):
    return tables.table(str(path), readonly=False, ack=False)


def replace_column(table, name, values):
    """Give a column cells of any shape."""
    if name in table.colnames():
        table.removecols(name)
    kind = {"c": "complex", "b": "boolean", "f": "float"}[values.dtype.kind]
    description = tables.makearrcoldesc(name, values.flat[0].item(), ndim=values.ndim - 1, valuetype=kind)
    table.addcols(tables.maketabdesc(description), {"TYPE": "StandardStMan", "NAME": f"new {name}", "SPEC": {}})
    table.putcol(name, values)


def with_feeds(path, types, factors):
    with edit(path) as table, edit(path / "POLARIZATION") as feeds:
        replace_column(table, "DATA", table.getcol("DATA") * np.complex64(factors))
        for name, scale in (("FLAG", True), ("WEIGHT", np.float32(0.5))):
            replace_column(table, name, np.repeat(table.getcol(name) * scale, len(types), axis=-1))
        feeds.putcell("CORR_TYPE", 0, np.int32(types))


def reverse_channels(path):
    with edit(path) as table, edit(path / "SPECTRAL_WINDOW") as band:
        table.putcol("DATA", table.getcol("DATA")[:, ::-1].copy())
        band.putcol("CHAN_FREQ", band.getcol("CHAN_FREQ")[:, ::-1].copy())
        band.putcol("CHAN_WIDTH", -band.getcol("CHAN_WIDTH"))


def swap_antennas(path):
    with edit(path) as table:
        swapped = np.arange(table.nrows()) % 3 > 0
        first, second, uvw, data = (table.getcol(name) for name in ("ANTENNA1", "ANTENNA2", "UVW", "DATA"))
        first[swapped], second[swapped], uvw[swapped], data[swapped] = (
            second[swapped],
            first[swapped],
            -uvw[swapped],
            data[swapped].conj(),
        )
        for name, values in {"ANTENNA1": first, "ANTENNA2": second, "UVW": uvw, "DATA": data}.items():
            table.putcol(name, values)


def add_junk(path):
    with edit(path) as table:
        rows = table.nrows()
        table.copyrows(table, 0, nrow=3000)
        table.putcol("DATA", np.full((3000, 2, 1), 1e9, np.complex64), rows)
        table.putcol("UVW", np.full((3000, 3), 1e8), rows)
        table.putcol("FLAG", np.ones((1000, 2, 1), bool), rows, 1000)
        table.putcol("FLAG_ROW", np.ones(1000, bool), rows + 1000, 1000)
        table.putcol("WEIGHT", np.zeros((1000, 1), np.float32), rows + 2000, 1000)


def zero_weight_spectrum(path):
    with edit(path) as table:
        replace_column(table, "WEIGHT_SPECTRUM", np.zeros((table.nrows(), 2, 1), np.float32))


def correct_the_data(path):
    with edit(path) as table:
        replace_column(table, "CORRECTED_DATA", table.getcol("DATA"))
        table.putcol("DATA", -table.getcol("DATA"))
        table.addcols(tables.maketabdesc(tables.makearrcoldesc("WEIGHT_SPECTRUM", 0.0, ndim=2, valuetype="float")))


def split_the_band(path):
    """The second channel becomes a window of its own, and a third window is wholly flagged."""
    with edit(path) as table, edit(path / "SPECTRAL_WINDOW") as band, edit(path / "DATA_DESCRIPTION") as descriptions:
        rows, data = table.nrows(), table.getcol("DATA")
        frequencies, widths = band.getcell("CHAN_FREQ", 0), band.getcell("CHAN_WIDTH", 0)
        table.copyrows(table, 0, nrow=rows)
        table.copyrows(table, 0, nrow=100)
        replace_column(table, "DATA", np.concatenate([data[:, :1], data[:, 1:], data[:100, :1]]))
        replace_column(table, "FLAG", np.zeros((2 * rows + 100, 1, 1), bool))
        table.putcol("DATA", np.ones((100, 5, 1), np.complex64), 2 * rows)
        table.putcol("FLAG", np.ones((100, 5, 1), bool), 2 * rows)
        table.putcol("DATA_DESC_ID", np.repeat(np.int32([0, 1, 2]), [rows, rows, 100]))
        band.addrows(2)
        descriptions.addrows(2)
        descriptions.putcol("SPECTRAL_WINDOW_ID", np.int32([0, 1, 2]))
        for row, channels in enumerate([frequencies[:1], frequencies[1:], np.linspace(5e9, 6e9, 5)]):
            band.putcell("CHAN_FREQ", row, channels)
            band.putcell("CHAN_WIDTH", row, np.full(len(channels), widths[0]))


STORED = {
    "channels reversed": reverse_channels,
    "antennas swapped": swap_antennas,
    "weights all 1": lambda path: tables.taql(f"update '{path}' set WEIGHT = 1"),
    "circular feeds": lambda path: with_feeds(path, [5, 6, 7, 8], [1.2, 9j, -9j, 0.8]),
    "linear feeds out of order": lambda path: with_feeds(path, [12, 10, 9], [0.5, 7, 1.5]),
    "RA - 360°": lambda path: tables.taql(f"update '{path}/FIELD' set PHASE_DIR[0, 0] = PHASE_DIR[0, 0] - 2 * pi()"),
    "junk rows": add_junk,
    "zeros in WEIGHT_SPECTRUM": zero_weight_spectrum,
    "CORRECTED_DATA and an empty WEIGHT_SPECTRUM": correct_the_data,
    "several windows": split_the_band,
}


@pytest.fixture(scope="module")
def original(run_for_shapes, observe, trio, tmp_path_factory):
    faint = trio.truth.copy()
    faint["flux"] /= 10
    files = observe(faint, channels=2, dumps=32, bandwidth=2e8, spectral_index=-0.7)
    return files, run_for_shapes(files.measurement_set, tmp_path_factory.mktemp("original"), files.sources)


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(
        original[0].measurement_set, tmp_path / "copy.ms", ignore=shutil.ignore_patterns("table.lock")
    )


@pytest.mark.parametrize("way", STORED)
def test_one_observation_gives_the_same_shapes_however_it_is_stored(run_for_shapes, original, copy, tmp_path, way):
    STORED[way](copy)
    catalogue = run_for_shapes(copy, tmp_path / "out", original[0].sources)
    for column in ("e1", "e2", "e_err", "fit_e1", "fit_e2"):
        assert list(catalogue[column]) == pytest.approx(list(original[1][column]), abs=1e-3)
    assert list(catalogue["flux"]) == pytest.approx(list(original[1]["flux"]), rel=1e-3)


def test_each_field_is_a_pointing_and_sets_of_one_field_are_joined(original, copy):
    with edit(copy) as table, edit(copy / "FIELD") as fields:
        rows = table.nrows()
        table.putcol("FIELD_ID", np.arange(rows, dtype=np.int32) % 2)
        fields.copyrows(fields, 0, nrow=1)
        fields.putcell("NAME", 1, "../deep 2")
        fields.putcell("PHASE_DIR", 1, np.radians([[10.0, 20.0]]))
    pointings = find_pointings([copy, original[0].measurement_set, copy], Input())
    assert [(p.name, p.samples) for p in pointings] == [("copy-simulated", 3 * rows), ("copy-.._deep_2", rows)]
    for field in ("1", "*DEEP*", "1~5"):
        assert read(copy, field=field)[0].centre == pytest.approx((10, 20))


@pytest.mark.parametrize(
    ("selection", "channels"),
    [({"spw": "0:5~20;60~99"}, 20), ({"spw": "*:0~9", "channel_range": (4, 30)}, 6), ({"spw": "0~3"}, 64)],
)
def test_channels_are_selected(real_set, selection, channels):
    assert len(np.unique(read(real_set("vla"), **selection)[0].colour)) == channels


def test_baselines_are_selected(real_set):
    everything = read(real_set("rascil"))[0].radius
    for selection, low, high in [
        ({"uvrange": "1~100klambda"}, 1e3, 1e5),
        ({"uvrange": ">2km", "maxuv_l": 2e5}, 2000 / 0.21413747, 2e5),
        ({"uvrange": "< 500", "minuv_l": 300}, 300, 500 / 0.21413747),
    ]:
        assert len(read(real_set("rascil"), **selection)[0]) == ((everything >= low) & (everything <= high)).sum()


@pytest.mark.parametrize(
    ("damage", "selection", "message"),
    [
        (
            lambda path: with_feeds(path, [10, 11], [1, 1]),
            {},
            "holds only XY, YX, from which Stokes I cannot be formed",
        ),
        (lambda path: tables.taql(f"update '{path}' set FLAG_ROW = T"), {}, "everything is flagged"),
        (lambda path: shutil.rmtree(path / "FIELD"), {}, "damaged or incomplete"),
        (lambda path: os.truncate(max(path.glob("table.f*"), key=os.path.getsize), 40_000), {}, "damaged"),
        (lambda path: None, {"field": "3"}, r"leaves nothing .* field 0 \(simulated\), window 0 of 2 channels"),
        (lambda path: None, {"spw": "first"}, "--spw is 'first'"),
        (lambda path: None, {"uvrange": "5~9parsec"}, "--uvrange is '5~9parsec'"),
    ],
)
def test_unusable_sets_are_refused_by_name(copy, damage, selection, message):
    damage(copy)
    with pytest.raises(InputError, match=message):
        read(copy, **selection)


REAL = {
    "vla": ((152.000067, 7.504598), "DATA", (0, 3)),
    "alma": ((212.5595, -0.578530), "DATA", (0, 1)),
    "lwasv": ((288.602457, 34.315158), "DATA", (0, 3)),
    "wsrt": ((249.617522, 62.578976), "DATA", (0, 3)),
    "lofar": ((24.422081, 33.159759), "CORRECTED_DATA", (0, 3)),
    "rascil": ((56, -30), "DATA", (0,)),
}


@pytest.mark.parametrize("name", REAL)
def test_real_sets_are_read_as_casacore_holds_them_and_run_without_options(run, real_set, tmp_path, name):
    centre, column, hands = REAL[name]
    samples, _, _, dropped = read(real_set(name))
    with tables.table(str(real_set(name)), ack=False) as table:
        stokes = table.getcol(column)[..., hands].mean(-1)
        cross = (table.getcol("ANTENNA1") != table.getcol("ANTENNA2")) & ~table.getcol("FLAG_ROW")
        usable = cross[:, None] & ~table.getcol("FLAG")[..., hands].any(-1) & np.isfinite(stokes)
    assert samples.centre == pytest.approx(centre, abs=1e-6)
    assert len(samples) + sum(dropped.values()) == stokes.size
    np.testing.assert_allclose(np.sort_complex(samples.data), np.sort_complex(stokes[usable]), rtol=1e-6)

    # RASCIL's set has no noise, so its cycles would go on down to the rounding errors.
    catalogue = run(real_set(name), tmp_path, cycles=2 if name == "rascil" else None)
    assert len(Table.read(tmp_path / "catalogue.fits")) == len(catalogue)
    assert (catalogue["flags"] != 0).all()
    if name == "rascil":
        assert list(catalogue["flux"][:2]) == pytest.approx([1.0, 0.5], rel=0.01)
        assert list(catalogue["dec"][:2]) == pytest.approx([-29.80, -30.35], abs=1e-6)


@pytest.mark.parametrize("name", ["vla", "lofar"])
def test_our_dirty_image_is_wsclean_s(run_for_shapes, wsclean, real_set, tmp_path, name):
    (pointing,) = find_pointings([real_set(name)], Input())
    (tmp_path / "centre.csv").write_text("ra,dec\n{!r},{!r}\n".format(*pointing.centre))
    run_for_shapes(real_set(name), tmp_path / "out", tmp_path / "centre.csv", until="dirty", weighting="natural")
    facets = xr.open_zarr(tmp_path / "out" / name / "facets.zarr")
    image, _ = wsclean(
        real_set(name), f"-size 256 256 -scale {facets.attrs['pixel_arcsec']}asec -weight natural -use-wgridder"
    )
    assert np.abs(facets["dirty"].values[0] - image[64:192, 64:192]).max() < 0.01 * np.abs(image[64:192, 64:192]).max()


def test_inspect_reports_what_the_run_used(run_for_shapes, original, real_set, tmp_path):
    files = original[0]
    catalogue = run_for_shapes(files.measurement_set, tmp_path, files.sources, until="dirty")
    (report,) = pipeline.inspect(files.measurement_set, files.sources)
    assert report["visibility_noise_jy"] == pytest.approx(1.2e-4, rel=0.05)
    assert report["psf_fwhm_arcsec"] == pytest.approx(catalogue["psf_fwhm"][0], rel=0.02)
    assert (report["listed"], report["tiles"]) == (3, 1)
    text = CliRunner().invoke(main, ["inspect", str(real_set("lwasv"))]).stdout
    assert "16 autocorrelations" in text and "core-minutes" in text


READER = """
import os, sys
from pathlib import Path
from radshear.pipeline.config import Input
from radshear.pipeline.reading.measurement_set import read_visibilities
from radshear.pipeline.reading.pointings import find_pointings
for path in sys.argv[1:]:
    count = read_visibilities(find_pointings([Path(path)], Input())[0], Input()).samples
    if not os.geteuid():  # root may write anywhere
        os.setuid(65534)
print(count)
"""


def test_several_processes_read_a_set_that_they_may_not_write(original):
    source = original[0].measurement_set
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        path = shutil.copytree(source, f"{folder}/shared.ms", ignore=shutil.ignore_patterns("table.lock"))
        subprocess.run(["chmod", "-R", "a+rX,a-w", path], check=True)
        command = [sys.executable, "-c", READER, source, path]
        readers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
        assert [reader.communicate()[0].strip() for reader in readers] == ["137280"] * 2


def test_rows_averaged_for_longer_keep_their_own_smearing_and_weight(copy):
    tables.taql(f"update '{copy}' set INTERVAL = 4 * INTERVAL, WEIGHT = 4 * WEIGHT where sumsqr(UVW) < 1e6")
    samples = read(copy)[0]
    assert len(np.unique(samples.sweep)) == 2
    np.testing.assert_allclose(samples.sweep / samples.weight, samples.sweep.min() / samples.weight.min(), rtol=1e-5)
