import galsim
import numpy as np
import pytest
from astropy import units
from astropy.coordinates import SkyCoord
from hypothesis import given
from hypothesis.strategies import floats

from radshear.catalogues import ellipticity, sphere

offset, component = floats(-0.02, 0.02), floats(-0.6, 0.6)


@given(floats(0, 360), floats(-88, 88), offset, offset)
def test_the_plane_agrees_with_astropy(ra, dec, east, north):
    place = sphere.from_plane(east, north, (ra, dec))
    centre, point = SkyCoord(ra, dec, unit="deg"), SkyCoord(*place, unit="deg")
    sine, angle = np.sin(centre.separation(point).rad), centre.position_angle(point).rad
    assert (sine * np.sin(angle), sine * np.cos(angle)) == pytest.approx((east, north), abs=1e-12)
    assert sphere.to_plane(*place, (ra, dec))[:2] == pytest.approx((east, north), abs=1e-12)


@pytest.mark.parametrize("centre", [(56, -30), (0.1, -85), (359.9, 60)])
@pytest.mark.parametrize("position_angle", [0, 25, 110])
def test_an_image_s_ellipticity_turns_into_the_position_angle_on_the_sky(centre, position_angle):
    galaxy = SkyCoord(*sphere.from_plane(0.008, -0.005, centre), unit="deg")
    tip = galaxy.directional_offset_by(position_angle * units.deg, 1 * units.arcsec)
    east, north, _ = sphere.to_plane(tip.ra.deg, tip.dec.deg, centre) - np.array([0.008, -0.005, 0])
    in_image = 0.5 * np.exp(2j * np.arctan2(north, -east))
    local = ellipticity.to_local_axes(in_image, galaxy.ra.deg, galaxy.dec.deg, centre)
    assert local == pytest.approx(ellipticity.from_axes(3, 1, position_angle), abs=1e-4)
    assert ellipticity.to_image_axes(local, galaxy.ra.deg, galaxy.dec.deg, centre) == pytest.approx(in_image)


def test_positive_e1_is_east_west_and_positive_e2_is_north_west():
    assert ellipticity.from_axes(3, 1, 90) == pytest.approx(0.5)
    assert ellipticity.from_axes(3, 1, -45) == pytest.approx(0.5j)


@given(component, component, floats(-0.2, 0.2), floats(-0.2, 0.2))
def test_shear_and_distortion_agree_with_galsim(e1, e2, g1, g2):
    total = galsim.Shear(g1=g1, g2=g2) + galsim.Shear(g1=e1, g2=e2)
    assert ellipticity.sheared(complex(e1, e2), complex(g1, g2)) == pytest.approx(total.shear, abs=1e-9)
    assert ellipticity.from_distortion(complex(total.e1, total.e2)) == pytest.approx(total.shear, abs=1e-9)
