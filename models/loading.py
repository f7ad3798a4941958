"""Trained networks, ready to run."""

from pathlib import Path

import torch
from safetensors.torch import load_file

from radshear.models import weight_files
from radshear.models.chain import Chain

STEERABLE = "steerable."
"""Prefix of the shape network's escnn parameters, which are kept only so that training can go on."""


def best_device() -> torch.device:
    """CUDA if there is a card, else the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def best_batch_size(chain: Chain) -> int:
    """On a CPU, what its cache holds. On a card, what half its free memory holds, up to 1024."""
    device, architecture = chain.psf_range.device, chain.architecture
    if device.type != "cuda":
        return 16
    stamp_bytes = 4 * architecture.stamp_size**2 * (200 + 12 * architecture.denoiser_widths[0])
    return int(min(max(torch.cuda.mem_get_info(device)[0] // (2 * stamp_bytes), 1), 1024))


def load_chain(folder: Path = weight_files.SHIPPED, device: torch.device | None = None) -> Chain:
    """The networks in `folder`, in inference mode. This does not need escnn."""
    chain = Chain(weight_files.read_architecture(folder))
    for name in weight_files.NETWORKS:
        state = load_file(weight_files.file_of(folder, name))
        chain.psf_range = state.pop("psf_range", chain.psf_range)
        chain.get_submodule(name).load_state_dict(
            {key: value for key, value in state.items() if not key.startswith(STEERABLE)}
        )
    return chain.place(device or best_device()).requires_grad_(False).eval()
