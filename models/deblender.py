"""What every deblender does: map a deconvolved stamp to its central galaxy alone."""

import torch
from torch import Tensor, nn

SOFTENING = 0.3
"""The paper's `fac` (Eq. 13), here in units of the noise."""


def compress(image: Tensor) -> Tensor:
    """The scaling of Eq. 13."""
    return torch.asinh(image / SOFTENING)


class Deblender(nn.Module):
    """As it stands it removes nothing, which shows what the others contribute."""

    def predict(self, blended: Tensor) -> tuple[Tensor, Tensor]:
        """The isolated galaxy under `compress`, and the mean KL divergence of any latent."""
        return compress(blended), blended.new_zeros(())

    def forward(self, blended: Tensor) -> Tensor:
        """The isolated galaxy, (galaxy, 1, n, n)."""
        return SOFTENING * torch.sinh(self.predict(blended)[0].clamp(0, 10))
