"""What radshear 0.1.0 wrote, in `format-1`, and 0.2.0, in `format-2`, still opens."""

import shutil
from pathlib import Path

import pytest
import torch

from radshear import pipeline
from radshear.catalogues.errors import InputError
from radshear.catalogues.reading import read_catalogue
from radshear.models.facets import measure_facets
from radshear.models.loading import load_chain
from radshear.pipeline.config import resolve

OLD = Path(__file__).with_name("format-1")


@pytest.mark.parametrize(
    ("folder", "shape"), [("format-1", [0.1986, -0.1437, 0.2163]), ("format-2", [0.3152, -0.1230, 0.0623])]
)
def test_weights_give_what_they_gave(folder, shape):
    y, x = torch.meshgrid(torch.arange(256.0) - 128, torch.arange(256.0) - 128, indexing="ij")
    psf = torch.exp(-(x * x / 4 + y * y / 6))
    dirty = (20 * torch.exp(-((x + 0.3 * y) ** 2 / 60 + y * y / 20)) + torch.sin(x * y))[None, 64:192, 64:192]
    result, _ = measure_facets(load_chain(OLD.with_name(folder) / "weights"), dirty, torch.full((1, 2), 64.0), psf, psf)
    assert [*result.e[0], result.e_err[0]] == pytest.approx(shape, abs=2e-3)
    assert result.deblended.sum() == pytest.approx(700.6, rel=2e-3)


def test_a_configuration_keeps_its_values():
    config = resolve(OLD / "config.toml", (), {})
    assert (config.train.architecture.iterations, config.train.shape.blocks, config.sky.cycles) == (4, 56, 8)


def test_a_catalogue_opens_gets_a_report_and_is_not_taken_for_shear(tmp_path):
    for name in ("catalogue.fits", "summary.json"):
        shutil.copy(OLD / name, tmp_path)
    assert (abs(read_catalogue(tmp_path / "catalogue.fits")["fit_e1"]) < 2).sum() == 6
    assert {test.verdict for test in pipeline.report(tmp_path)} == {"not tested"}
    with pytest.raises(InputError, match="has no weights"):
        pipeline.shear(tmp_path)
