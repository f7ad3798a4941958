"""The sizes of the networks. The defaults are those of the shipped weights."""

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

FACET_SIZE = 128
"""Pixels across a facet."""


class Architecture(BaseModel):
    """Everything needed to build the networks before loading their weights."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    binning: int = Field(2, ge=1, le=2, description="Facet pixels across one pixel of a network's stamp.")
    denoiser_widths: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] = Field(
        (8, 16, 32, 64), description="DRUNet's channels at each scale."
    )
    denoiser_blocks: PositiveInt = Field(1, description="DRUNet's residual blocks at each scale.")
    iterations: int = Field(4, ge=2, description="HQS iterations, K.")
    deblender_widths: tuple[PositiveInt, ...] = Field(
        (8, 16, 32, 48, 64), min_length=4, description="The deblender's channels, one for each scale."
    )
    deblender_dense: PositiveInt = Field(192, description="Width of the deblender's dense layers.")
    latent: PositiveInt = Field(16, description="Values in the deblender's latent.")
    shape_fields: tuple[PositiveInt, PositiveInt, PositiveInt] = Field(
        (1, 2, 3), description="Regular fields in each steerable convolution."
    )
    head_fields: PositiveInt = Field(16, description="Regular fields in the shape network's head.")
    head_blocks: PositiveInt = Field(4, description="Gated blocks in that head.")

    @property
    def stamp_size(self) -> int:
        """Pixels across a network's stamp."""
        return FACET_SIZE // self.binning
