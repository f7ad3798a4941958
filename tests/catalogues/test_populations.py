import numpy as np
import pytest
from astropy.table import Table

from radshear.catalogues import sphere
from radshear.catalogues.errors import InputError
from radshear.catalogues.populations import draw_population
from radshear.catalogues.truth import read_galaxies

CENTRE, FLUXES = (56.0, -30.0), (1e-6, 200e-6)


@pytest.mark.parametrize(("name", "spread", "radius"), [("trecs", 0.138, 1.37), ("compact", 0.269, 0.6)])
def test_populations_have_the_stated_counts_shapes_and_sizes(name, spread, radius):
    sky = draw_population(name, CENTRE, 1.0, FLUXES, np.random.default_rng(1))
    counts = [(sky["flux"] > limit).sum() for limit in (1e-6, 10e-6, 50e-6)]
    assert counts == pytest.approx([116_284, 14_984, 2_184], rel=0.06)
    assert [sky["e1"].std(), sky["e2"].std()] == pytest.approx([spread, spread], rel=0.015)
    assert np.median(sky["hlr"][np.abs(sky["flux"] - 50e-6) < 6e-6]) == pytest.approx(radius, rel=0.07)


def test_both_forms_of_trecs_give_the_same_galaxy(tmp_path):
    place = {"I1400": [0.05, 0.05, 5.0], "x_coord": [0.1, 0.9, 0.0], "y_coord": [-0.2, 0.0, 0.0]}
    # Axes of 3 to 1 along the east-west line: a distortion of 0.8, and e = 0.5.
    Table(place | {"size": [1.0] * 3, "e1": [0.8] * 3, "e2": [0.0] * 3}).write(tmp_path / "old.fits")
    axes = {"bmaj": [3.356 * 3**0.5] * 3, "bmin": [3.356 / 3**0.5] * 3, "PA": [90.0] * 3, "size": [-100.0] * 3}
    Table(place | axes).write(tmp_path / "new.csv")
    for name in ("old.fits", "new.csv"):
        (galaxy,) = read_galaxies(tmp_path / name, CENTRE, 1.0, FLUXES, np.random.default_rng(0))
        assert list(galaxy["flux", "hlr", "e1", "e2"]) == pytest.approx([50e-6, 1.678, 0.5, 0])
        assert np.degrees(sphere.to_plane(galaxy["ra"], galaxy["dec"], CENTRE)[:2]) == pytest.approx([0.1, -0.2])


def test_an_impossible_galaxy_is_refused_by_row(tmp_path, galaxies):
    galaxies([(0, 0, 10, 1, 0j, 1), (0, 0, 10, 1, 1.2 + 0j, 1)]).write(tmp_path / "bad.fits")
    with pytest.raises(InputError, match=r"row 2 .* e1 = 1.2.*\|e\| below 1"):
        read_galaxies(tmp_path / "bad.fits", CENTRE, 1.0, FLUXES, np.random.default_rng(0))
