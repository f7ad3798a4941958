"""What training needs from the rest of the package, as tensors in one file."""

from pathlib import Path
from typing import NamedTuple, Self

from safetensors.torch import load_file, save_file
from torch import Tensor

from radshear.models.training.files import replacing


class Bank(NamedTuple):
    """PSFs with their noise, and the galaxy profile."""

    psf: Tensor
    """(observation, 256, 256), peaking at [128, 128]."""
    noise: Tensor
    """The noise's autocovariance, likewise."""
    profile: Tensor
    """The Sérsic profile's transform: rows even in log n, columns even in s / (s + knee), s = (2πkr)²."""
    profile_axes: Tensor
    """The knee, and the first and last row's n."""

    def save(self, path: Path) -> None:
        with replacing(path) as draft:
            save_file(self._asdict(), draft)

    @classmethod
    def load(cls, path: Path, device: str = "cpu") -> Self:
        return cls(**load_file(path, device))
