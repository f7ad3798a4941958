"""The PSF autoencoder, whose latent tells the shape network about the PSF."""

import torch
from torch import Tensor, nn

from radshear.models.layers import REGULAR, PlainLayers, channels, encoder


def scaled(psf: Tensor) -> Tensor:
    """A PSF of unit norm, with its sidelobes brought up, on escnn's axes."""
    return torch.asinh(100 * psf).flip(-2)


class PsfAutoencoder(nn.Module):
    """Its encoder is steerable, so the shape network stays equivariant. Only training uses the decoder."""

    def __init__(self, fields: int, size: int, layers: PlainLayers) -> None:
        super().__init__()
        halvings, latent = size.bit_length() - 3, [REGULAR] * fields
        maps = [[0], *([REGULAR] * min(2**level, 8) for level in range(halvings))]
        self.encoder = encoder(maps, latent, size, layers)
        self.decoder = nn.Sequential(nn.Linear(channels(latent), 32 * 4 * 4), nn.Unflatten(1, (32, 4, 4)))
        for level in range(1, halvings + 1):
            self.decoder.extend([nn.SiLU(), nn.ConvTranspose2d(32, 32 if level < halvings else 1, 4, 2, 1)])

    def forward(self, psf: Tensor) -> Tensor:
        """The latent of (galaxy, 1, n, n) PSFs."""
        return self.encoder(scaled(psf))
