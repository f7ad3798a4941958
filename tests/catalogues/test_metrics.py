import numpy as np
import pytest
from scipy import stats

from radshear.catalogues.metrics import score


def test_biases_and_their_errors_match_a_regression():
    rng = np.random.default_rng(3)
    true = rng.normal(0, 0.25, (2000, 2))
    measured = true * (0.9, 1.05) + (0.02, -0.01) + rng.normal(0, 0.06, true.shape)
    scores = score(measured, true, np.full(len(true), 0.03))
    for axis in (0, 1):
        line = stats.linregress(true[:, axis], measured[:, axis])
        m, c = scores[f"m{axis + 1}"], scores[f"c{axis + 1}"]
        assert (m.value, c.value, scores[f"rho{axis + 1}"].value) == pytest.approx(
            (line.slope - 1, line.intercept, line.rvalue)
        )
        assert (m.error, c.error) == pytest.approx((line.stderr, line.intercept_stderr), rel=0.2)
    assert scores["m"].value == pytest.approx(-0.025, abs=0.012)
    assert scores["pull"].value == pytest.approx(scores["rms"].value / 0.03)
