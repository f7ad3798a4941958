"""Run the networks on facets that share a PSF."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, fft

from radshear.models import stamps
from radshear.models.chain import Chain
from radshear.models.stamps import Stamps
from radshear.models.trial import run_trial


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


@contextmanager
def exactly() -> Iterator[None]:
    """No gradients, and no TF32: it keeps three digits, which would make a GPU's shapes differ from a CPU's."""
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


class Instrument:
    """The networks, set up for one PSF. Call its methods within `exactly`."""

    def __init__(self, chain: Chain, psf: Tensor, noise: Tensor) -> None:
        """`psf` and the noise's autocovariance are (2m, 2m), for m×m facets."""
        self.chain, self.device = chain, chain.psf_range.device
        self.psf = psf.to(self.device)
        self.beams = stamps.beams_of(torch.stack([psf, noise])[None].to(self.device), chain.architecture.stamp_size)
        with exactly():
            self.trial = run_trial(chain, self.psf, self.beams)

    def whiten(self, dirty: Tensor, position: Tensor) -> Stamps:
        """`dirty` is (galaxy, m, m), and `position` each galaxy's (x, y) in it."""
        return stamps.whiten(dirty.to(self.device), self.beams, position.to(self.device))

    def shapes(self, seen: Stamps, reconstruction: Tensor, deblended: Tensor) -> tuple[Tensor, Tensor]:
        """e and its error."""
        return self.trial.correct(*self.chain.measure(seen, reconstruction, deblended))

    def measure(self, dirty: Tensor, position: Tensor) -> Measured:
        seen = self.whiten(dirty, position)
        images = self.chain.reconstruct(seen)
        reconstruction, deblended = (image[:, 0] * seen.unit[:, None, None] for image in images)
        residual = dirty.to(self.device) - _dirty_image(reconstruction, position.to(self.device), self.psf)
        familiar = torch.full((len(dirty),), self.trial.familiar)
        return Measured(reconstruction, deblended, residual, *self.shapes(seen, *images), familiar)


def in_batches(work: Callable[[slice], Sequence[Tensor]], count: int, batch_size: int) -> tuple[list[Tensor], int]:
    """What `work` returns for `count` rows, on the CPU, and the batch size that fitted the device."""
    parts, done = [], 0
    while done < count:
        try:
            with exactly():
                parts.append([tensor.cpu() for tensor in work(slice(done, done + batch_size))])
        except torch.OutOfMemoryError:
            if batch_size == 1:
                raise
            batch_size = (min(batch_size, count - done) + 1) // 2
        else:
            done += batch_size
    return [torch.cat(column) for column in zip(*parts, strict=True)], batch_size


def measure_facets(
    chain: Chain, dirty: Tensor, position: Tensor, psf: Tensor, noise: Tensor, batch_size: int = 16
) -> tuple[Measured, int]:
    """Measure on the chain's device, from and to the CPU. Also returns the batch size that fitted there."""
    instrument = Instrument(chain, psf, noise)
    columns, batch_size = in_batches(
        lambda rows: instrument.measure(dirty[rows], position[rows]), len(dirty), batch_size
    )
    return Measured(*columns), batch_size


def _dirty_image(stamp: Tensor, position: Tensor, psf: Tensor) -> Tensor:
    size, padded = stamp.shape[-1], psf.shape[-1]
    offset = position * 2 * size / padded - (size - 1) / 2
    low = fft.rfft2(stamp, (2 * size, 2 * size)) * stamps.shift(offset, 2 * size) * stamps.band(2 * size, stamp.device)
    low *= stamps.low_frequencies(fft.rfft2(fft.ifftshift(psf)), 2 * size)
    spectrum = torch.cat([low[:, :size], low.new_zeros(len(low), padded - 2 * size, size + 1), low[:, size:]], dim=1)
    return fft.irfft2(spectrum, (padded, padded))[:, : padded // 2, : padded // 2]
