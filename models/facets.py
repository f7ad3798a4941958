"""Run the networks on facets that share a PSF."""

from typing import NamedTuple

import torch
from torch import Tensor, fft

from radshear.models import stamps
from radshear.models.chain import Chain
from radshear.models.trial import Trial, run_trial


class Measured(NamedTuple):
    """One entry for each facet."""

    reconstruction: Tensor
    """(galaxy, n, n) in Jy a pixel, centred on the galaxy."""
    deblended: Tensor
    """Likewise."""
    residual: Tensor
    """The facet less the reconstruction's dirty image (Eq. 20), (galaxy, m, m) in Jy/beam."""
    e: Tensor
    """(galaxy, 2), on the facet's axes."""
    e_err: Tensor
    familiar: Tensor
    """Whether the PSF is like those trained on, and passed its trial."""


@torch.no_grad()
def measure_facets(
    chain: Chain, dirty: Tensor, position: Tensor, psf: Tensor, noise: Tensor, batch_size: int = 16
) -> tuple[Measured, int]:
    """Measure on the chain's device, from and to the CPU. Also returns the batch size that fitted there.

    `dirty` is (galaxy, m, m) and `position` each galaxy's (x, y); `psf` and `noise` are (2m, 2m).
    """
    device, parts, done = chain.psf_range.device, [], 0
    psf = psf.to(device)
    beams = stamps.beams_of(torch.stack([psf, noise.to(device)])[None], chain.architecture.stamp_size)
    # TF32 keeps three digits, which would make a GPU's shapes differ from a CPU's.
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        trial = run_trial(chain, psf, beams)
        while done < len(dirty):
            batch = slice(done, done + batch_size)
            try:
                result = _measure(chain, dirty[batch].to(device), position[batch].to(device), psf, beams, trial)
            except torch.OutOfMemoryError:
                if batch_size == 1:
                    raise
                batch_size = (min(batch_size, len(dirty) - done) + 1) // 2
                continue
            parts.append([tensor.cpu() for tensor in result])
            done += batch_size
    return Measured(*(torch.cat(column) for column in zip(*parts, strict=True))), batch_size


def _measure(
    chain: Chain, dirty: Tensor, position: Tensor, psf: Tensor, beams: stamps.Beams, trial: Trial
) -> Measured:
    seen = stamps.whiten(dirty, beams, position)
    images = chain.reconstruct(seen)
    e, e_err = trial.correct(*chain.measure(seen, *images))
    reconstruction, deblended = (image[:, 0] * seen.unit[:, None, None] for image in images)
    residual = dirty - _dirty_image(reconstruction, position, psf)
    return Measured(reconstruction, deblended, residual, e, e_err, torch.full((len(dirty),), trial.familiar))


def _dirty_image(stamp: Tensor, position: Tensor, psf: Tensor) -> Tensor:
    size, padded = stamp.shape[-1], psf.shape[-1]
    offset = position * 2 * size / padded - (size - 1) / 2
    low = fft.rfft2(stamp, (2 * size, 2 * size)) * stamps.shift(offset, 2 * size) * stamps.band(2 * size, stamp.device)
    low *= stamps.low_frequencies(fft.rfft2(fft.ifftshift(psf)), 2 * size)
    spectrum = torch.cat([low[:, :size], low.new_zeros(len(low), padded - 2 * size, size + 1), low[:, size:]], dim=1)
    return fft.irfft2(spectrum, (padded, padded))[:, : padded // 2, : padded // 2]
