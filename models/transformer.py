"""The CAT deblender: a U-Net (Zhang et al. 2024) of Cross-Aggregation Transformer blocks (Chen et al. 2022)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from radshear.models.architecture import Architecture
from radshear.models.deblender import Deblender, compress

LEVELS = 4
SHORT, LONG = 4, 16
"""The sides of an attention window, in pixels."""


class WindowAttention(nn.Module):
    """Self-attention within wide rectangles, with a bias for each offset between two pixels."""

    offsets: Tensor
    barrier: Tensor

    def __init__(self, heads: int, side: int, shifted: bool) -> None:
        super().__init__()
        self.heads, self.height, self.width = heads, SHORT, min(LONG, side)
        self.shift = (self.height // 2, self.width // 2) if shifted else (0, 0)
        self.position = nn.Sequential(nn.Linear(2, 16), nn.ReLU(), nn.Linear(16, heads))
        places = torch.cartesian_prod(torch.arange(self.height), torch.arange(self.width)) / SHORT
        self.register_buffer("offsets", places[:, None] - places, persistent=False)
        # After the axial shift, pixels that wrapped round the stamp's edge may not see those that did not.
        wrapped = 2 * (torch.arange(side)[:, None] < self.shift[0]) + (torch.arange(side) < self.shift[1])
        group = self._windows(wrapped[None, :, :, None])[0]
        self.register_buffer("barrier", torch.where(group == group.transpose(1, 2), 0.0, -1e4), persistent=False)

    def _windows(self, features: Tensor) -> Tensor:
        """(galaxy, y, x, channel) as (galaxy, window, pixel, channel)."""
        tiles = features.unflatten(2, (-1, self.width)).unflatten(1, (-1, self.height))
        return tiles.transpose(2, 3).flatten(3, 4).flatten(1, 2)

    def forward(self, projected: Tensor) -> Tensor:
        """`projected` is (galaxy, y, x, channel): the queries, then the keys, then the values."""
        side, windows = projected.shape[1], self._windows(projected.roll(self.shift, (1, 2)))
        query, key, value = windows.unflatten(3, (3, self.heads, -1)).permute(3, 0, 1, 4, 2, 5).flatten(2, 3)
        bias = self.barrier[:, None] + self.position(self.offsets).permute(2, 0, 1)
        attended = functional.scaled_dot_product_attention(query, key, value, bias.flatten(0, 1)[None].to(query.dtype))
        attended = attended.unflatten(1, (side // self.height, side // self.width, self.heads))
        attended = attended.unflatten(4, (self.height, self.width)).permute(0, 1, 4, 2, 5, 3, 6)
        return attended.reshape(len(projected), side, side, -1).roll((-self.shift[0], -self.shift[1]), (1, 2))


class CrossAggregation(nn.Module):
    """Half the heads attend in wide windows and half in tall ones, beside a depthwise convolution of the values."""

    def __init__(self, channels: int, heads: int, side: int, shifted: bool) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(channels), nn.Linear(channels, 3 * channels))
        self.wide, self.tall = (WindowAttention(heads, side, shifted) for _ in range(2))
        self.locality = nn.Conv2d(channels, channels, 3, padding=1, groups=channels)
        self.merge = nn.Linear(channels, channels)
        self.mix = nn.Sequential(
            nn.LayerNorm(channels), nn.Linear(channels, 2 * channels), nn.GELU(), nn.Linear(2 * channels, channels)
        )

    def forward(self, maps: Tensor) -> Tensor:
        features = maps.permute(0, 2, 3, 1)
        projected = self.project(features).unflatten(3, (3, 2, -1))
        wide, tall = (half.flatten(3) for half in projected.unbind(4))
        attended = torch.cat([self.wide(wide), self.tall(tall.transpose(1, 2)).transpose(1, 2)], dim=3)
        local = self.locality(projected[:, :, :, 2].flatten(3).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        features = features + self.merge(attended + local)
        return (features + self.mix(features)).permute(0, 3, 1, 2)


class TransformerDeblender(Deblender):
    """It has no latent. Its first level has twice the channels of the VAE's."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        widths = [2 * architecture.deblender_widths[0] << level for level in range(LEVELS)]

        def blocks(level: int) -> list[nn.Module]:
            side = architecture.stamp_size >> level
            return [CrossAggregation(widths[level], 2**level, side, shifted) for shifted in (False, True)]

        self.embed = nn.Conv2d(1, widths[0], 3, padding=1)
        self.encoders = nn.ModuleList(nn.Sequential(*blocks(level)) for level in range(LEVELS))
        self.downs = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, width // 2, 3, padding=1), nn.PixelUnshuffle(2)) for width in widths[:-1]
        )
        self.ups = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, 2 * width, 3, padding=1), nn.PixelShuffle(2)) for width in widths[1:]
        )
        self.decoders = nn.ModuleList(
            nn.Sequential(nn.Conv2d(2 * width, width, 1), *blocks(level)) for level, width in enumerate(widths[:-1])
        )
        self.output = nn.Conv2d(widths[0], 1, 3, padding=1)

    def predict(self, blended: Tensor) -> tuple[Tensor, Tensor]:
        scaled = compress(blended)
        levels = [self.encoders[0](self.embed(scaled))]
        for level, down in enumerate(self.downs, 1):
            levels.append(self.encoders[level](down(levels[-1])))
        features = levels.pop()
        for level in reversed(range(LEVELS - 1)):
            features = self.decoders[level](torch.cat([self.ups[level](features), levels[level]], dim=1))
        return scaled + self.output(features).float(), scaled.new_zeros(())
