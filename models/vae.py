"""The VAE-MHA and VAE-CNN deblenders (the paper's section 4.1 and appendix B)."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from radshear.models.architecture import Architecture
from radshear.models.deblender import Deblender, compress

HEADS = 4


class Attention(nn.Module):
    """Multi-head self-attention between the pixels of a feature map (Eqs. 7 to 12)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.attend = nn.MultiheadAttention(channels, HEADS, batch_first=True)
        self.gamma = nn.Parameter(torch.tensor(0.1))

    def forward(self, features: Tensor) -> Tensor:
        pixels = features.flatten(2).transpose(1, 2)
        attended, _ = self.attend(pixels, pixels, pixels, need_weights=False)
        return features + self.gamma * attended.transpose(1, 2).reshape(features.shape)


class VariationalDeblender(Deblender):
    """An encoder and a decoder of convolutions, with or without attention near the latent."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        widths, dense = architecture.deblender_widths, architecture.deblender_dense
        side = architecture.stamp_size >> (len(widths) - 1)
        flat = widths[-1] * side**2
        attends = architecture.deblender == "mha"
        dropout = [nn.Dropout(architecture.deblender_dropout)] if architecture.deblender_dropout else []

        encoder: list[nn.Module] = [nn.Conv2d(1, widths[0], 3, padding=1), nn.PReLU()]
        for depth, (narrow, wide) in enumerate(pairwise(widths), 1):
            encoder += [nn.Conv2d(narrow, wide, 4, stride=2, padding=1), nn.PReLU(), *dropout]
            if attends and depth >= len(widths) - 2:
                encoder.append(Attention(wide))
        self.encoder = nn.Sequential(
            *encoder,
            nn.Flatten(),
            nn.Linear(flat, dense),
            nn.BatchNorm1d(dense),
            nn.PReLU(),
            nn.Linear(dense, 2 * architecture.latent),
        )

        decoder: list[nn.Module] = []
        for depth, (wide, narrow) in enumerate(pairwise(widths[::-1])):
            decoder += [nn.ConvTranspose2d(wide, narrow, 4, stride=2, padding=1), nn.PReLU()]
            if attends and depth == 0:
                decoder.append(Attention(narrow))
        self.decoder = nn.Sequential(
            nn.Linear(architecture.latent, dense),
            nn.PReLU(),
            nn.Linear(dense, flat),
            nn.PReLU(),
            nn.Unflatten(1, (widths[-1], side, side)),
            *decoder,
            nn.ConvTranspose2d(widths[0], 1, 3, padding=1),
        )

    def predict(self, blended: Tensor) -> tuple[Tensor, Tensor]:
        """The latent is sampled in training. Otherwise its mean is decoded, so results repeat."""
        mean, log_variance = self.encoder(compress(blended)).float().chunk(2, dim=1)
        log_variance = log_variance - 6
        latent = mean + torch.randn_like(mean) * torch.exp(log_variance / 2) if self.training else mean
        return self.decoder(latent).float(), (mean**2 + log_variance.exp() - 1 - log_variance).sum(1).mean() / 2
