"""`radshear train`."""

import logging
from pathlib import Path
from typing import Any

from radshear.catalogues.errors import InputError
from radshear.models import weight_files
from radshear.models.training import escnn_import
from radshear.models.training.recipe import Schedule
from radshear.pipeline import folders
from radshear.pipeline.config import Config, resolve
from radshear.pipeline.logs import logging_to
from radshear.pipeline.simulation.layout import read_layout

log = logging.getLogger(__name__)

SECTIONS = ("preset", "train")


def train(
    out: str | Path, config: Config | str | Path | None = None, *, overwrite: bool = False, **options: Any
) -> Path:
    """Train the three networks, and return the folder of weights that `run(weights=...)` takes.

    The same call goes on from the last checkpoint. `options` are the command line's.
    """
    recipe, folder = resolve(config, SECTIONS, options).train, Path(out)
    if not escnn_import.is_installed():
        raise InputError(f"Training needs escnn. Install it with: {escnn_import.INSTALL_COMMAND}")
    for name in recipe.layouts:
        read_layout(name)
    inputs = [path for path in (recipe.catalogue, recipe.shape_start, *recipe.stores) if path]
    if start := recipe.start:
        sizes = weight_files.read_architecture(start).model_dump()
        recipe = resolve(config, SECTIONS, options, {"train": {"architecture": sizes}}).train
        inputs += [weight_files.file_of(start, name) for name in weight_files.NETWORKS]
    identity = recipe.model_dump(mode="json") | {"start": recipe.start and weight_files.hashes(recipe.start)}
    outputs = [f"{name}.safetensors" for name in weight_files.NETWORKS]
    outputs += [
        f"{name}.{kind}" for name, value in recipe if isinstance(value, Schedule) for kind in ("checkpoint", "blocks")
    ]
    bank_path = folder / "bank.safetensors"
    with (
        folders.claim(folder, "train", identity, [*outputs, bank_path.name, "train.log"], inputs, overwrite),
        logging_to(folder / "train.log"),
    ):
        from radshear.models.loading import best_device
        from radshear.models.training.bank import Bank
        from radshear.models.training.loop import train_chain
        from radshear.pipeline.simulation.bank import build_bank

        if not bank_path.exists():
            log.info("Building the bank")
            build_bank(recipe).save(bank_path)
        log.info("Training on %s", best_device())
        train_chain(Bank.load(bank_path, str(best_device())), recipe, folder)
        log.info("Use the weights with: radshear run --weights %s", folder)
    return folder
