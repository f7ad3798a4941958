"""A folder of weights: one safetensors file for each network. Nothing here imports torch."""

import hashlib
from pathlib import Path

from pydantic import ValidationError
from safetensors import SafetensorError, safe_open

from radshear.models.architecture import Architecture
from radshear.models.errors import WeightsError

SHIPPED = Path(__file__).parent / "weights"
NETWORKS = ("deconvolver", "deblender", "shape")
FORMAT_VERSION = 1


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
            if int(metadata["format_version"]) > FORMAT_VERSION:
                raise WeightsError(f"{path} has format {metadata['format_version']}. Upgrade radshear.")
            found.add(Architecture.model_validate_json(metadata["architecture"]))
        except (OSError, SafetensorError, KeyError, ValidationError):
            raise WeightsError(
                f"{path} is missing or is not a radshear network. Give a folder that `radshear train` wrote."
            ) from None
    if len(found) > 1:
        raise WeightsError(f"The networks in {folder} differ in architecture. Use those of one training run.")
    return found.pop()


def hashes(folder: Path) -> dict[str, str]:
    """The SHA-256 of each network's file."""
    return {name: hashlib.sha256(file_of(folder, name).read_bytes()).hexdigest() for name in NETWORKS}
