"""`radshear train`."""

import logging
from pathlib import Path
from typing import Any

from radshear.catalogues.errors import InputError
from radshear.models import weight_files
from radshear.models.architecture import FACET_SIZE
from radshear.models.training import escnn_import
from radshear.pipeline import folders
from radshear.pipeline.config import Config, resolve
from radshear.pipeline.logs import logging_to
from radshear.pipeline.simulation.layout import read_layout

log = logging.getLogger(__name__)


def train(
    out: str | Path, config: Config | str | Path | None = None, *, overwrite: bool = False, **options: Any
) -> Path:
    """Train the three networks, and return the folder of weights that `run(weights=...)` takes.

    The same call goes on from the last checkpoint. `options` are the command line's.
    """
    recipe, folder = resolve(config, ("train",), options).train, Path(out)
    if not escnn_import.is_installed():
        raise InputError(f"Training needs escnn. Install it with: {escnn_import.INSTALL_COMMAND}")
    for name in recipe.layouts:
        read_layout(name)
    identity = recipe.model_dump(mode="json")
    inputs = []
    if recipe.start:
        weight_files.read_architecture(recipe.start)
        identity["start"] = weight_files.hashes(recipe.start)
        inputs = [weight_files.file_of(recipe.start, name) for name in weight_files.NETWORKS]
    outputs = [f"{name}.{kind}" for name in weight_files.NETWORKS for kind in ("safetensors", "checkpoint")]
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
            log.info("Building a bank of %d observations", recipe.observations)
            build_bank(list(recipe.layouts), recipe.observations, FACET_SIZE, recipe.seed).save(bank_path)
        log.info("Training on %s", best_device())
        train_chain(Bank.load(bank_path, str(best_device())), recipe, folder)
        log.info("Use the weights with: radshear run --weights %s", folder)
    return folder
