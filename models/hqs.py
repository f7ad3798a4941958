"""Deconvolution by half-quadratic splitting with a plug-and-play prior (the paper's section 4.2)."""

import torch
from torch import Tensor, fft, nn

from radshear.models.architecture import Architecture
from radshear.models.stamps import Stamps


def data_step(matched: Tensor, response: Tensor, prior: Tensor, penalty: Tensor) -> Tensor:
    """The image x that minimises |dirty - PSF * x|² + penalty·|x - prior|².

    `response` is the PSF's spectrum, and `matched` is the dirty image's spectrum times it.
    """
    return fft.irfft2((matched + penalty * fft.rfft2(prior)) / (response**2 + penalty))


class Deconvolver(nn.Module):
    """HQS-PnP with deepinv's DRUNet. It is trained unrolled, together with λ, σ_1 and σ_K."""

    def __init__(self, architecture: Architecture) -> None:
        from deepinv.models import DRUNet  # takes seconds to import

        super().__init__()
        self.iterations = architecture.iterations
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

    def forward(self, stamps: Stamps) -> Tensor:
        """The deconvolved stamps, (galaxy, 1, n, n) in `stamps.unit`."""
        response = stamps.response
        matched = response * fft.rfft2(stamps.dirty)
        progress = torch.linspace(0, 1, self.iterations, device=response.device)
        estimate = stamps.dirty
        for sigma in torch.lerp(self.log_sigma[0], self.log_sigma[1], progress).exp():
            estimate = data_step(matched, response, estimate, self.log_lambda.exp() / sigma**2)
            estimate = self.denoiser(estimate, sigma).float()
        return estimate
