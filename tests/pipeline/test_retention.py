"""The share that fits leave in a residual, against least squares, where it is known."""

import numpy as np
import pytest

from radshear.pipeline.imaging import confusion
from radshear.pipeline.sky import retention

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
