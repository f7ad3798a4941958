"""The shape network's layers in escnn, and their export to plain torch."""

import warnings
from typing import Any

from torch import Tensor, nn

from radshear.models.layers import REGULAR, Fields, PlainLayers
from radshear.models.shape import ShapeNetwork
from radshear.models.training.escnn_import import import_escnn


class Steerable(nn.Module):
    """An escnn layer that takes and returns plain tensors."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, features: Tensor) -> Tensor:
        return self.layer(self.layer.in_type(features)).tensor


class SteerableLayers(PlainLayers):
    """Layers whose weights are confined to the equivariant ones."""

    def __init__(self) -> None:
        gspaces, self._nn = import_escnn()
        # With this mirror axis, a field of order m transforms as (cos mφ, sin mφ).
        self._plane = gspaces.flipRot2dOnR2(8, axis=0.0)
        self._point = gspaces.no_base_space(self._plane.fibergroup)

    def convolution(self, inputs: Fields, outputs: Fields, kernel: int, padding: int) -> nn.Module:
        types = self._type(self._plane, inputs), self._type(self._plane, outputs)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # escnn's uint8 masks
            return Steerable(self._nn.R2Conv(*types, kernel, padding=padding))

    def linear(self, inputs: Fields, outputs: Fields) -> nn.Module:
        return Steerable(self._nn.Linear(self._type(self._point, inputs), self._type(self._point, outputs)))

    def _type(self, space: Any, fields: Fields) -> Any:
        group = space.fibergroup
        special = {
            REGULAR: [group.regular_representation],
            0: [group.trivial_representation],
            4: [group.irrep(0, 4), group.irrep(1, 4)],
        }
        parts = [part for field in fields for part in special.get(field) or [group.irrep(1, field)]]
        return self._nn.FieldType(space, parts)


def export(network: ShapeNetwork) -> dict[str, Tensor]:
    """The state of the plain `ShapeNetwork` that computes the same as this steerable one."""
    state: dict[str, Tensor] = {}
    for name, module in network.named_modules():
        if isinstance(module, Steerable):
            weight, bias = module.layer.expand_parameters()
            state |= {f"{name}.weight": weight.detach(), f"{name}.bias": bias.detach()}
        elif type(module) in (nn.Linear, nn.ConvTranspose2d):
            state |= module.state_dict(prefix=f"{name}.")
    return state
