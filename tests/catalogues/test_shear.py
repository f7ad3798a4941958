"""`radshear shear` and the null tests, on catalogues of a toy measurement whose response is known."""

import json

import galsim
import numpy as np
import pytest
import treecorr
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from click.testing import CliRunner

from radshear import pipeline
from radshear.catalogues import null_tests, schema, sphere
from radshear.catalogues.errors import InputError
from radshear.catalogues.reading import read_catalogue
from radshear.catalogues.shear import Shapes
from radshear.pipeline.cli import main
from radshear.pipeline.simulation.lensing import shear_field
from radshear.pipeline.simulation.settings import Simulation

CENTRE = (0.1, -70.0)


def toy(count, shear=lambda ra, dec: 0j, seed=0):
    """Shapes respond by 0.8, and a galaxy stretched east-west looks brighter."""
    rng = np.random.default_rng(seed)
    rows = Table(schema.blank_rows(count), units=schema.UNITS)
    rows.rename_column("row", "id")
    rows["id"], rows["pointing"] = np.arange(count), "a"
    rows["ra"], rows["dec"] = sphere.from_plane(*np.radians(rng.uniform(-0.25, 0.25, (2, count))), CENTRE)
    e = 0.15 * rng.standard_normal((count, 2)) @ (1, 1j) + 0.8 * shear(rows["ra"], rows["dec"])
    for name in schema.RESPONSES:
        rows[name] = 0.0
    rows["e1"], rows["e2"], rows["r11"], rows["r22"], rows["weight"] = (
        e.real,
        e.imag,
        0.8,
        0.8,
        rng.uniform(1, 2, count),
    )
    rows["flux"], rows["hlr"], rows["z"] = (
        1e-5 / rng.random(count) ** 0.8,
        rng.uniform(0.3, 1, count),
        rng.random(count),
    )
    rows["snr"] = 1e6 * rows["flux"] * np.exp(e.real)
    rows["dsnr_dg1"] = 0.8 * rows["snr"]
    rows["psf_e1"], rows["psf_e2"], rows["psf_fwhm"] = 0.1, 0.0, 1.0
    return rows


def saved(table, folder):
    schema.write_table(table, folder / "catalogue.fits", {"radshear_version": "0"})
    return folder


def lens(centre=CENTRE, **options):
    return lambda ra, dec: shear_field(Simulation(ra=centre[0], dec=centre[1], **options), ra, dec)[0]


def test_the_mean_is_calibrated_and_its_error_is_its_scatter():
    means = np.array([Shapes(toy(300, lambda *_: 0.05 - 0.02j, seed)).sample().mean()[:4] for seed in range(200)])
    assert means[:, :2].mean(axis=0) == pytest.approx([0.05, -0.02], abs=0.002)
    assert means[:, :2].std(axis=0) == pytest.approx(means[:, 2:].mean(axis=0), rel=0.12)


def test_a_cut_that_prefers_one_shape_has_its_own_response():
    """Here the weights do not fall with the cut's column, and the cut's response grows as it reaches the bulk."""
    plus, minus = (Shapes(toy(300_000, lambda *_, g=g: g + 0j)) for g in (0.05, -0.05))
    for shapes in (plus, minus):
        shapes.table["snr"] = 10 * np.exp(3 * shapes.e[:, 0] + 0.1 * np.log(shapes.table["flux"] / 1e-5))
        shapes.table["dsnr_dg1"] = 2.4 * shapes.table["snr"]
    first, second = (shapes.sample(lambda column: column("snr") > 10) for shapes in (plus, minus))
    change = first.weight @ first.e[:, 0] - second.weight @ second.e[:, 0]
    assert change / 0.05 / (first.response + second.response)[:, 0].sum() == pytest.approx(1, abs=0.02)
    assert abs(change / 0.05 / 0.8 / (first.weight + second.weight).sum() - 1) > 0.08


def test_json_is_all_that_is_printed(tmp_path):
    path = str(saved(toy(4000, lambda *_: 0.05j), tmp_path))
    result = json.loads(CliRunner().invoke(main, ["shear", path, "--json"]).stdout)
    assert list(result) == ["g1", "g2", "g1_err", "g2_err", "n"]
    assert (result["g2"], result["n"]) == (pytest.approx(0.05, abs=0.01), 4000)
    binned = CliRunner().invoke(main, ["shear", path, "--json", "--bin-by", "Z", "--select", "hlr>0.5 & pointing=='a'"])
    counts = [part["n"] for part in json.loads(binned.stdout)["bins"]]
    assert len(counts) == 4 and np.ptp(counts) <= 1 and sum(counts) == pytest.approx(4000 * 5 / 7, rel=0.05)
    assert "n_eff" in CliRunner().invoke(main, ["shear", path]).stdout


def test_the_effective_density_counts_the_area():
    assert Shapes(toy(9000)).densities()["n_eff"][0] == pytest.approx(9000 / 900 / (1 + 1 / 27), rel=0.05)


def test_a_cluster_is_tangential_in_treecorr_and_where_the_map_s_wcs_says(tmp_path):
    place = tuple(map(float, sphere.from_plane(np.radians(0.08), np.radians(-0.05), CENTRE)))
    (tmp_path / "at.csv").write_text("RA;Dec\n{};{}\n".format(*place))
    saved(toy(60_000, lens(place, cluster_mass=5e14)), tmp_path)
    options = {"around": tmp_path / "at.csv", "separations": (1.5, 8), "separation_bins": 6}
    profile = pipeline.shear(tmp_path, tmp_path / "out", **options).profile
    true = -galsim.NFWHalo(5e14, 4, 0.3).getShear((60 * np.array(profile["theta"]), np.zeros(6)), 1.2)[0]
    assert np.abs((profile["g_t"] - true) / profile["g_err"]).max() < 3 < (true / profile["g_err"]).min()
    assert np.abs(profile["g_x"] / profile["g_err"]).max() < 3

    columns = {f"{name}_col": name for name in ("ra", "dec", "g1", "g2", "w")}
    pairs = treecorr.GGCorrelation(min_sep=1.5, max_sep=8, nbins=6, sep_units="arcmin", bin_slop=0.3)
    pairs.process(treecorr.Catalog(str(tmp_path / "out" / "shear.fits"), ra_units="deg", dec_units="deg", **columns))
    assert list(Table.read(tmp_path / "out" / "correlation.fits")["xi_plus"]) == pytest.approx(pairs.xip, abs=5e-6)
    with fits.open(tmp_path / "out" / "maps.fits") as maps:
        e_mode, b_mode = maps["KAPPA_E"].data, maps["KAPPA_B"].data
        peak = WCS(maps["KAPPA_E"].header).array_index_to_world_values(
            *np.unravel_index(np.nanargmax(e_mode), e_mode.shape)
        )
    assert sphere.separation(*peak, place) < 0.5 / 60
    assert np.nanmax(e_mode) > 5 * np.nanmax(np.abs(b_mode))


def test_a_random_field_has_the_rms_asked_for_and_a_file_s_power(tmp_path):
    rows = toy(3000)
    g = np.concatenate([lens(shear_rms=0.02, seed=seed)(rows["ra"], rows["dec"]) for seed in range(12)])
    assert np.sqrt(np.mean(np.abs(g) ** 2) / 2) == pytest.approx(0.02, rel=0.15)
    (tmp_path / "cl.txt").write_text("ell C_ell\n3000 1e-10\n9000 1e-10\n")
    g = lens(shear_spectrum=tmp_path / "cl.txt")(rows["ra"], rows["dec"])
    assert np.mean(np.abs(g) ** 2) == pytest.approx(1e-10 * (9000**2 - 3000**2) / (4 * np.pi), rel=0.15)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"select": "__import__('os').getcwd()"}, "is not understood"),
        ({"select": "snr + 1"}, "not true or false"),
        ({"select": "sn > 3"}, r"no column sn\. Did you mean snr"),
        ({"select": "abs(e1) < 0.5"}, "A cut on e1 would bias"),
        ({"select": "snr > 1e9"}, "0 usable galaxies"),
        ({"bin_by": "pointing"}, "holds no numbers"),
        ({"edges": (2, 1), "bin_by": "z"}, "must be two or more that rise"),
    ],
)
def test_bad_cuts_are_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        pipeline.shear(saved(toy(100), tmp_path), **options)


def test_a_catalogue_saved_as_text_gives_the_same_shear(tmp_path):
    table = read_catalogue(saved(toy(200), tmp_path) / "catalogue.fits")
    table.rename_columns(table.colnames, [name.upper() for name in table.colnames])
    table.write(tmp_path / "a.csv", delimiter=";")
    assert pipeline.shear(tmp_path / "a.csv").mean == pytest.approx(pipeline.shear(tmp_path).mean)


def radial(ra, dec):
    east, north, _ = sphere.to_plane(ra, dec, CENTRE)
    return 0.05 * ((1j * north - east) / np.radians(0.25)) ** 2


@pytest.mark.parametrize(
    ("shear", "spoil", "failing"),
    [
        (lens(cluster_mass=3e14, shear=(0.03, -0.02)), None, None),
        (radial, None, "Field radius"),
        (lambda ra, dec: 1j * lens(cluster_mass=1e15)(ra, dec), None, "B modes"),
        (lambda *_: 0j, lambda rows: 0.15 * (rows["snr"] > 40), "Signal-to-noise"),
        (lambda *_: 0j, lambda rows: 0.025 / (0.25 + rows["hlr"] ** 2), "PSF shape"),
    ],
)
def test_each_fault_fails_its_null_test_and_a_real_lens_none(shear, spoil, failing):
    rows = toy(20_000, shear)
    rows["snr"], rows["dsnr_dg1"], rows["hlr"] = 1e6 * rows["flux"], 0.0, (rows["flux"] / 5e-5) ** 0.5
    rows["e1"] += spoil(rows) if spoil else 0
    tests = null_tests.shear_tests(Shapes(rows), np.tile(CENTRE, (len(rows), 1)))
    failed = {test.name for test in tests if test.verdict != "pass"}
    assert failing in failed if failing else not failed


def test_points_that_share_a_shape_fail():
    rows = toy(40)
    rows["snr"], rows["hlr"], rows["fit_e1"], rows["fit_e2"] = 100.0, 0.1, rows["e1"], rows["e2"]
    assert null_tests.point_sources(rows).verdict == "pass"
    rows["fit_e1"] += 0.2
    assert null_tests.point_sources(rows).verdict == "fail"
