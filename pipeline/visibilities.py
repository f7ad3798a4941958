"""The Stokes I samples of one pointing."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from radshear.catalogues.sphere import Direction

SPEED_OF_LIGHT = 299_792_458.0


@dataclass(frozen=True)
class Visibilities:
    """One entry for each usable row and channel.

    A source at direction cosines (l east, m north) adds exp[+2πi(ul + vm + w(n - 1))] times its flux.
    """

    uvw: np.ndarray
    """(sample, 3) float64, in wavelengths."""
    data: np.ndarray
    """(sample,) complex64, in Jy."""
    weight: np.ndarray
    """(sample,) float32: inverse variance, up to an unknown factor."""
    centre: Direction
    """The phase centre."""

    def __len__(self) -> int:
        return len(self.data)

    @property
    def radius(self) -> np.ndarray:
        """Projected baseline length, (sample,) in wavelengths."""
        return uv_radius(self.uvw)

    def take(self, index: np.ndarray | slice) -> Self:
        """The samples at `index`."""
        return replace(self, uvw=self.uvw[index], data=self.data[index], weight=self.weight[index])


def uv_radius(uvw: np.ndarray) -> np.ndarray:
    """√(u² + v²) of each row."""
    return np.sqrt(uvw[:, 0] ** 2 + uvw[:, 1] ** 2)
