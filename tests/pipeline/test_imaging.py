import numpy as np
import pytest
from hypothesis import given
from hypothesis.strategies import floats, integers, sampled_from

from radshear.catalogues import sphere
from radshear.pipeline.imaging import confusion, operator
from radshear.pipeline.imaging.operator import Tile
from radshear.pipeline.imaging.psf import choose_pixel, main_lobe, psf_and_noise
from radshear.pipeline.imaging.tiling import facet_corners, plan_tiles
from radshear.pipeline.imaging.weights import Weighting
from radshear.pipeline.reading.noise import unit_weight_noise
from radshear.pipeline.simulation.layout import read_layout
from radshear.pipeline.simulation.track import follow
from radshear.pipeline.visibilities import Coverage, Visibilities

CENTRE, PIXEL = (56.0, -30.0), 6.93e-7


def complex_noise(rng, count):
    return rng.standard_normal(count) + 1j * rng.standard_normal(count)


@pytest.fixture(scope="module")
def paper_uvw():
    return follow(read_layout("ska-mid"), -30, (-4, 4), 96).uvw / 0.21414


@given(integers(0, 99), sampled_from([(128, 128), (256, 600)]), floats(-0.01, 0.01), sampled_from([PIXEL, 4 * PIXEL]))
def test_imaging_is_the_adjoint_of_prediction(uvw, seed, shape, offset, pixel):
    rng, baselines = np.random.default_rng(seed), uvw[seed::100]
    tile = Tile(tuple(map(float, sphere.from_plane(offset, -0.008, CENTRE))), shape, pixel)
    sky, data = rng.standard_normal(shape), complex_noise(rng, len(baselines))
    predicted = operator.predict(baselines, sky, CENTRE, tile, 1e-4)
    imaged = operator.image(baselines, data, CENTRE, tile, 1e-4)
    assert np.vdot(predicted, data).real == pytest.approx(
        np.vdot(sky, imaged), abs=5e-4 * float(np.linalg.norm(imaged))
    )


@given(
    integers(0, 99), sampled_from([(4, 6), (128, 128), (700, 1100)]), floats(1, 12), sampled_from([1e-4, 1e-3, 1e-2])
)
def test_images_match_a_direct_sum(uvw, seed, shape, coarseness, accuracy):
    """Coarse pixels alias the long baselines, and widen the w-term until ducc0 takes over."""
    rng, baselines = np.random.default_rng(seed), uvw[seed::100]
    tile, data = Tile((56.3, -30.2), shape, coarseness * PIXEL), complex_noise(rng, len(baselines))
    y, x = (rng.integers(side, size=40) for side in shape)
    direct = [
        np.vdot(operator.fringe(baselines, CENTRE, place), data).real for place in zip(*tile.to_sky(x, y), strict=True)
    ]
    error = operator.image(baselines, data, CENTRE, tile, accuracy)[y, x] - direct
    assert np.sqrt(np.mean(error**2)) < 2.5 * accuracy * np.sqrt(len(data))


def test_the_paper_s_observation_gets_the_paper_s_pixel_and_noise(paper_uvw):
    ones = np.ones(len(paper_uvw))
    assert len(paper_uvw) == 1_853_376
    assert choose_pixel(paper_uvw) / sphere.ARCSEC == pytest.approx(0.143, abs=0.001)
    briggs = Weighting("briggs", 128 * PIXEL, robust=-0.5).normalised(paper_uvw, ones, ones)
    assert 556 * np.linalg.norm(briggs) == pytest.approx(0.71, rel=0.06)


def test_briggs_weights_run_from_uniform_to_natural(uvw):
    weight = np.random.default_rng(0).uniform(0.5, 2, len(uvw))

    def weights(scheme, robust=0.0):
        return Weighting(scheme, 128 * PIXEL, robust).normalised(uvw, weight, 1 / weight)

    np.testing.assert_allclose(weights("briggs", -5), weights("uniform"), rtol=1e-3)
    np.testing.assert_allclose(weights("briggs", 5), weight / weight.sum(), rtol=1e-3)
    cells = confusion.cells(uvw, 128 * PIXEL)
    totals = np.bincount(cells.index, weights("uniform"))
    np.testing.assert_allclose(totals[1:], totals[1], rtol=1e-4)


def test_the_stated_noise_matches_an_image_of_noise_and_confusion(uvw):
    rng, width = np.random.default_rng(1), 2048 * PIXEL
    weight = rng.uniform(0.2, 5, len(uvw))
    sky = Tile(CENTRE, (2048, 2048), PIXEL)
    confused = operator.predict(uvw, rng.standard_normal(sky.shape) / 4000, CENTRE, sky, 1e-3)
    data = confused + complex_noise(rng, len(uvw)) / np.sqrt(weight)
    # The weights are given a wrong scale, as in real sets.
    variance = confusion.variance_of(uvw, data, 777 * weight, width / 2)
    scatter = {}
    for scheme in ("optimal", "natural"):
        weights = Weighting(scheme, 128 * PIXEL, taper=0.7).normalised(uvw, weight, variance)
        tile = Tile(CENTRE, (1024, 1024), PIXEL)
        scatter[scheme] = operator.image(uvw, data * weights, CENTRE, tile, 1e-3).std()
        psf, noise = psf_and_noise(Coverage.sharp(uvw, CENTRE), weights, variance, tile, 0, 128)
        assert psf[128, 128] == pytest.approx(1, abs=1e-3)
        assert np.sqrt(noise[128, 128]) == pytest.approx(scatter[scheme], rel=0.15)
    assert scatter["optimal"] < 0.8 * scatter["natural"]


def test_thermal_noise_is_measured_under_a_bright_source_and_relative_weights(paper_uvw):
    rng = np.random.default_rng(2)
    weight = rng.choice([1.0, 4.0], len(paper_uvw))
    data = 5 * operator.fringe(paper_uvw, CENTRE, (56.2, -30.1)) + complex_noise(rng, len(weight)) / np.sqrt(weight)
    assert unit_weight_noise(
        Visibilities(**vars(Coverage.sharp(paper_uvw, CENTRE)), data=data, weight=9 * weight), 0.019
    ) == pytest.approx(3, rel=0.05)


def test_the_main_lobe_of_a_gaussian():
    y, x = np.mgrid[-32:32, -32:32]
    along, across = (x + y) / 2**0.5, (x - y) / 2**0.5
    e, fwhm = main_lobe(np.exp(-(along**2) / 72 - across**2 / 8))
    assert (e, fwhm) == pytest.approx((0.5j, 2.3548 * 12**0.5), rel=1e-3)


@pytest.mark.parametrize(("count", "fewest", "most"), [(0, 0, 0), (20, 12, 20), (15_000, 36, 100)])
def test_tiling_covers_each_source_once_and_shares_no_chunk(count, fewest, most):
    ra, dec = sphere.from_plane(*np.radians(np.random.default_rng(0).uniform(-0.5, 0.5, (2, count))), (0.1, -85.0))
    tiling = plan_tiles(ra, dec, (0.1, -85.0), PIXEL, 128, 1_853_376)
    assert sorted(tiling.order) == list(range(count))
    assert fewest <= sum(len(batch.tiles) for batch in tiling.batches) <= most
    for batch in tiling.batches:
        assert batch.first_row % tiling.chunk == 0
        for tile, members in zip(
            batch.tiles, np.split(tiling.order[batch.rows], np.cumsum(batch.counts)), strict=False
        ):
            corners, places = facet_corners(tile, ra[members], dec[members], 128)
            assert (corners >= 0).all() and (corners + 128 <= tile.shape[::-1]).all()
            assert np.abs(places - 64).max() <= 0.5
