import galsim
import numpy as np
import pytest
import torch
from torch import fft

from radshear.models import shearing, stamps


@pytest.fixture(scope="module")
def beams(images):
    return stamps.beams_of(torch.stack(images)[None], 64)


@pytest.fixture(scope="module")
def shearer(beams):
    return shearing.Shearer(beams, shearing.Crowd())


def whitened(beams, dirty):
    return stamps.whiten(dirty[:, :128, :128], beams, torch.full((len(dirty), 2), 63.5)).dirty


@pytest.mark.parametrize("radius", [2, 5, 10])
@pytest.mark.parametrize("g", [(0.01, 0), (0, -0.01)])
def test_a_stamp_changes_as_galsim_s_sheared_galaxy_does(images, beams, shearer, radius, g):
    disc = galsim.Sersic(1.3, half_light_radius=radius).shear(g1=0.2, g2=-0.1)
    galaxy = disc + galsim.Gaussian(sigma=1.5, flux=0.1).shift(radius / 2, 1)
    drawn = [
        galaxy.shear(g1=sign * g[0], g2=sign * g[1]).shift(63.5, 63.5).drawKImage(nx=256, ny=256, scale=2 * np.pi / 256)
        for sign in (0, 1, -1)
    ]
    skies = fft.ifftshift(torch.tensor(np.array([image.array for image in drawn], np.complex64)), (1, 2))[..., :129]
    plain, plus, minus = whitened(beams, fft.irfft2(skies * fft.rfft2(fft.ifftshift(images[0]))))
    true, found = (plus - minus) / 2, shearer.change(plain[None], torch.tensor([g]))
    assert (found * true).sum() / true.square().sum() == pytest.approx(1, abs=0.02)


def test_the_probes_undo_what_shearing_does_to_the_noise(images, beams, shearer):
    """Seen through a disc and its two quadrupoles, whose noise a shear would otherwise correlate."""
    torch.manual_seed(0)
    power = stamps.beams_of(torch.stack(images)[None], 128).noise.sqrt()
    noise = torch.cat([whitened(beams, fft.irfft2(fft.rfft2(torch.randn(500, 256, 256)) * power)) for _ in range(8)])
    y, x = torch.meshgrid(*[torch.arange(64) - 31.5] * 2, indexing="ij")
    disc = torch.exp(-(x**2 + y**2) / 18)
    views = torch.stack([disc, disc * (x**2 - y**2) / 9, disc * 2 * x * y / 9]).flatten(1).T
    wrong = (
        (noise.flatten(1) @ views).T
        @ (shearer.change(noise, shearer.shears[:1].expand(4000, 2)).flatten(1) @ views)
        / 4000
    )
    first, opposite = ((probes @ views).T @ (probes @ views) for probes in shearer.probes[[0, 2]])
    assert ((first - opposite) / 2)[0, 1:] == pytest.approx(-(wrong + wrong.T)[0, 1:], rel=0.15)


@pytest.mark.parametrize("direction", [0, 1])
def test_what_other_fits_absorb_stretches_as_a_profile_does(beams, shearer, direction):
    """So a share that is kept with the opposite log slope to a Gaussian's undoes the Gaussian's shear."""
    kx, ky = stamps.frequencies(128, torch.device("cpu"))
    exponent = (2 * np.pi * 1.5) ** 2 * (kx**2 + ky**2)
    sky = (torch.exp(-exponent / 2) * stamps.shift(torch.full((1, 2), 31.5), 128))[None]
    seen = shearer.blank._replace(dirty=shearer.show(sky))
    arguments = seen, 0 * sky, 0 * sky, torch.tensor([direction]), torch.zeros(1, shearer.probes.shape[1])
    plain, crowded = (
        one.pair(*arguments)[0] - seen.dirty
        for one in (shearer, shearing.Shearer(beams, shearing.Crowd(kept=exponent)))
    )
    assert (crowded * plain).sum() / plain.square().sum() == pytest.approx(0, abs=0.05)
