"""The Stokes I samples of one pointing."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from radshear.catalogues.sphere import Direction

SPEED_OF_LIGHT = 299_792_458.0
EARTH_RATE = 7.292115e-5
"""Radians a second."""
SAMPLED = {"uvw": "3f8", "colour": "f4", "band": "f4", "sweep": "f4", "data": "c8", "weight": "f4"}
RECORD = np.dtype(list(SAMPLED.items()))


@dataclass(frozen=True)
class Coverage:
    """Where the sky is sampled: one entry for each usable row and channel.

    A source at direction cosines (l east, m north) adds exp[+2πi(ul + vm + w(n - 1))] times its flux.
    """

    centre: Direction
    """The phase centre."""
    uvw: np.ndarray
    """(sample, 3) float64, in wavelengths."""
    colour: np.ndarray
    """(sample,) float32: the log of the frequency over the reference frequency."""
    band: np.ndarray
    """(sample,) float32: the channel's width over its frequency. Zero means no bandwidth smearing."""
    sweep: np.ndarray
    """(sample,) float32: the radians that the Earth turns during the dump. Zero means no time smearing."""

    @classmethod
    def sharp(cls, uvw: np.ndarray, centre: Direction) -> "Coverage":
        """Samples at one frequency, with no smearing."""
        return Coverage(centre, uvw, *np.zeros((3, len(uvw)), np.float32))

    def __len__(self) -> int:
        return len(self.uvw)

    @property
    def radius(self) -> np.ndarray:
        """Projected baseline length, (sample,) in wavelengths."""
        return uv_radius(self.uvw)

    @property
    def is_smeared(self) -> bool:
        return bool(self.band.any() or self.sweep.any())

    def take(self, index: np.ndarray | slice) -> Self:
        """The samples at `index`, which is a slice or holds integers."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "centre"}
        if isinstance(index, slice):
            return replace(self, **{name: array[index] for name, array in arrays.items()})
        return replace(self, **{name: array.take(index, axis=0) for name, array in arrays.items()})


@dataclass(frozen=True)
class Visibilities(Coverage):
    """The samples, and what was measured at them."""

    data: np.ndarray
    """(sample,) complex64, in Jy."""
    weight: np.ndarray
    """(sample,) float32: inverse variance, up to an unknown factor."""

    @classmethod
    def of(cls, centre: Direction, records: np.ndarray) -> Self:
        """From an array of RECORDs."""
        return cls(centre, **{name: np.ascontiguousarray(records[name]) for name in SAMPLED})

    def records(self) -> np.ndarray:
        """As one array of RECORDs."""
        result = np.empty(len(self), RECORD)
        for name in SAMPLED:
            result[name] = getattr(self, name)
        return result


def uv_radius(uvw: np.ndarray) -> np.ndarray:
    """√(u² + v²) of each row."""
    return np.sqrt(uvw[:, 0] ** 2 + uvw[:, 1] ** 2)
