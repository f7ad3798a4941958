import galsim
import numpy as np
import pytest
import torch
from astropy.table import Table
from scipy import spatial

from radshear.catalogues import sphere
from radshear.catalogues.errors import InputError
from radshear.models.architecture import Architecture
from radshear.models.training.draw import Scenes
from radshear.models.training.sources import patches_of
from radshear.pipeline.simulation import bank, morphology, patches
from radshear.pipeline.simulation.layout import read_layout
from radshear.pipeline.simulation.observation import draw_sky
from radshear.pipeline.simulation.settings import Simulation

PIXEL = patches.PIXEL / sphere.ARCSEC


def test_true_stamps_are_galsim_s_and_training_draws_the_same(galaxies, small_array):
    sky = galaxies([(0, 0, 60, 0.9, 0.3j, 1.2), (1.5, 1, 5, 0.5, -0.2 + 0j, 1), (60, 0, 80, 1, 0j, 1)])
    target = galsim.Sersic(1.2, half_light_radius=0.9, flux=60e-6).shear(g2=0.3)
    other = galsim.Sersic(1, half_light_radius=0.5, flux=5e-6).shear(g1=-0.2).shift(-1.5, 1)
    alone, both = (
        one.drawImage(nx=128, ny=128, scale=PIXEL, method="no_pixel").array for one in (target, target + other)
    )
    stamps = patches.true_stamps(sky, np.array([0, 2]))
    assert np.linalg.norm(stamps.blended[0] - both) < 0.02 * np.linalg.norm(both)
    assert stamps.blendedness == pytest.approx([1 - np.vdot(alone, alone) / np.vdot(alone, both), 0], abs=5e-4)

    rows, casts = patches.casts(sky, 1)
    scenes = Scenes(bank.bank_of([bank.paper_beams(read_layout(small_array))], 128), Architecture(binning=1))
    examples = scenes.observe(torch.from_numpy(casts), scenes.observations(2, variety=0))
    drawn = (examples.blended[0, 0] * examples.stamps.unit[0] * patches.NOISE).numpy()
    assert list(rows) == [0, 2] and np.abs(drawn - stamps.blended[0]).max() < 0.01 * both.max()


def test_patches_of_a_t_recs_file_share_no_galaxy(tmp_path):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(-1, 1, (2, 4000))
    Table(
        {"I1400": rng.uniform(0.01, 0.1, 4000), "x_coord": x, "y_coord": y, "size": x * 0 + 1, "e1": x * 0, "e2": x * 0}
    ).write(tmp_path / "wide.fits")
    ids = np.concatenate([patch["id"] for patch in patches.wide_set(4, catalogue=tmp_path / "wide.fits")])
    assert len(set(ids)) == len(ids) > 3990
    with pytest.raises(InputError, match="holds 4 patches"):
        list(patches.wide_set(5, catalogue=tmp_path / "wide.fits"))


@pytest.mark.parametrize("count", [4, 5, 9, 10, 11, 12, 86, 150])
def test_each_use_has_patches_of_its_own(count):
    parts = [patches_of(part, count) for part in ("images", "validation", "tuning", "shapes")]
    assert all(parts) and [patch for part in parts for patch in part] == list(range(count))
    assert count != 86 or list(map(len, parts)) == [40, 5, 1, 40]


def test_the_deep_set_is_clustered():
    def pairs(sky):
        return (
            len(spatial.KDTree(sphere.unit_vectors(sky["ra"], sky["dec"])).query_pairs(3 * sphere.ARCSEC))
            / len(sky) ** 2
        )

    assert pairs(patches.deep_set(0.4)) > 1.05 * pairs(next(patches.wide_set(1, 0.4)))


def test_clumps_and_nuclei_keep_a_galaxy_s_flux_and_on_average_its_shape():
    sky = draw_sky(Simulation(field_size=0.1, clumpy=1, nucleated=0.5), np.random.default_rng(0))
    sky["e1"], sky["e2"], sky["hlr"] = 0.3, -0.2, 1.0
    parts = morphology.components(sky, 0)
    assert np.bincount(parts["id"], parts["flux"]) == pytest.approx(np.asarray(sky["flux"]))
    east, north, _ = np.einsum(
        "gij,gj->ig", sphere.axes(sky["ra"], sky["dec"])[parts["id"]], sphere.unit_vectors(parts["ra"], parts["dec"])
    )
    chi = np.sum((1j * north - east) ** 2) / np.sum(east**2 + north**2)
    assert chi / (1 + np.sqrt(1 - abs(chi) ** 2)) == pytest.approx(0.3 - 0.2j, abs=0.015)
