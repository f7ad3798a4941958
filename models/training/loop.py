"""The training loop. Each block is seeded by its number, so on a CPU a resumed run repeats an unbroken one."""

import logging
import math
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor
from torch.optim import Adam

from radshear.models import stamps, weight_files
from radshear.models.chain import Chain
from radshear.models.errors import WeightsError
from radshear.models.moments import psf_traits
from radshear.models.training.bank import Bank
from radshear.models.training.draw import Scenes
from radshear.models.training.files import replacing
from radshear.models.training.objectives import STAGES
from radshear.models.training.recipe import Recipe, Schedule
from radshear.models.training.saving import save_network, start_denoiser, start_from
from radshear.models.training.sources import Part, draw_examples
from radshear.models.training.steerable import SteerableLayers
from radshear.models.training.turned import draw_turned

log = logging.getLogger(__name__)

DRAW_PIXELS = {"cpu": 32 * 64**2, "cuda": 2048 * 64**2}
"""Of the stamps that are drawn at once."""


def train_chain(bank: Bank, recipe: Recipe, folder: Path) -> None:
    """Train the networks in order on the bank's device, going on from the checkpoints in `folder`."""
    torch.manual_seed(recipe.seed)
    chain = Chain(recipe.architecture, SteerableLayers())
    if recipe.start:
        start_from(chain, recipe.start)
    if recipe.shape_start:
        start_from(chain, recipe.shape_start, ("shape",))
    if recipe.denoiser_start:
        start_denoiser(chain, recipe.denoiser_start)
    if recipe.strengths:
        chain.deconvolver.set_strengths(*recipe.strengths)
    chain.place(bank.psf.device)
    scenes = Scenes(bank, recipe.architecture)
    chain.psf_range = _psf_range(scenes)
    for network in weight_files.NETWORKS:
        # escnn's layers have other buffers outside training mode, which a checkpoint would not match.
        chain.get_submodule(network).train()
        for name, stage in STAGES.items():
            if stage.network == network:
                with torch.backends.cudnn.flags(enabled=True, benchmark=True):
                    Training(chain, scenes, recipe, name).run(folder)
        chain.get_submodule(network).eval()
        save_network(chain, network, folder, recipe)


def _psf_range(scenes: Scenes) -> Tensor:
    """The range of the training PSFs' traits, widened by a tenth on each side."""
    empty, parts = torch.zeros(64, scenes.size, scenes.size, device=scenes.device), []
    for _ in range(max(len(scenes.bank.psf) // 2, 16)):
        seen = scenes.observations(len(empty))
        parts.append(psf_traits(stamps.whiten(empty, seen, empty[:, 0, :2]).response))
    low, high = torch.cat(parts).aminmax(dim=0)
    return torch.stack([low - 0.1 * (high - low), high + 0.1 * (high - low)])


class Training:
    """One stage."""

    def __init__(self, chain: Chain, scenes: Scenes, recipe: Recipe, name: str) -> None:
        self.chain, self.scenes, self.recipe, self.name = chain, scenes, recipe, name
        self.stage, self.network = STAGES[name], chain.get_submodule(STAGES[name].network)
        self.schedule: Schedule = getattr(recipe, name)
        self.precision = torch.autocast(scenes.device.type, torch.bfloat16, recipe.bfloat16)
        for key, parameter in self.network.named_parameters():
            parameter.requires_grad_(key.startswith(self.stage.changes))
        self.parameters = [parameter for parameter in self.network.parameters() if parameter.requires_grad]

    def optimiser(self) -> Adam:
        return Adam(self.parameters, betas=(0.9, 0.99), fused=True)

    def run(self, folder: Path) -> None:
        """Train for the blocks that the stage's checkpoint in `folder` does not yet hold."""
        if not (self.parameters and self.schedule.blocks):
            return
        optimiser, done, total = self.optimiser(), 0, self.schedule.blocks * self.schedule.rounds
        checkpoint, kept = folder / f"{self.name}.checkpoint", folder / f"{self.name}.blocks"
        if checkpoint.exists():
            saved = torch.load(checkpoint, map_location=self.scenes.device)
            self.network.load_state_dict(saved["network"])
            optimiser.load_state_dict(saved["optimiser"])
            done = saved["blocks"]
        for number in range(done, total):
            began, block = time.perf_counter(), number % self.schedule.blocks
            tensors = self.kept_block(kept, block) if self.schedule.rounds > 1 else self.draw_block(block)
            loss = self.train_block(optimiser, tensors, number)
            state = {"network": self.network.state_dict(), "optimiser": optimiser.state_dict()}
            with replacing(checkpoint) as draft:
                torch.save(state | {"blocks": number + 1}, draft)
            seconds = time.perf_counter() - began
            log.info("%s, block %d of %d: loss %.4f, %.1f s", self.name, number + 1, total, loss, seconds)
        shutil.rmtree(kept, ignore_errors=True)
        if len(self.scenes.bank.casts) and self.name != "leak":
            with torch.no_grad():
                self.network.train(self.stage.network == "shape")
                losses = [float(self.loss(*part)) for part in self.prepared("validation", self.schedule.batch_size)]
            log.info("%s: loss %.4f on the validation patches", self.name, sum(losses) / len(losses))

    def loss(self, *batch: Tensor) -> Tensor:
        with self.precision:
            return self.stage.loss(self.chain, self.recipe, *batch)

    def prepared(self, part: Part, count: int) -> Iterator[tuple[Tensor, ...]]:
        """So many fresh examples, as the loss takes them, in several pieces."""
        step = DRAW_PIXELS[self.scenes.device.type] // self.scenes.size**2
        for first in range(0, count, step):
            some, reliable = min(step, count - first), self.name in ("shape", "refiner")
            if self.name == "leak":
                examples = draw_turned(self.scenes, some, self.schedule.bright_share)
            else:
                examples = draw_examples(self.scenes, some, part, self.schedule, reliable)
            with torch.no_grad(), self.precision:
                prepared = self.stage.prepare(self.chain, self.recipe, examples)
            yield prepared

    def seed(self, number: int) -> None:
        torch.manual_seed((self.recipe.seed * len(STAGES) + list(STAGES).index(self.name)) * 1_000_003 + number)

    def draw_block(self, block: int) -> list[Tensor]:
        self.seed(block)
        part: Part = "shapes" if self.stage.network == "shape" else "images"
        return [torch.cat(column) for column in zip(*self.prepared(part, self.schedule.block_size), strict=True)]

    def kept_block(self, folder: Path, block: int) -> list[Tensor]:
        """Drawn only if `folder` lacks it."""
        if not (path := folder / str(block)).exists():
            folder.mkdir(exist_ok=True)
            with replacing(path) as draft:
                torch.save(self.draw_block(block), draft)
        return torch.load(path, map_location=self.scenes.device)

    def train_block(self, optimiser: Adam, tensors: list[Tensor], done: int) -> float:
        """`done` counts the blocks before it. Returns the mean loss of the first pass."""
        self.seed(500_000 + done)
        schedule = self.schedule
        size = min(schedule.batch_size, schedule.block_size)
        per_pass = schedule.block_size // size
        batches = [
            batch
            for _ in range(schedule.passes)
            for batch in torch.randperm(schedule.block_size, device=self.scenes.device).split(size)[:per_pass]
        ]
        losses = []
        for number, batch in enumerate(batches):
            progress = (done + (number + 0.5) / len(batches)) / (schedule.blocks * schedule.rounds)
            rate = schedule.learning_rate * min(progress / 0.02, 1) * math.cos(math.pi / 2 * progress) ** 2
            optimiser.param_groups[0]["lr"] = rate
            optimiser.zero_grad()
            loss = self.loss(*(tensor[batch] for tensor in tensors))
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.parameters, 1.0)
            optimiser.step()
            losses.append(loss.detach())
        if not torch.stack(losses).isfinite().all():
            raise WeightsError(f"Training the {self.name} diverged. Lower --{self.name}-learning-rate.")
        return float(torch.stack(losses[:per_pass]).mean())
