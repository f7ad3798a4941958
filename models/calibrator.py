"""The last step: from a posterior under the training prior to an estimate whose mean is the truth."""

import torch
from torch import Tensor, nn

from radshear.models.layers import REGULAR, Fields, GatedBlock, PlainLayers

REACH = 0.3
"""The most that it changes an error's log, so it cannot make a galaxy of which nothing is known look measured."""


class Calibrator(nn.Module):
    """Corrects `prior.remove_prior`, which is exact only for Gaussians."""

    def __init__(self, hidden: Fields, fields: int, layers: PlainLayers) -> None:
        super().__init__()
        own = [REGULAR] * fields
        self.layers = nn.Sequential(
            layers.linear([*hidden, 2, 0], own),
            *(GatedBlock(own, layers) for _ in range(2)),
            layers.linear(own, [2, 0, 0]),
        )
        for parameter in self.layers[-1].parameters():  # so that it changes nothing until it is trained
            nn.init.zeros_(parameter)

    def forward(self, hidden: Tensor, e: Tensor, error: Tensor) -> tuple[Tensor, Tensor]:
        """`hidden` is the shape network's last layer, and `e` and `error` are without the prior."""
        error = error[:, None]
        output = 0.1 * self.layers(torch.cat([0.3 * hidden, 3 * e / (1 + error**2), error.log() + 2], dim=1))
        reach = error / (1 + 2 * error)
        corrected = e + reach * (output[:, :2] + e * torch.tanh(output[:, 2:3]))
        return corrected, (error * torch.exp(REACH * torch.tanh(output[:, 3:])))[:, 0]
