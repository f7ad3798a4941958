import subprocess
import sys

import galsim
import numpy as np
import pytest
import torch

from radshear.models import facets as facets_module
from radshear.models import weight_files
from radshear.models.hqs import data_step
from radshear.models.loading import load_chain
from radshear.models.training.galaxies import galaxy_spectra


def measure_facets(*arguments):
    return facets_module.measure_facets(*arguments)[0]


def facets_of(images, shears, seed=0, snr=100):
    """GalSim galaxies convolved with a PSF, plus its noise."""
    rng = np.random.default_rng(seed)
    psf, power = (np.fft.rfft2(np.fft.ifftshift(image.numpy())).real for image in images)
    position = 64 + rng.uniform(-0.5, 0.5, (len(shears), 2))
    facets = []
    for e, (x, y) in zip(shears, position, strict=True):
        galaxy = galsim.Sersic(1.2, half_light_radius=6).shear(g1=e.real, g2=e.imag)
        sky = np.fft.rfft2(
            galaxy.drawImage(nx=256, ny=256, scale=1, method="no_pixel", offset=(x - 127.5, y - 127.5)).array
        )
        sky *= snr * 256 / np.sqrt(2 * (np.abs(sky) ** 2 * psf).sum())
        noise = np.fft.rfft2(rng.standard_normal((256, 256))) * np.sqrt(power.clip(0))
        facets.append(np.fft.irfft2(sky * psf + noise)[:128, :128])
    return torch.tensor(np.array(facets)).float(), torch.tensor(position).float(), *images


@pytest.fixture(scope="module")
def facets(images):
    return facets_of(images, [0.4, 0.4j, -0.3 + 0.2j, 0j, -0.1 - 0.6j])


def test_the_shipped_networks_measure_galsim_s_ellipticities(chain, facets):
    result = measure_facets(chain, *facets)
    assert result.e.numpy() == pytest.approx(np.array([[0.4, 0], [0, 0.4], [-0.3, 0.2], [0, 0], [-0.1, -0.6]]), abs=0.1)
    assert result.familiar.all()
    assert (result.residual[:, 54:74, 54:74].mean((1, 2)).abs() < 0.1 * facets[0][:, 54:74, 54:74].mean((1, 2))).all()


@pytest.mark.parametrize(
    ("change", "place", "signs"),
    [
        (lambda image: image.transpose(-2, -1).flip(-1), lambda x, y: (127 - y, x), (-1, -1)),
        (lambda image: image.flip(-2, -1), lambda x, y: (127 - x, 127 - y), (1, 1)),
        (lambda image: image.flip(-1), lambda x, y: (127 - x, y), (1, -1)),
        (lambda image: image.flip(-2), lambda x, y: (x, 127 - y), (1, -1)),
        (lambda image: image.transpose(-2, -1), lambda x, y: (y, x), (-1, 1)),
    ],
    ids=["quarter turn", "half turn", "mirror x", "mirror y", "diagonal"],
)
def test_the_whole_chain_is_equivariant(chain, facets, change, place, signs):
    dirty, position, *beams = facets
    turned_beams = [torch.nn.functional.pad(change(beam[1:, 1:]), (1, 0, 1, 0)) for beam in beams]
    before = measure_facets(chain, *facets)
    after = measure_facets(chain, change(dirty), torch.stack(place(*position.T), dim=1), *turned_beams)
    assert (after.e - before.e * torch.tensor(signs)).abs().max() < 1e-5
    assert (after.e_err - before.e_err).abs().max() < 1e-5


def test_shapes_do_not_depend_on_the_unit_of_flux(chain, facets):
    dirty, position, psf, noise = facets
    before, after = measure_facets(chain, *facets), measure_facets(chain, dirty * 1e-6, position, psf, noise * 1e-12)
    assert (after.e - before.e).abs().max() < 1e-4
    assert after.deblended.sum((1, 2)).numpy() == pytest.approx(1e-6 * before.deblended.sum((1, 2)).numpy(), rel=1e-3)


def test_errors_are_honest_and_only_noisy_shapes_are_shrunk(chain, examples):
    e, error, _ = chain.measure(examples.stamps, *chain.reconstruct(examples.stamps))
    good = error < 0.2
    true, difference = examples.ellipticity[good], (e - examples.ellipticity)[good]
    assert good.sum() > 300
    assert (difference / error[good, None]).std() == pytest.approx(1, abs=0.12)
    for members, limit in ((error[good] < 0.1, 0.03), (error[good] < 0.2, 0.08)):
        assert abs((difference * true)[members].sum() / true[members].square().sum()) < limit


def test_the_stated_error_does_not_follow_the_noise_in_the_shape(chain, images):
    """Or a cut on it would keep the galaxies that noise has made rounder."""
    result = measure_facets(chain, *facets_of(images, [0.2 + 0j] * 200, snr=13))
    assert np.corrcoef(result.e_err, result.e.norm(dim=1))[0, 1] < 0.4


def test_each_stage_brings_the_stamp_nearer_the_truth(chain, examples):
    reconstruction, deblended = chain.reconstruct(examples.stamps)
    power = examples.isolated.square().sum((1, 2, 3))
    blends = (examples.blended - examples.isolated).square().sum((1, 2, 3)) > 0.3 * power

    def error(image, truth):
        return (image - truth).square().sum((1, 2, 3)) / truth.square().sum((1, 2, 3))

    dirty, response = examples.stamps[:2]
    filtered = (data_step(response * torch.fft.rfft2(dirty), response, 0 * dirty, 2.0**n) for n in range(-2, 6))
    best_filter = min(error(image, examples.blended).median() for image in filtered)
    assert error(reconstruction, examples.blended).median() < 0.5 * best_filter
    assert (
        error(deblended, examples.isolated)[blends].median()
        < 0.75 * error(reconstruction, examples.isolated)[blends].median()
    )


def test_the_data_step_minimises_its_objective():
    dirty, prior, kernel = torch.randn(3, 1, 1, 16, 16, generator=torch.Generator().manual_seed(0))
    response = torch.fft.rfft2(kernel).abs()
    x = data_step(response * torch.fft.rfft2(dirty), response, prior, torch.tensor(0.7)).requires_grad_()
    (
        (dirty - torch.fft.irfft2(response * torch.fft.rfft2(x))).square().sum() + 0.7 * (x - prior).square().sum()
    ).backward()
    assert x.grad.abs().max() < 1e-3


def test_training_galaxies_match_galsim(bank):
    spectrum = galaxy_spectra(bank, torch.tensor([[1, 0, 0, 3.0, 1.7, 0.3, -0.4]]), 32)[0]
    galaxy = galsim.Sersic(1.7, half_light_radius=3).shear(g1=0.3, g2=-0.4)
    expected = [
        [galaxy.kValue(2 * np.pi * kx, 2 * np.pi * ky).real for kx in np.fft.rfftfreq(32)] for ky in np.fft.fftfreq(32)
    ]
    assert spectrum.numpy() == pytest.approx(np.array(expected), abs=2e-4)


def test_training_noise_is_white_once_whitened(examples):
    stamps = examples.stamps
    noise = stamps.dirty - torch.fft.irfft2(stamps.observe(examples.blended))
    power = torch.fft.rfft2(noise, norm="ortho").abs().square().median(dim=0).values[0] / np.log(2)
    assert np.quantile(power[2:22, 2:22], [0.05, 0.95]) == pytest.approx(1, abs=0.25)


def test_inference_needs_neither_escnn_nor_the_rest_of_the_package():
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['escnn', 'casacore', 'ducc0', 'galsim', 'distributed']));"
        "import radshear.models.training.loop, radshear.models.facets;"
        "from radshear.models.loading import load_chain; load_chain()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_shipped_weights_are_small():
    assert sum(path.stat().st_size for path in weight_files.SHIPPED.iterdir()) < 25e6


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA card")
def test_a_gpu_gives_the_same_shapes(chain, facets):
    on_card = measure_facets(load_chain(), *facets)
    assert (on_card.e - measure_facets(chain, *facets).e).abs().max() < 1e-3


def test_the_batch_halves_until_it_fits(chain, facets, monkeypatch):
    whole, measure = measure_facets(chain, *facets), facets_module.Instrument.measure

    def small_card(instrument, dirty, *rest):
        if len(dirty) > 2:
            raise torch.OutOfMemoryError
        return measure(instrument, dirty, *rest)

    monkeypatch.setattr(facets_module.Instrument, "measure", small_card)
    result, batch_size = facets_module.measure_facets(chain, *facets, batch_size=64)
    assert batch_size == 2
    assert (result.e - whole.e).abs().max() < 1e-5
