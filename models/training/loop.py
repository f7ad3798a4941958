"""The training loop. Each block is seeded by its number, so a resumed run repeats an unbroken one."""

import logging
import time
from pathlib import Path

import torch
from torch import Tensor

from radshear.models.chain import Chain
from radshear.models.moments import psf_traits
from radshear.models.training.bank import Bank
from radshear.models.training.draw import Scenes
from radshear.models.training.files import replacing
from radshear.models.training.objectives import OBJECTIVES
from radshear.models.training.recipe import Recipe, Schedule
from radshear.models.training.saving import save_network, start_from
from radshear.models.training.steerable import SteerableLayers

log = logging.getLogger(__name__)

DRAW_SIZE = {"cpu": 32, "cuda": 1024}


def train_chain(bank: Bank, recipe: Recipe, folder: Path) -> None:
    """Train the networks in order on the bank's device, going on from the checkpoints in `folder`."""
    torch.manual_seed(recipe.seed)
    chain = Chain(recipe.architecture, SteerableLayers())
    if recipe.start:
        start_from(chain, recipe.start)
    chain.place(bank.psf.device)
    scenes = Scenes(bank, recipe.architecture.stamp_size)
    chain.psf_range = _psf_range(scenes)
    for stage, name in enumerate(OBJECTIVES):
        schedule: Schedule = getattr(recipe, name)
        # escnn's layers have other buffers outside training mode, which a checkpoint would not match.
        network = chain.get_submodule(name).train()
        optimiser = torch.optim.Adam(network.parameters(), betas=(0.9, 0.99), fused=True)
        checkpoint = folder / f"{name}.checkpoint"
        done = 0
        if checkpoint.exists():
            saved = torch.load(checkpoint, map_location=scenes.device)
            network.load_state_dict(saved["network"])
            optimiser.load_state_dict(saved["optimiser"])
            done = saved["blocks"]
        for block in range(done, schedule.blocks):
            began = time.perf_counter()
            torch.manual_seed((recipe.seed * 3 + stage) * 1_000_003 + block)
            loss = _train_block(chain, name, scenes, optimiser, recipe, block)
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
            with replacing(checkpoint) as draft:
                torch.save(state | {"blocks": block + 1}, draft)
            seconds = time.perf_counter() - began
            log.info("%s, block %d of %d: loss %.4f, %.0f s", name, block + 1, schedule.blocks, loss, seconds)
        network.eval()
        save_network(chain, name, folder, recipe)


def _psf_range(scenes: Scenes) -> Tensor:
    """The range of the training PSFs' traits, widened by a tenth on each side."""
    traits = torch.cat([psf_traits(scenes.draw(32).stamps.response) for _ in range(2 * len(scenes.psf))])
    low, high = traits.aminmax(dim=0)
    return torch.stack([low - 0.1 * (high - low), high + 0.1 * (high - low)])


def _train_block(
    chain: Chain, name: str, scenes: Scenes, optimiser: torch.optim.Optimizer, recipe: Recipe, block: int
) -> float:
    """Returns the mean loss of the first pass, on stamps that the network had not seen."""
    schedule: Schedule = getattr(recipe, name)
    objective, network = OBJECTIVES[name], chain.get_submodule(name)
    precision = torch.autocast(scenes.device.type, torch.bfloat16, enabled=recipe.bfloat16)
    parts = []
    step = DRAW_SIZE[scenes.device.type]
    for first in range(0, schedule.block_size, step):
        examples = scenes.draw(min(step, schedule.block_size - first), schedule.bright_share)
        with torch.no_grad(), precision:
            parts.append(objective.prepare(chain, examples))
    tensors = [torch.cat(column) for column in zip(*parts, strict=True)]
    del parts

    per_pass = max(schedule.block_size // schedule.batch_size, 1)
    batches = [
        batch
        for _ in range(schedule.passes)
        for batch in torch.randperm(schedule.block_size, device=scenes.device).tensor_split(per_pass)
    ]
    losses: list[Tensor] = []
    for number, batch in enumerate(batches):
        progress = (block + (number + 0.5) / len(batches)) / schedule.blocks
        rate = min(progress / 0.02, 1, (1 - progress) / 0.6)
        optimiser.param_groups[0]["lr"] = schedule.learning_rate * rate
        with precision:
            loss = objective.loss(chain, *(tensor[batch] for tensor in tensors))
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True)
        optimiser.step()
        losses.append(loss.detach())
    return float(torch.stack(losses[:per_pass]).mean())
