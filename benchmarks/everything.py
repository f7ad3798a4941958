"""Every benchmark in turn, the timings first. It takes hours on two cores, and tens of GB of disk."""

import argparse
import subprocess
import sys
from pathlib import Path

import torch

SCRIPTS = {
    "pointing": "{}/timing --runs few dirty wsclean default one-worker",
    **{
        name: f"{{}}/{name}"
        for name in ("survey", "source_finding", "bright_sources", "wide_band", "meerkat", "published")
    },
    **dict.fromkeys(("shapes", "shear_bias", "paper"), "{}/skies"),
    "shear_stamps": "",
    "gpu": "",
}


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("folder", type=Path)
    folder = options.parse_args().folder
    for name, arguments in SCRIPTS.items():
        if name != "gpu" or torch.cuda.is_available():
            print(f"\n== {name}.py", flush=True)
            words = [word.format(folder) for word in arguments.split()]
            subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py"), *words], check=True)


if __name__ == "__main__":
    main()
