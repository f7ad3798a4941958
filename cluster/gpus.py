"""One worker to a card. Run as a module, it fails unless this process has exactly one."""

import os
import shutil
import sys


def visible_cards() -> list[str]:
    """The value of CUDA_VISIBLE_DEVICES that pins a worker to each card that torch can use."""
    if shutil.which("nvidia-smi") is None:  # importing torch is slow
        return []
    import torch

    count = torch.cuda.device_count()
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    return [name.strip() for name in listed.split(",")][:count] if listed else [str(n) for n in range(count)]


def main() -> None:
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if count != 1:
        sys.exit(
            f"This GPU job sees {count} CUDA cards (CUDA_VISIBLE_DEVICES={os.environ.get('CUDA_VISIBLE_DEVICES')}), "
            "and needs one. Check --gpu-partition, --gpu-gres and torch's CUDA build, or pass --gpu-jobs 0."
        )


if __name__ == "__main__":
    main()
