import galsim
import numpy as np
import pytest
from astropy.table import Table
from casacore import tables

from radshear import pipeline
from radshear.catalogues import sphere
from radshear.catalogues.errors import InputError
from radshear.catalogues.populations import draw_population
from radshear.pipeline.simulation.galaxies import as_sources, galsim_table, observe
from radshear.pipeline.simulation.layout import read_layout
from radshear.pipeline.sky import sersic
from radshear.pipeline.sky.direct import direct_sum
from radshear.pipeline.sky.predict import Part, plan_prediction, predict_part
from radshear.pipeline.visibilities import Coverage

CENTRE = (56.0, -30.0)


def galsim_visibilities(truth, uvw):
    """The measurement equation, term by term."""
    total = np.zeros(len(uvw), complex)
    for row in truth:
        profile = galsim.Sersic(row["sersic_index"], half_light_radius=row["hlr"], flux=row["flux"]).shear(
            g1=row["e1"], g2=row["e2"]
        )
        east, north, towards = sphere.axes(row["ra"], row["dec"]) @ sphere.axes(*CENTRE).T
        wave = 2 * np.pi * sphere.ARCSEC * np.column_stack([-uvw @ east, uvw @ north])
        total += np.array([profile.kValue(*k) for k in wave]) * np.exp(2j * np.pi * uvw @ (towards - (0, 0, 1)))
    return total


@pytest.mark.parametrize("hlr", [0.02, 0.1, 1.0, 5.0])
def test_both_ways_of_predicting_match_galsim_at_the_field_s_corner(uvw, galaxies, hlr):
    truth = galaxies([(1790.03, -1800.07, 1e6, hlr, 0.3 - 0.5j, 1.9), (1700.11, -1750.02, 1e6, hlr, -0.4 + 0j, 0.73)])
    baselines, sources = uvw[::97], as_sources(truth)
    expected = galsim_visibilities(truth, baselines)
    coverage = Coverage.sharp(baselines, CENTRE)
    assert np.abs(observe(sources, coverage) - expected).max() < 3e-4
    parts = [Part(np.arange(2), 2e5, degridded) for degridded in (True, False)]
    painted = sum(predict_part(sources, part, coverage, sersic.table()) for part in parts)
    assert np.abs(painted - expected).max() < 2e-3


def test_the_fit_s_profile_is_galsim_s():
    assert np.abs(sersic.table() - galsim_table()).max() < 2e-4


def test_a_crowded_sky_is_split_into_parts_that_add_up(uvw):
    sources = as_sources(draw_population("trecs", CENTRE, 0.3, (1e-6, 200e-6), np.random.default_rng(0)))
    parts = plan_prediction(sources, Coverage.sharp(uvw, CENTRE), 1_853_376)
    coverage = Coverage.sharp(uvw[::50], CENTRE)
    assert any(part.degridded for part in parts)
    total = sum(predict_part(sources, part, coverage, sersic.table()) for part in parts)
    assert np.abs(total - direct_sum(sources, coverage, sersic.table())).max() < 5e-6


def test_the_set_holds_the_noise_and_the_baselines_that_it_claims(tmp_path, small_array):
    files = pipeline.simulate(tmp_path, layout=small_array, field_size=0.005, channels=4, dumps=12, shear=(0.1, -0.05))
    with tables.table(str(files.measurement_set), ack=False) as table:
        # A quarter of the band and eight times the dump of the paper's 556 µJy.
        assert table.getcol("DATA").imag.std() == pytest.approx(556e-6 * 2 / 8**0.5, rel=0.02)
        stored = table.getcol("UVW")[::501]
    derived = tables.taql(f"select mscal.uvwj2000() as uvw from '{files.measurement_set}' where rownumber() % 501 == 0")
    assert (np.linalg.norm(derived.getcol("uvw") - stored, axis=1) < 1e-3 * np.linalg.norm(stored, axis=1)).all()
    assert Table.read(files.sources).colnames == ["id", "ra", "dec"]


def test_shear_changes_the_shapes_and_nothing_else(tmp_path, small_array):
    plain, sheared = (
        Table.read(
            pipeline.simulate(tmp_path / str(g), layout=small_array, field_size=0.1, dumps=1, shear=(g, -g)).truth
        )
        for g in (0, 0.05)
    )
    assert (plain["ra"] == sheared["ra"]).all()
    assert [np.mean(sheared[name] - plain[name]) for name in ("e1", "e2")] == pytest.approx([0.05, -0.05], abs=1e-3)


def test_local_layouts_are_placed_on_the_earth(tmp_path):
    (tmp_path / "a.cfg").write_text("# observatory (long,lat)= 90 0\n0 0 0 12\n\n100, 20, 3, 12, far\n")
    layout = read_layout(str(tmp_path / "a.cfg"))
    assert layout.positions[1] - layout.positions[0] == pytest.approx([-100, 3, 20])
    (tmp_path / "b.cfg").write_text("0 0 0 12\n100 20 3 12\n")
    with pytest.raises(InputError, match="not Earth-centred"):
        read_layout(str(tmp_path / "b.cfg"))
