"""Run the networks on facets that share a PSF."""

from typing import NamedTuple

import torch
from torch import Tensor, fft

from radshear.models import moments, stamps
from radshear.models.chain import Chain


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
    """Whether the PSF is within the range that was trained on."""


def measure_in_batches(
    chain: Chain, dirty: Tensor, position: Tensor, psf: Tensor, noise: Tensor, batch_size: int
) -> tuple[Measured, int]:
    """`measure_facets` on the chain's device, from and to the CPU, and the batch size that fitted there."""
    device, parts, done = chain.psf_range.device, [], 0
    psf, noise = psf.to(device), noise.to(device)
    while done < len(dirty):
        batch = slice(done, done + batch_size)
        try:
            result = measure_facets(chain, dirty[batch].to(device), position[batch].to(device), psf, noise)
        except torch.OutOfMemoryError:
            if batch_size == 1:
                raise
            batch_size = (min(batch_size, len(dirty) - done) + 1) // 2
            continue
        parts.append([tensor.cpu() for tensor in result])
        done += batch_size
    return Measured(*(torch.cat(column) for column in zip(*parts, strict=True))), batch_size


@torch.no_grad()
def measure_facets(chain: Chain, dirty: Tensor, position: Tensor, psf: Tensor, noise: Tensor) -> Measured:
    """`dirty` is (galaxy, m, m) and `position` each galaxy's (x, y); `psf` and `noise` are (2m, 2m)."""
    response, power = (stamps.windowed_spectrum(image).expand(len(dirty), -1, -1) for image in (psf, noise))
    seen = stamps.whiten(dirty, response, power, position, chain.architecture.stamp_size)
    # TF32 keeps three digits, which would make a GPU's shapes differ from a CPU's.
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        reconstruction, deblended = chain.reconstruct(seen)
        e, e_err = chain.measure(seen, reconstruction, deblended)
    traits = moments.psf_traits(seen.response[:1])
    familiar = ((traits >= chain.psf_range[0]) & (traits <= chain.psf_range[1])).all().expand(len(dirty))
    reconstruction, deblended = (image[:, 0] * seen.unit[:, None, None] for image in (reconstruction, deblended))
    return Measured(reconstruction, deblended, dirty - _dirty_image(reconstruction, position, psf), e, e_err, familiar)


def _dirty_image(stamp: Tensor, position: Tensor, psf: Tensor) -> Tensor:
    size, padded = stamp.shape[-1], psf.shape[-1]
    offset = position * 2 * size / padded - (size - 1) / 2
    low = fft.rfft2(stamp, (2 * size, 2 * size)) * stamps.shift(offset, 2 * size) * stamps.band(2 * size, stamp.device)
    low *= stamps.low_frequencies(fft.rfft2(fft.ifftshift(psf)), 2 * size)
    spectrum = torch.cat([low[:, :size], low.new_zeros(len(low), padded - 2 * size, size + 1), low[:, size:]], dim=1)
    return fft.irfft2(spectrum, (padded, padded))[:, : padded // 2, : padded // 2]
