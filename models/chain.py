"""The three networks in a row."""

from typing import Self

import torch
from torch import Tensor, nn

from radshear.models import moments, orientation
from radshear.models.architecture import Architecture
from radshear.models.deblender import Deblender
from radshear.models.hqs import Deconvolver
from radshear.models.layers import PlainLayers
from radshear.models.shape import ShapeNetwork
from radshear.models.stamps import Stamps
from radshear.models.transformer import TransformerDeblender
from radshear.models.vae import VariationalDeblender


class Chain(nn.Module):
    """HQS-PnP, the deblender and the shape network."""

    psf_range: Tensor
    """The lowest and highest `moments.psf_traits` that training covered."""

    def __init__(self, architecture: Architecture, layers: PlainLayers | None = None) -> None:
        super().__init__()
        self.architecture = architecture
        self.deconvolver = Deconvolver(architecture)
        kind = TransformerDeblender if architecture.deblender == "cat" else VariationalDeblender
        self.deblender = Deblender() if architecture.deblender == "none" else kind(architecture)
        self.shape = ShapeNetwork(architecture, layers)
        self.register_buffer("psf_range", torch.zeros(2, moments.TRAITS))

    def place(self, device: torch.device) -> Self:
        """Move to `device`, with the convolutions in the memory order that runs fastest."""
        for network in (self.deconvolver, self.deblender):
            network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        return self.to(device)

    def reconstruct(self, stamps: Stamps, order: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The deconvolved and the deblended stamps, (galaxy, 1, n, n) in `stamps.unit`.

        `order` is the orientation to work in, if not the stamps' own `orientation.standard_order`.
        """
        order = orientation.standard_order(stamps.dirty) if order is None else order
        reconstruction = self.deconvolver(stamps, order)
        return reconstruction, orientation.restore(self.deblender(orientation.rearrange(reconstruction, order)), order)

    def measure(self, stamps: Stamps, reconstruction: Tensor, deblended: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(e1, e2) on the stamp's axes as (galaxy, 2), their 1σ error, and the deblended galaxy's log size."""
        images, adaptive, psf = self.shape.inputs(stamps, reconstruction, deblended)
        e, e_err = self.shape(stamps, images, adaptive, psf)
        return e, e_err, adaptive[:, -1]
