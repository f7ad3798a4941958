"""Train the variants that `paper.py` compares, each for the same time. It needs only torch's side of the package."""

import argparse
import logging
import time
from pathlib import Path

import torch

from radshear.models import weight_files
from radshear.models.chain import Chain
from radshear.models.loading import best_device, load_chain
from radshear.models.training.bank import Bank
from radshear.models.training.draw import Scenes
from radshear.models.training.loop import Training
from radshear.models.training.recipe import Recipe, Schedule
from radshear.models.training.saving import save_network, start_from
from radshear.models.training.steerable import SteerableLayers

DEBLENDERS = {"mha": "VAE-MHA", "cnn": "VAE-CNN", "cat": "CAT"}
ABLATIONS = {"whole": {}, "no-deblender": {"deblender": "none"}, "linear": {"deblender": "none", "iterations": 0}}
SECONDS = 120.0
"""Of training, for a deblender. A shape network starts trained, and gets half."""


def train_for(seconds: float, chain: Chain, scenes: Scenes, recipe: Recipe, name: str, folder: Path) -> None:
    """Time a block of one stage, and train for as many as fit."""
    training = Training(chain, scenes, recipe, name)
    training.network.train()
    training.schedule = training.schedule.model_copy(update={"learning_rate": 1e-9})
    for _ in range(2):
        began = time.perf_counter()
        training.train_block(training.optimiser(), training.draw_block(0), 0)
    blocks = max(round(seconds / (time.perf_counter() - began)), 1)
    training.schedule = getattr(recipe, name).model_copy(update={"blocks": blocks})
    training.run(folder)


def train_variant(variant: str, bank: Bank, seconds: float, folder: Path) -> None:
    """A new deblender on true blends, or the shipped shape network behind the others less those left out."""
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(Recipe().seed)
    scale = 8 if bank.psf.is_cuda else 1
    if variant in DEBLENDERS:
        name, changes = "deblender", {"deblender": variant}
        schedule = Schedule(
            blocks=1, block_size=128 * scale, passes=2, batch_size=16 * scale, learning_rate=1.5e-3, crowded_share=1
        )
    else:
        name, changes, seconds = "shape", ABLATIONS[variant], seconds / 2
        schedule = Schedule(blocks=1, block_size=512 * scale, passes=4, batch_size=128 * scale, learning_rate=5e-4)
    architecture = weight_files.read_architecture(weight_files.SHIPPED).model_copy(
        update={"refiner_fields": 0} | changes
    )
    recipe = Recipe(architecture=architecture, deblend_truth=True, bfloat16=bank.psf.is_cuda, **{name: schedule})
    chain = Chain(architecture, SteerableLayers())
    if name == "shape":
        left_out = {"deconvolver": not architecture.iterations, "deblender": architecture.deblender == "none"}
        start_from(chain, weight_files.SHIPPED, tuple(one for one in weight_files.NETWORKS if not left_out.get(one)))
        chain.psf_range = load_chain().psf_range
    train_for(seconds, chain.place(bank.psf.device).eval(), Scenes(bank, architecture), recipe, name, folder)
    for network in weight_files.NETWORKS:
        save_network(chain, network, folder, recipe)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("folder", type=Path)
    options.add_argument("bank", type=Path, help="a bank.safetensors from `radshear train`")
    options.add_argument("--seconds", type=float, default=SECONDS)
    options.add_argument("--variants", nargs="+", default=[*DEBLENDERS, *ABLATIONS])
    given = options.parse_args()
    logging.basicConfig(level="INFO", format="%(message)s")
    for variant in given.variants:
        train_variant(variant, Bank.load(given.bank, str(best_device())), given.seconds, given.folder / variant)


if __name__ == "__main__":
    main()
