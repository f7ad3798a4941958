import galsim
import numpy as np
import pytest
import torch

from radshear.models import evidence, matching, stamps
from radshear.models.architecture import Architecture
from radshear.models.layers import channels
from radshear.models.training import bias, turned
from radshear.models.training.draw import Scenes
from radshear.pipeline.simulation.bank import bank_of, paper_beams
from radshear.pipeline.simulation.layout import read_layout


@pytest.fixture(scope="module")
def foreshortened():
    """A PSF with e1 = -0.11, and its noise's autocovariance."""
    pair = paper_beams(read_layout("ska-mid"), 10, (-2, 2), "optimal")
    return torch.stack([torch.from_numpy(image / image.max()) for image in pair])


def stamps_of(galaxies, beams, snr, noise=None):
    """GalSim's drawings through a PSF. The first has this signal-to-noise ratio. `noise` is white, one for each."""
    psf, power = (part[0].numpy() for part in stamps.beams_of(beams[None], 128)[:2])
    drawn = [one.drawImage(nx=256, ny=256, scale=1, method="no_pixel", offset=(0.5, 0.5)).array for one in galaxies]
    sky = np.fft.rfft2(np.roll(drawn, (-64, -64), (1, 2)))
    dirty = sky * psf * snr * 256 / np.sqrt(2 * (np.abs(sky[0]) ** 2 * psf).sum())
    if noise is not None:
        dirty = dirty + np.fft.rfft2(noise) * np.sqrt(power)
    facets = torch.from_numpy(np.fft.irfft2(dirty)[:, :128, :128]).float()
    return stamps.whiten(facets, stamps.beams_of(beams[None], 64), torch.full((len(facets), 2), 64.0))


@pytest.mark.parametrize("power", [1.0, 1.5, 3.0])
def test_the_disc_is_galsim_s_spergel_profile(power):
    k = np.linspace(0, 3, 20)
    expected = [galsim.Spergel(power - 1, half_light_radius=2).kValue(value, 0).real for value in k]
    assert matching.disc(torch.tensor(2 * k) ** 2, power).numpy() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("radius", [4, 10, 20])
def test_a_match_finds_a_disc_s_shape_through_an_elliptical_psf(foreshortened, monkeypatch, radius):
    monkeypatch.setattr(matching, "STEPS", 8)
    true = np.array([[0, 0], [0.4, 0], [-0.4, 0], [0.1, -0.3]])
    galaxies = [galsim.Exponential(half_light_radius=radius).shear(g1=e1, g2=e2).shift(0.6, -0.4) for e1, e2 in true]
    result = matching.match(stamps_of(galaxies, foreshortened, 250), torch.zeros(4, 2), torch.full((4,), 1.5))
    assert matching.ellipticity(result.profile[:, matching.SHAPE]).numpy() == pytest.approx(true, abs=0.003)
    assert 2 * result.profile[:, matching.RADIUS].exp().numpy() == pytest.approx(radius, rel=0.03)
    assert 2 * result.profile[:, matching.PLACE].numpy() == pytest.approx(np.tile([0.6, -0.4], (4, 1)), abs=0.05)


def test_a_match_s_error_is_the_scatter_of_its_shapes(foreshortened):
    noise = np.random.default_rng(0).standard_normal((300, 256, 256))
    seen = stamps_of([galsim.Exponential(half_light_radius=8).shear(g1=0.2)], foreshortened, 50, noise)
    first = torch.tensor([0.2, 0]).expand(300, 2)
    found = evidence.gather(matching.match(seen, first, torch.full((300,), 1.4)), first, torch.full((300,), 0.04))
    assert found.features.shape[1] == channels(evidence.FIELDS)
    assert ((found.e - first) / found.error[:, None]).std() == pytest.approx(1, abs=0.1)


def test_the_shipped_chain_does_not_lean_with_an_elliptical_psf(chain, foreshortened):
    """Pairs turned by 90° cancel the shapes, and opposite noises their own first order."""
    noise = np.random.default_rng(1).standard_normal((48, 256, 256))
    shapes = []
    for e1, sign in ((0.15, 1), (0.15, -1), (-0.15, 1), (-0.15, -1)):
        seen = stamps_of([galsim.Sersic(1.3, half_light_radius=12).shear(g1=e1)], foreshortened, 35, sign * noise)
        shapes.append(chain.measure(seen, *chain.reconstruct(seen))[0])
    assert torch.cat(shapes).mean(0).abs().max() < 0.003


def test_turned_fours_cancel_their_shapes_and_most_of_their_noise(chain, bank):
    torch.manual_seed(4)
    examples = turned.draw_turned(Scenes(bank, chain.architecture), 48, bright_share=0)
    e, error = chain.measure(examples.stamps, *chain.reconstruct(examples.stamps))[:2]
    true = examples.target[:, -2:]
    assert true.unflatten(0, (turned.VERSIONS, -1)).mean(0).abs().max() < 1e-6
    pulls = e.unflatten(0, (turned.VERSIONS, -1)).mean(0) / error.unflatten(0, (turned.VERSIONS, -1)).mean(0)[:, None]
    # Four independent noises would leave half.
    assert pulls.abs().median() < 0.2 * ((e - true) / error[:, None]).abs().median()


def test_the_leak_vanishes_for_a_round_psf_and_is_slight_for_an_elliptical_one(chain, foreshortened):
    leaks = []
    for beams in (foreshortened, (foreshortened + turned.turned(foreshortened)) / 2):
        seen = stamps_of([galsim.Exponential(half_light_radius=r) for r in (4, 8, 16)], beams, 20)
        terms = chain.shape.refined(seen, *chain.shape.inputs(seen, *chain.reconstruct(seen)))[3]
        leaks.append(chain.shape.leak(*terms).abs().max())
    assert leaks[1] < 1e-5 < leaks[0] < 0.01


def test_a_stamp_of_noise_alone_or_of_nothing_is_not_measured(chain, foreshortened):
    noise = np.random.default_rng(2).standard_normal((32, 256, 256))
    noise[0], noise[1] = 0, np.nan
    seen = stamps_of([galsim.Exponential(half_light_radius=8)], foreshortened, 0, noise)
    assert not (chain.measure(seen, *chain.reconstruct(seen))[1] < 0.35).any()


def test_the_loss_counts_a_bias_for_more_than_as_much_scatter():
    torch.manual_seed(0)
    count = 8192
    true, psf = 0.3 * torch.randn(count, 2), torch.randn(count, 40)
    target = torch.cat([20 + 30 * torch.rand(count, 1), 1 + torch.rand(count, 4), true], dim=1)
    error, weight, troubles = 0.05 + 1e-3 * torch.rand(count), torch.full((count,), 25.0), torch.zeros(count, 3) > 0

    def loss(offset):
        return bias.unbiased_loss(true + offset, error, error, weight, target, troubles, psf)

    scatter = loss(0.03 * torch.randn(count, 2))
    assert loss(0.1 * true) > 4 * scatter and loss(0.03 * psf[:, 10:12]) > 4 * scatter


def test_counted_neighbours_add_nothing_to_the_stated_noise(observations):
    """As it bears on a large galaxy's flux."""
    scenes, spreads = Scenes(bank_of(observations[:1], 64), Architecture()), []
    for counted in (False, True):
        torch.manual_seed(3)
        examples = scenes.draw(256, count_neighbours=counted)
        seen, disc = (
            examples.stamps,
            matching.disc(stamps.stretched_frequency(torch.tensor([4.0]), torch.zeros(1, 2), 64)),
        )
        left = (torch.fft.rfft2(seen.dirty) - seen.observe(examples.isolated)) * seen.dimming[:, None, None, None]
        spreads.append(torch.fft.irfft2(left * seen.response * disc)[..., 20:44, 20:44].std((1, 2, 3)).median())
    assert 0.8 < spreads[1] / spreads[0] < 0.97
