"""What the networks train on, and for how long. The defaults suit two CPU cores."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from radshear.models.architecture import Architecture


class Schedule(BaseModel):
    """One stage of training. Stamps come in blocks, and each block ends with a checkpoint."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    blocks: int = Field(ge=0, description="Blocks to train on; 0 leaves the network as it starts.")
    block_size: int = Field(ge=2, description="Fresh stamps in a block.")
    passes: int = Field(ge=1, description="Times that each block is used in a row.")
    rounds: int = Field(
        1, ge=1, description="Times through all the blocks. With more than one, they are kept on disk meanwhile."
    )
    batch_size: int = Field(ge=2, description="Stamps in a step.")
    learning_rate: float = Field(gt=0, description="Adam's peak rate.")
    bright_share: float = Field(0.0, ge=0, le=1, description="Share of galaxies with a signal-to-noise of 60 to 1500.")
    crowded_share: float = Field(0.1, ge=0, le=1, description="Share of stamps from which nothing is subtracted.")
    count_neighbours: bool = Field(
        False, description="As in a run, the faint neighbours are part of the stated noise, and have no mean light."
    )


class Recipe(BaseModel):
    """Settings of `radshear train`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    seed: int = Field(1000, ge=0, description="Seeds the bank, the starting weights and the stamps.")
    start: Path | None = Field(None, description="A folder of weights to go on from, in place of random ones.")
    layouts: tuple[str, ...] = Field(
        ("ska-mid", "ska-mid", "ska-mid", "meerkat-plus"),
        min_length=1,
        description="Arrays whose PSFs fill the bank, taken in turn.",
    )
    observations: int = Field(96, ge=1, le=4096, description="PSFs in the bank.")
    stores: tuple[Path, ...] = Field((), description="facets.zarr of your own runs, whose PSFs fill half the bank.")
    data: Literal["scenes", "wideset"] = Field(
        "scenes", description="Broad random scenes, or disjoint patches of sky under the paper's observation."
    )
    patches: int = Field(86, ge=4, le=400, description="WideSet's patches.")
    patch_size: float = Field(1.0, ge=0.05, le=2, description="Their width, in degrees.")
    catalogue: Path | None = Field(
        None, description="A wide T-RECS file to cut them from. By default `trecs` is drawn."
    )
    denoiser_start: str | None = Field(None, description="DRUNet's weights to fine-tune: a file, or `deepinv`.")
    shape_start: Path | None = Field(None, description="A folder of weights from which only the shape network starts.")
    strengths: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = Field(
        None, description="HQS's λ, and its σ_1 and σ_K in units of the noise. The deconvolver stage moves them."
    )
    deblend_truth: bool = Field(False, description="Train the deblender on true blends, and not on reconstructions.")
    beta: float = Field(1e-4, ge=0, description="The weight of the deblender's KL term.")
    bfloat16: bool = Field(False, description="Run the two image networks in bfloat16, on hardware that has it.")
    architecture: Architecture = Architecture()
    denoiser: Schedule = Schedule(blocks=0, block_size=6400, passes=1, batch_size=32, learning_rate=1e-4)
    deconvolver: Schedule = Schedule(blocks=24, block_size=4096, passes=1, batch_size=16, learning_rate=2e-3)
    deblender: Schedule = Schedule(
        blocks=24, block_size=4096, passes=3, batch_size=64, learning_rate=1.5e-3, crowded_share=0.4
    )
    autoencoder: Schedule = Schedule(blocks=8, block_size=2048, passes=2, batch_size=32, learning_rate=1e-3)
    pretraining: Schedule = Schedule(blocks=0, block_size=6000, passes=2, batch_size=64, learning_rate=1e-3)
    shape: Schedule = Schedule(
        blocks=56, block_size=8192, passes=4, batch_size=128, learning_rate=4e-3, bright_share=0.12
    )
    refiner: Schedule = Schedule(
        blocks=32,
        block_size=16384,
        passes=1,
        rounds=16,
        batch_size=2048,
        learning_rate=1e-2,
        bright_share=0.08,
        crowded_share=0.06,
        count_neighbours=True,
    )
    leak: Schedule = Schedule(
        blocks=24, block_size=4096, passes=1, rounds=12, batch_size=1024, learning_rate=1e-2, bright_share=0.05
    )


class Tuning(BaseModel):
    """Settings of `radshear tune`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    weights: Path | None = Field(None, description="A folder from `radshear train`. By default the shipped weights.")
    trials: int = Field(250, ge=4, le=100_000, description="Sets of values to try.")
    stamps: int = Field(256, ge=1, le=50_000, description="Stamps on which each is scored.")
