"""The share that fits leave in a residual, against least squares, where it is known."""

import galsim
import numpy as np
import pytest

from radshear.pipeline.imaging import confusion
from radshear.pipeline.sky import retention, uncertainty

WIDTH = 1e-2


def coverage(rng, count):
    return np.column_stack([rng.uniform(-4e4, 4e4, (count, 2)), np.zeros(count)])


def share_left(uvw, residual, cautious):
    grid, ring, ones = confusion.cells(uvw, WIDTH), confusion.rings(uvw), np.ones(len(uvw))
    power = confusion.cell_power(residual, ones, grid)
    sums = retention.tally(power, cautious * ones, retention.hidden(uvw, WIDTH), grid, ring)
    return retention.measured(sums, cautious * ones, ring).mean()


@pytest.mark.parametrize("absorbed", [0.0, 0.1, 0.25])
def test_hidden_cells_tell_what_least_squares_absorbed(absorbed):
    """Each group of samples has its own linear model, which absorbs its parameters over its fitted samples."""
    rng, size = np.random.default_rng(0), 60
    uvw = coverage(rng, 4000 * size)
    seen = ~retention.hidden(uvw, WIDTH).reshape(-1, size, 1)
    design = rng.standard_normal((len(seen), size, round(absorbed * size)))
    noise = rng.standard_normal((len(seen), size, 2))
    residual = (noise - design @ np.linalg.pinv(design * seen) @ noise).reshape(-1, 2) @ (1, 1j)
    assert share_left(uvw, residual, cautious=0.7) == pytest.approx(1 - absorbed, abs=0.03)


def test_with_too_few_cells_a_slight_share_stays_slight():
    rng = np.random.default_rng(1)
    assert share_left(coverage(rng, 300), rng.standard_normal((300, 2)) @ (1, 1j), 0.98) == pytest.approx(
        0.99, abs=2e-3
    )


def test_a_cell_and_its_mirror_are_hidden_together():
    uvw = coverage(np.random.default_rng(2), 100_000)
    hidden = retention.hidden(uvw, WIDTH)
    assert hidden.mean() == pytest.approx(1 / retention.ONE_IN, rel=0.1)
    assert (hidden == retention.hidden(-uvw, WIDTH)).all()


def leverage(k, g1):
    """Each sample's diagonal of the hat matrix, for a Sérsic profile's seven parameters, by GalSim."""

    def model(flux, x, y, radius, e1, e2, index):
        galaxy = galsim.Sersic(index, half_light_radius=radius, flux=flux).shear(g1=e1, g2=e2).shift(x, y)
        values = np.array([galaxy.kValue(*place) for place in 2 * np.pi * k])
        return np.concatenate([values.real, values.imag])

    truth = np.array([1, 0, 0, 2.5, g1, 0, 1.25])
    design = np.column_stack([model(*truth + step) - model(*truth - step) for step in 0.02 * np.eye(7)])
    return np.square(np.linalg.qr(design).Q).sum(axis=1).reshape(2, -1).mean(axis=0)


def test_a_shear_stretches_what_a_fit_absorbs_as_least_squares_says():
    side = np.linspace(-0.5, 0.5, 60)
    k = np.stack(np.meshgrid(side, side[30:]), axis=-1).reshape(-1, 2)
    k = k[np.hypot(*k.T) < 0.5]
    radius, harmonic = np.hypot(*k.T), np.cos(2 * np.arctan2(k[:, 1], k[:, 0]))
    change, ring = (leverage(k, 0.02) - leverage(k, -0.02)) / 0.04, np.digitize(radius, uncertainty.EDGES) - 1
    expected = [np.mean(2 * (change * harmonic)[ring == number]) for number in range(4, 9)]

    sample = np.column_stack([k * 1e5, np.zeros(len(k))])
    sums = confusion.profile_sums(radius * 1e5, confusion.rings(sample), *np.ones((4, len(k))))
    density = confusion.weight_profile(sums, np.array([0.2, 0.3]) * 1e5)[0].mean() * 1e10
    assert density == pytest.approx(len(k) / (np.pi / 4), rel=0.1)
    profile = np.array([[1e3, 0, 0, np.log(2.5), 0, 0, np.log(1.25)]])
    found = uncertainty.error_stretch(profile, np.full(uncertainty.FREQUENCY.shape, density))
    assert found[4:] == pytest.approx(expected, abs=0.15 * np.abs(expected).max())
