"""The shape network (the paper's section 4.3). All of it is equivariant, the dense head included."""

import torch
from torch import Tensor, nn

from radshear.models import evidence, leak, matching, moments
from radshear.models.architecture import Architecture
from radshear.models.layers import REGULAR, GatedBlock, PlainLayers, encoder
from radshear.models.prior import remove_prior
from radshear.models.psf_autoencoder import PsfAutoencoder
from radshear.models.refiner import Refiner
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
        self.psf_encoder = (
            PsfAutoencoder(architecture.psf_fields, size, layers)
            if architecture.psf_fields
            else nn.Sequential(layers.linear(moments.PSF_FIELDS, latent), nn.SiLU(), layers.linear(latent, latent))
        )
        galaxy_fields = [order for order in moments.GALAXY_ORDERS for _ in range(moments.SCALES)]
        self.head = nn.Sequential(
            layers.linear([0, 2, 0, 2, 0, *galaxy_fields, *galaxy_fields, *latent, *psf_latent], hidden),
            *(GatedBlock(hidden, layers) for _ in range(architecture.head_blocks)),
            layers.linear(hidden, [2, 0, 0]),
        )
        fields = architecture.refiner_fields
        self.refiner = Refiner(hidden, fields, architecture.refiner_blocks, layers) if fields else None
        self.leak = leak.Leak() if fields and architecture.remove_leak else None

    def inputs(self, stamps: Stamps, reconstruction: Tensor, deblended: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The images, the adaptive moments and the PSF, as the network takes them."""
        psf = stamps.psf if isinstance(self.psf_encoder, PsfAutoencoder) else moments.psf_moments(stamps.response)
        images = moments.with_round_psf(stamps, reconstruction, deblended, self.exact)
        return images, moments.adaptive_moments(reconstruction, deblended), psf

    def forward(self, stamps: Stamps, images: Tensor, adaptive: Tensor, psf: Tensor) -> tuple[Tensor, Tensor]:
        """(e1, e2) as (galaxy, 2), free of the training prior, and their 1σ error as (galaxy,)."""
        if not self.refiner:
            return remove_prior(*self.posterior(images, adaptive, psf)[:2])
        _, e, error, terms = self.refined(stamps, images, adaptive, psf)
        return e - self.leak(*terms) if self.leak else e, error

    def refined(
        self, stamps: Stamps, images: Tensor, adaptive: Tensor, psf: Tensor
    ) -> tuple[matching.Match, Tensor, Tensor, tuple[Tensor, Tensor]]:
        """The matched profile, the refiner's e and error, and the `leak.terms`."""
        assert self.refiner
        match, arguments = self.refiner_inputs(stamps, images, adaptive, psf)
        e, error = self.refiner(*arguments)
        return match, e, error, leak.terms(arguments[1], evidence.Evidence(*arguments[4:]))

    def refiner_inputs(
        self, stamps: Stamps, images: Tensor, adaptive: Tensor, psf: Tensor
    ) -> tuple[matching.Match, tuple[Tensor, ...]]:
        """The matched profile, and the refiner's arguments."""
        mean, deviation, hidden = self.posterior(images, adaptive, psf)
        # The deblended galaxy's adaptive size is a Gaussian's, and is blurred.
        match = matching.match(stamps, mean, (1.5 * adaptive[:, -1] + 1.04).clamp(-1, 3))
        e, error = remove_prior(mean, deviation)
        psf = moments.psf_moments(stamps.response) if isinstance(self.psf_encoder, PsfAutoencoder) else psf
        return match, (hidden, psf, e, error, *evidence.gather(match, e, error))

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
