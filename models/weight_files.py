"""A folder of weights: one safetensors file for each network. Nothing here imports torch."""

import hashlib
import json
from pathlib import Path

from safetensors import SafetensorError, safe_open

from radshear.models.architecture import Architecture
from radshear.models.errors import WeightsError

SHIPPED = Path(__file__).parent / "weights"
NETWORKS = ("deconvolver", "deblender", "shape")
FORMAT_VERSION = 3
IMPLIED = {1: {"exact_residual": False, "refiner_fields": 0}, 2: {"remove_leak": False}}
"""What the files of an earlier format leave unsaid about their architecture."""


def file_of(folder: Path, network: str) -> Path:
    """Where a network's weights are."""
    return folder / f"{network}.safetensors"


def read_architecture(folder: Path) -> Architecture:
    """The sizes that the three files agree on."""
    found = set()
    for network in NETWORKS:
        path = file_of(folder, network)
        try:
            with safe_open(path, "numpy") as file:
                metadata = file.metadata() or {}
            version = int(metadata["format_version"])
            if version <= FORMAT_VERSION:
                found.add(Architecture.model_validate(IMPLIED.get(version, {}) | json.loads(metadata["architecture"])))
        except (OSError, SafetensorError, KeyError, ValueError):
            raise WeightsError(
                f"{path} is missing or is not a radshear network. Give a folder that `radshear train` wrote."
            ) from None
        if version > FORMAT_VERSION:
            raise WeightsError(f"{path} has format {version}. Upgrade radshear.")
    if len(found) > 1:
        raise WeightsError(f"The networks in {folder} differ in architecture. Use those of one training run.")
    return found.pop()


def hashes(folder: Path) -> dict[str, str]:
    """The SHA-256 of each network's file."""
    return {name: hashlib.sha256(file_of(folder, name).read_bytes()).hexdigest() for name in NETWORKS}
