import json

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from casacore import tables

from radshear import pipeline
from radshear.catalogues import sphere
from radshear.catalogues.flags import Flag
from radshear.catalogues.populations import draw_population
from radshear.pipeline.imaging.primary_beam import Dishes, open_beam
from radshear.pipeline.imaging.response import response
from radshear.pipeline.simulation.galaxies import as_sources
from radshear.pipeline.simulation.layout import read_layout
from radshear.pipeline.simulation.track import follow
from radshear.pipeline.sky import sersic
from radshear.pipeline.sky.direct import direct_sum
from radshear.pipeline.sky.predict import Part, predict_part
from radshear.pipeline.visibilities import Coverage

CENTRE = (56.0, -30.0)


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())["pointings"]["pointing"]


def test_smearing_and_spectra_match_a_finely_sampled_average(galaxies, small_array):
    sources = as_sources(galaxies([(700, -400, 1e6, 1e-4, 0j, 1)]))
    sources["slope"] = -2.5
    fine = follow(read_layout(small_array), -30, (1.99, 2.01), 41).uvw.reshape(41, -1, 3) / 0.2
    cosines = sphere.to_plane(sources["ra"][0], sources["dec"][0], CENTRE) - (0, 0, 1)
    frequencies = 1 + 0.001 * (np.arange(41) - 20) / 41
    expected = np.exp(2j * np.pi * (fine @ cosines)[..., None] * frequencies).mean(axis=(0, 2)) * np.exp(-2.5 * 0.15)
    coverage = Coverage.sharp(fine[20], CENTRE)
    coverage.colour[:], coverage.band[:], coverage.sweep[:] = 0.15, 0.001, np.radians(0.3)
    assert np.abs(expected).min() < 0.05
    assert np.abs(direct_sum(sources, coverage, sersic.table()) - expected).max() < 0.01
    assert (
        np.abs(np.abs(response(coverage, (sources["ra"][0], sources["dec"][0]), -2.5)) - np.abs(expected)).max() < 0.01
    )


def test_degridding_keeps_the_spectra_and_smearing_of_the_direct_sum(uvw):
    rng = np.random.default_rng(0)
    sources = as_sources(draw_population("compact", CENTRE, 0.2, (20e-6, 200e-6), rng))
    sources["slope"], sources["curvature"] = rng.normal(-1.5, 0.8, len(sources)), rng.uniform(-2, 0, len(sources))
    coverage = Coverage.sharp(uvw[np.linalg.norm(uvw, axis=1) < 4e4][::20], CENTRE)
    plain = direct_sum(sources, coverage, sersic.table())
    coverage.band[:] = coverage.sweep[:] = 1e-3
    for colour in (0, rng.uniform(-0.16, 0.14, len(coverage))):
        coverage.colour[:] = colour
        exact = direct_sum(sources, coverage, sersic.table())
        degridded = predict_part(sources, Part(np.arange(len(sources)), 1e6, True), coverage, sersic.table())
        assert np.std(degridded - exact) < 0.05 * np.std(plain - exact)


@pytest.mark.parametrize("smeared", [False, True])
def test_the_data_decide_whether_they_are_smeared(run_for_shapes, tmp_path, smeared):
    band = {"bandwidth": 1e7, "noise": 556e-6, "min_flux": 1e-5, "list_flux": 8e-5} if smeared else {}
    files = pipeline.simulate(tmp_path, population="compact", field_size=0.08, smearing=smeared, seed=11, **band)
    run_for_shapes(files.measurement_set, tmp_path, files.sources, until="dirty")
    assert summary_of(tmp_path)["smearing"] == ("on" if smeared else "off")
    assert summary_of(tmp_path)["smearing_lead"] > 20


def test_smearing_spectra_and_the_beam_are_not_read_as_shapes(run_for_shapes, galaxies, observe, tmp_path):
    angles = np.arange(24) * np.pi / 12
    ring = galaxies([(1300 + 60 * np.cos(a), 60 * np.sin(a), 500, 0.35, 0j, 1) for a in angles])
    ring["spectral_index"] = np.linspace(-1.2, -0.2, 24)
    sampling = {"channels": 6, "channel_width": 5e5, "dumps": 24, "integration": 1.0}
    files = observe(ring, noise=6e-5, beam="dish", smearing=True, **sampling)
    corrected = run_for_shapes(files.measurement_set, tmp_path / "on", files.sources)
    assert summary_of(tmp_path / "on")["smearing"] == "on"
    assert abs(corrected["fit_e1"].mean()) < 0.005 and abs(corrected["e1"].mean()) < corrected["e_err"].mean() < 0.04
    assert list(corrected["flux_corrected"]) == pytest.approx(list(ring["flux"]), rel=0.02)
    assert (corrected["flux"] < 0.75 * ring["flux"]).all()
    assert np.std(corrected["spectral_index"] - ring["spectral_index"]) < 0.06
    assert np.mean(corrected["spectral_index"] - ring["spectral_index"]) == pytest.approx(0, abs=0.05)
    plain = run_for_shapes(
        files.measurement_set,
        tmp_path / "off",
        files.sources,
        until="facets",
        smearing="off",
        spectra=False,
        beam="none",
    )
    assert plain["fit_e1"].mean() > 0.02


def test_a_fits_cube_gives_the_beam_that_it_holds(tmp_path):
    dishes, frequencies = Dishes((13.5, 15.0)), np.array([1.6e9, 1.4e9, 1.2e9])
    north, east = np.radians(np.mgrid[-100:101, 100:-101:-1] / 100)
    cube = [dishes.power(east - 0.002, north, frequency) for frequency in frequencies]
    header = {"CRPIX1": 101, "CRPIX2": 101, "CDELT1": -0.01, "CDELT2": 0.01, "CTYPE3": "FREQ", "CUNIT3": "MHz"}
    fits.writeto(
        tmp_path / "beam.fits", np.array([cube]), fits.Header(header | {"CRVAL3": 1600, "CDELT3": -200, "CRPIX3": 1})
    )
    east, north = np.array([0.006, -0.004]), np.array([0.001, 0.005])
    beam = open_beam(str(tmp_path / "beam.fits"), ())
    assert beam.power(east, north, 1.25e9) == pytest.approx(dishes.power(east - 0.002, north, 1.25e9), abs=0.005)
    assert Dishes((15.0,)).power(np.array(0.5145 * 0.2 / 15), np.array(0), 299_792_458 / 0.2) == pytest.approx(
        0.5, abs=1e-3
    )


@pytest.mark.parametrize("centre", [(0.02, -30.0), (120.0, -85.0)], ids=["across RA = 0", "near the pole"])
@pytest.mark.parametrize("apart", [40, 700], ids=["one tile", "lone facets"])
def test_position_angles_are_right_anywhere_on_the_sky(run_for_shapes, galaxies, observe, tmp_path, centre, apart):
    places = [(-1300 + apart * i, 1200 - apart * j) for i in range(3) for j in range(2)]
    truth = galaxies([(x, y, 300, 0.7, 0.45 * np.exp(1.1j * n), 1) for n, (x, y) in enumerate(places)], centre)
    files = observe(truth, ra=centre[0], dec=centre[1], noise=0)
    catalogue = run_for_shapes(files.measurement_set, tmp_path, files.sources, cycles=3)
    true = truth["e1"] + 1j * truth["e2"]
    assert np.abs(np.angle((catalogue["fit_e1"] + 1j * catalogue["fit_e2"]) / true, deg=True)).max() / 2 < 0.1
    assert (np.abs(catalogue["e1"] + 1j * catalogue["e2"] - true) < np.minimum(3 * catalogue["e_err"], 0.08)).all()
    assert (catalogue["flags"] == 0).all()


def test_an_unfamiliar_psf_gives_no_shape(run, trio, observe, tmp_path):
    (tmp_path / "line.cfg").write_text(
        "# observatory (long,lat)= 21 -30\n" + "".join(f"{90 * n**2} {8 * n} 0 15\n" for n in range(30))
    )
    files = observe(trio.truth, layout=str(tmp_path / "line.cfg"), hours=(-0.3, 0.3), noise=2e-5)
    catalogue = run(files.measurement_set, tmp_path, files.sources)
    assert all(flags & Flag.UNFAMILIAR_PSF for flags in catalogue["flags"]) and np.isnan(catalogue["e1"]).all()


def test_simulated_gain_errors_and_lobes(galaxies, observe):
    def data(truth, **options):
        files = observe(truth, noise=0, **options)
        with tables.table(str(files.measurement_set), ack=False) as table:
            return table.getcol("DATA").ravel(), table.getcol("UVW") / 0.21414, Table.read(files.truth)

    point = galaxies([(0, 0, 1e6, 1e-4, 0j, 1)])
    assert np.angle(data(point, phase_error=10)[0], deg=True).std() == pytest.approx(10 * 2**0.5, rel=0.06)
    assert np.abs(data(point, amplitude_error=0.05)[0]).std() == pytest.approx(0.05 * 2**0.5, rel=0.06)
    point["hlr"], point["e1"] = 0.01, 0.3
    values, uvw, truth = data(point, lobed=1, size_scale=2)
    fringes = np.cos(2 * np.pi * uvw[:, 0] * truth["lobe_offset"][0] * sphere.ARCSEC)
    assert values.real == pytest.approx(0.1 + 0.9 * fringes, abs=0.07) and fringes.min() < 0.7
