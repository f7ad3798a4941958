"""`radshear tune`."""

import json
import logging
from pathlib import Path
from typing import Any

import tomli_w

from radshear.models import weight_files
from radshear.pipeline import folders
from radshear.pipeline.config import Config, resolve
from radshear.pipeline.graph.workspace import atomic
from radshear.pipeline.logs import logging_to

log = logging.getLogger(__name__)

SECTIONS = ("preset", "tune")
RESULT, RECIPE, TRIALS, BANK = "tuned.json", "tuned.toml", "trials.log", "bank.safetensors"


def tune(
    out: str | Path, config: Config | str | Path | None = None, *, overwrite: bool = False, **options: Any
) -> dict[str, Any]:
    """Search for the λ, σ_1 and σ_K that give the best PSNR after deblending. `options` are the command line's.

    Returns the best `values`, their `psnr`, the weights' own `first_psnr`, and each value's fANOVA `importance`.
    The stamps are drawn as `[train]` draws them, from a seed or a patch that it does not use. `tuned.toml` is a
    configuration with which `train` fits the shape network to the new values.
    The same call goes on after an interruption.
    """
    resolved, folder = resolve(config, SECTIONS, options), Path(out)
    settings, weights = resolved.tune, (resolved.tune.weights or weight_files.SHIPPED).resolve()
    architecture = weight_files.read_architecture(weights)
    recipe = resolved.train.model_copy(update={"architecture": architecture})
    identity = {
        "train": recipe.model_dump(mode="json"),
        "stamps": settings.stamps,
        "weights": weight_files.hashes(weights),
    }
    inputs = [weight_files.file_of(weights, name) for name in weight_files.NETWORKS]
    with folders.claim(folder, "tune", identity, [RESULT, RECIPE, TRIALS, BANK], inputs, overwrite), logging_to(None):
        from radshear.models.loading import best_device, load_chain
        from radshear.models.training.bank import Bank
        from radshear.models.training.tuning import search
        from radshear.pipeline.simulation.bank import build_bank

        if not (folder / BANK).exists():
            log.info("Building the bank")
            changes = {"observations": min(recipe.observations, settings.stamps // 8 + 1)}
            build_bank(recipe.model_copy(update=changes | {"seed": recipe.seed + (recipe.data == "scenes")})).save(
                folder / BANK
            )
        bank = Bank.load(folder / BANK, str(best_device()))
        result = search(load_chain(weights), bank, recipe, settings.stamps, settings.trials, folder / TRIALS)

        after = recipe.model_dump(mode="json", exclude_none=True, exclude={"denoiser_start", "shape_start"})
        after |= {"start": str(weights), "strengths": list(result["values"].values())}
        for stage in ("denoiser", "deconvolver", "deblender"):
            after[stage]["blocks"] = 0
        for name, text in ((RESULT, json.dumps(result, indent=1)), (RECIPE, tomli_w.dumps({"train": after}))):
            with atomic(folder / name) as draft:
                draft.write_text(text, encoding="utf-8")
        log.info("Fit the shape network to these values with: radshear train --config %s --out DIR", folder / RECIPE)
    return result
