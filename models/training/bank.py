"""What training needs from the rest of the package, as tensors in one file."""

from pathlib import Path
from typing import NamedTuple, Self

from safetensors.torch import load_file, save
from torch import Tensor

from radshear.models.training.files import replacing


class Bank(NamedTuple):
    """PSFs with their noise, the galaxy profile, and any patches of sky."""

    psf: Tensor
    """(observation, 2n, n + 1): spectra of PSFs that peak at 1, up to the frequencies of an n×n stamp."""
    noise: Tensor
    """The spectra of noise of unit variance, likewise."""
    profile: Tensor
    """The Sérsic profile's transform: rows even in log n, columns even in s / (s + knee), s = (2πkr)²."""
    profile_axes: Tensor
    """The knee, and the first and last row's n."""
    casts: Tensor
    """(target, galaxy, 7): each target of the patches and its neighbours, as `galaxies` describes. It may be empty."""
    patch: Tensor
    """(target,): its patch's number."""

    def save(self, path: Path) -> None:
        with replacing(path) as draft:
            draft.write_bytes(save({name: part.contiguous() for name, part in self._asdict().items()}))

    @classmethod
    def load(cls, path: Path, device: str = "cpu") -> Self:
        return cls(**load_file(path, device))
