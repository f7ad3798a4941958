"""How long and how fast each network trains. The defaults made the shipped weights."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from radshear.models.architecture import Architecture


class Schedule(BaseModel):
    """One network's training. Stamps come in blocks, and each block ends with a checkpoint."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    blocks: int = Field(ge=0, description="Blocks to train on; 0 leaves the network as it starts.")
    block_size: int = Field(ge=2, description="Fresh stamps in a block.")
    passes: int = Field(ge=1, description="Times that each block is used.")
    batch_size: int = Field(ge=2, description="Stamps in a step.")
    learning_rate: float = Field(gt=0, description="Adam's peak rate.")
    bright_share: float = Field(0.0, ge=0, le=1, description="Share of galaxies with a signal-to-noise of 60 to 1500.")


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
    bfloat16: bool = Field(False, description="Run the two image networks in bfloat16, on hardware that has it.")
    architecture: Architecture = Architecture()
    deconvolver: Schedule = Schedule(blocks=24, block_size=4096, passes=1, batch_size=16, learning_rate=2e-3)
    deblender: Schedule = Schedule(blocks=24, block_size=4096, passes=3, batch_size=64, learning_rate=1.5e-3)
    shape: Schedule = Schedule(
        blocks=56, block_size=8192, passes=4, batch_size=128, learning_rate=4e-3, bright_share=0.25
    )
