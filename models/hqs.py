"""Deconvolution by half-quadratic splitting with a plug-and-play prior (the paper's section 4.2)."""

import torch
from torch import Tensor, fft, nn
from torch.nn import functional

from radshear.models import orientation
from radshear.models.architecture import Architecture
from radshear.models.stamps import Stamps


def data_step(matched: Tensor, response: Tensor, prior: Tensor, penalty: Tensor) -> Tensor:
    """The image x that minimises |dirty - PSF * x|² + penalty·|x - prior|².

    `response` is the PSF's spectrum, and `matched` is the dirty image's spectrum times it. Where their grid
    is larger than the prior's, the prior is padded with zeros.
    """
    grid, size = response.shape[-2], prior.shape[-1]
    return fft.irfft2((matched + penalty * fft.rfft2(prior, (grid, grid))) / (response**2 + penalty))[..., :size, :size]


def _as_published(stamps: Stamps) -> tuple[Tensor, Tensor, Tensor]:
    """The dirty image with its noise coloured again, the padded spectrum of its PSF, and the peak taken out of that."""
    colour, size = torch.where(stamps.gain > 0, 1 / stamps.gain, 0), stamps.dirty.shape[-1]
    colour = colour / fft.irfft2(colour**2)[..., :1, :1].sqrt()
    psf = fft.irfft2(colour * stamps.response)
    peak = psf[..., :1, :1]
    padded = functional.pad(fft.fftshift(psf / peak, dim=(-2, -1))[..., 1:, 1:], [size // 2 + 1, size // 2] * 2)
    return fft.irfft2(colour * fft.rfft2(stamps.dirty)), fft.rfft2(fft.ifftshift(padded, dim=(-2, -1))).real, peak


class Deconvolver(nn.Module):
    """HQS-PnP with deepinv's DRUNet. λ, σ_1 and σ_K are parameters, so it can be trained unrolled."""

    def __init__(self, architecture: Architecture) -> None:
        from deepinv.models import DRUNet  # takes seconds to import

        super().__init__()
        self.iterations, self.published = architecture.iterations, architecture.data_step == "paper"
        self.exact = architecture.exact_residual and not self.published
        self.denoiser = DRUNet(1, 1, nc=architecture.denoiser_widths, nb=architecture.denoiser_blocks, pretrained=None)
        self.log_sigma = nn.Parameter(torch.tensor([1.0, 0.4]).log())
        self.log_lambda = nn.Parameter(torch.tensor(0.5).log())
        with torch.no_grad():
            # DRUNet starts with an output near zero. Starting near the identity trains faster.
            for parameter in self.denoiser.parameters():
                parameter *= 3
            self.denoiser.m_tail.weight *= 0.2
            self.denoiser.m_head.weight[0, 0, 1, 1] += 1
            self.denoiser.m_tail.weight[0, 0, 1, 1] += 1

    @torch.no_grad()
    def set_strengths(self, weight: float, first: float, last: float) -> None:
        """Set λ, and σ_1 and σ_K in units of the noise."""
        self.log_lambda.copy_(torch.tensor(weight).log())
        self.log_sigma.copy_(torch.tensor([first, last]).log())

    def forward(self, stamps: Stamps, order: Tensor | None = None) -> Tensor:
        """The deconvolved stamps, (galaxy, 1, n, n) in `stamps.unit`. The denoiser works in the orientation `order`."""
        estimate, response, peak = _as_published(stamps) if self.published else (stamps.dirty, stamps.response, 1.0)
        matched = response * fft.rfft2(estimate, (response.shape[-2],) * 2)
        if not self.iterations:
            return data_step(matched, response, 0 * estimate, self.log_lambda.exp()) / peak
        progress = torch.linspace(0, 1, self.iterations, device=response.device)
        data = matched
        for number, sigma in enumerate(torch.lerp(self.log_sigma[0], self.log_sigma[1], progress).exp()):
            if self.exact and number:
                matched = data + response * (response * fft.rfft2(estimate) - stamps.observe(estimate))
            estimate = data_step(matched, response, estimate, self.log_lambda.exp() / sigma**2)
            estimate = orientation.restore(self.denoiser(orientation.rearrange(estimate, order), sigma).float(), order)
        return estimate / peak
