"""The three networks in a row."""

from typing import Self

import torch
from torch import Tensor, nn

from radshear.models import moments, orientation
from radshear.models.architecture import Architecture
from radshear.models.deblender import Deblender
from radshear.models.hqs import Deconvolver
from radshear.models.prior import remove_prior
from radshear.models.shape import PlainLayers, ShapeNetwork
from radshear.models.stamps import Stamps


class Chain(nn.Module):
    """HQS-PnP, the deblender and the shape network."""

    psf_range: Tensor
    """The lowest and highest `moments.psf_traits` that training covered."""

    def __init__(self, architecture: Architecture, layers: PlainLayers | None = None) -> None:
        super().__init__()
        self.architecture = architecture
        self.deconvolver = Deconvolver(architecture)
        self.deblender = Deblender(architecture)
        self.shape = ShapeNetwork(architecture, layers)
        self.register_buffer("psf_range", torch.zeros(2, moments.TRAITS))

    def place(self, device: torch.device) -> Self:
        """Move to `device`, with the convolutions in the memory order that runs fastest."""
        for network in (self.deconvolver, self.deblender):
            network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        return self.to(device)

    def reconstruct(self, stamps: Stamps) -> tuple[Tensor, Tensor]:
        """The deconvolved and the deblended stamps, (galaxy, 1, n, n) in `stamps.unit`."""
        order = orientation.standard_order(stamps.dirty)
        dirty, psf = (orientation.rearrange(image, order) for image in (stamps.dirty, stamps.psf))
        reconstruction = self.deconvolver(Stamps(dirty, psf, stamps.unit))
        deblended = self.deblender(reconstruction)
        return orientation.restore(reconstruction, order), orientation.restore(deblended, order)

    def measure(self, stamps: Stamps, reconstruction: Tensor, deblended: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(e1, e2) on the stamp's axes as (galaxy, 2), their 1σ error, and the deblended galaxy's log size."""
        images, adaptive, psf = shape_inputs(stamps, reconstruction, deblended)
        e, e_err = remove_prior(*self.shape(images, adaptive, psf))
        return e, e_err, adaptive[:, -1]


def shape_inputs(stamps: Stamps, reconstruction: Tensor, deblended: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The arguments of the shape network."""
    images = moments.with_round_psf(stamps, reconstruction, deblended)
    return images, moments.adaptive_moments(reconstruction, deblended), moments.psf_moments(stamps.response)
