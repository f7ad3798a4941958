"""The shape network (the paper's section 4.3). All of it is equivariant, the dense head included."""

import torch
from torch import Tensor, nn

from radshear.models import moments
from radshear.models.architecture import Architecture
from radshear.models.calibrator import Calibrator
from radshear.models.layers import REGULAR, GatedBlock, PlainLayers, encoder
from radshear.models.prior import remove_prior
from radshear.models.psf_autoencoder import PsfAutoencoder
from radshear.models.stamps import Stamps


class ShapeNetwork(nn.Module):
    """A steerable trunk and fixed moments of the galaxy, joined with the PSF's code in a gated head."""

    templates: Tensor

    def __init__(self, architecture: Architecture, layers: PlainLayers | None = None) -> None:
        super().__init__()
        layers = layers or PlainLayers()
        size, self.exact = architecture.stamp_size, architecture.exact_residual
        self.register_buffer("templates", moments.galaxy_templates(size), persistent=False)
        hidden, latent = [REGULAR] * architecture.head_fields, [REGULAR] * 4

        maps = [[0, 0], *([REGULAR] * count for count in architecture.shape_fields)]
        self.trunk = encoder(maps, latent, size, layers)

        psf_latent = [REGULAR] * architecture.psf_fields or latent
        psf_fields = [order for order in moments.PSF_ORDERS for _ in range(moments.SCALES)]
        self.psf_encoder = (
            PsfAutoencoder(architecture.psf_fields, size, layers)
            if architecture.psf_fields
            else nn.Sequential(layers.linear(psf_fields, latent), nn.SiLU(), layers.linear(latent, latent))
        )
        galaxy_fields = [order for order in moments.GALAXY_ORDERS for _ in range(moments.SCALES)]
        self.head = nn.Sequential(
            layers.linear([0, 2, 0, 2, 0, *galaxy_fields, *galaxy_fields, *latent, *psf_latent], hidden),
            *(GatedBlock(hidden, layers) for _ in range(architecture.head_blocks)),
            layers.linear(hidden, [2, 0, 0]),
        )
        fields = architecture.calibrator_fields
        self.calibrator = Calibrator(hidden, fields, layers) if fields else None

    def inputs(self, stamps: Stamps, reconstruction: Tensor, deblended: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The images, the adaptive moments and the PSF, as the network takes them."""
        psf = stamps.psf if isinstance(self.psf_encoder, PsfAutoencoder) else moments.psf_moments(stamps.response)
        images = moments.with_round_psf(stamps, reconstruction, deblended, self.exact)
        return images, moments.adaptive_moments(reconstruction, deblended), psf

    def forward(self, images: Tensor, adaptive: Tensor, psf: Tensor) -> tuple[Tensor, Tensor]:
        """(e1, e2) as (galaxy, 2), free of the training prior, and their 1σ error as (galaxy,)."""
        mean, deviation, hidden = self.posterior(images, adaptive, psf)
        e, error = remove_prior(mean, deviation)
        return self.calibrator(hidden, e, error) if self.calibrator else (e, error)

    def posterior(self, images: Tensor, adaptive: Tensor, psf: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The mean and the standard deviation of e under the training prior, and the last hidden layer."""
        projections = images.flatten(2) @ self.templates.T
        amplitude = (projections[:, 0, : moments.SCALES].square().mean(1, keepdim=True) + 4).sqrt()
        # escnn's y axis runs against the rows.
        scaled = torch.asinh(images * 15 / amplitude[..., None, None]).flip(-2)
        features = [
            amplitude.log() - 2.5,
            4 * adaptive,
            (2 * projections / amplitude[..., None]).flatten(1),
            0.3 * self.trunk(scaled),
            0.3 * self.psf_encoder(psf),
        ]
        hidden = torch.cat(features, dim=1)
        *body, last = self.head
        for layer in body:
            hidden = layer(hidden)
        output = 0.3 * last(hidden)
        e = (1 + output[:, 3:]) * adaptive[:, :2] + 0.2 * output[:, :2]
        return e, torch.exp(output[:, 2] + 1) / amplitude[:, 0], hidden
