"""The sizes of the networks. The defaults are those of the shipped weights."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

FACET_SIZE = 128
"""Pixels across a facet."""


class Architecture(BaseModel):
    """Everything needed to build the networks before loading their weights."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    binning: int = Field(2, ge=1, le=2, description="Facet pixels across one pixel of a network's stamp.")
    exact_residual: bool = Field(
        True, description="Take residuals through the whole PSF, and not only through its spectrum on the stamp."
    )
    data_step: Literal["likelihood", "paper"] = Field(
        "likelihood", description="HQS's data step. The paper's takes the noise to be white, and pads with zeros."
    )
    denoiser_widths: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] = Field(
        (8, 16, 32, 64), description="DRUNet's channels at each scale."
    )
    denoiser_blocks: PositiveInt = Field(1, description="DRUNet's residual blocks at each scale.")
    iterations: int = Field(3, ge=0, description="HQS iterations, K. With 0, one data step is all: a linear filter.")
    deblender: Literal["mha", "cnn", "cat", "none"] = Field(
        "mha", description="The VAE with attention or without, or the Cross-Aggregation Transformer."
    )
    deblender_widths: tuple[PositiveInt, ...] = Field(
        (8, 16, 32, 48, 64), min_length=4, description="The deblender's channels, one for each scale."
    )
    deblender_dense: PositiveInt = Field(192, description="Width of the deblender's dense layers.")
    deblender_dropout: float = Field(0.0, ge=0, lt=1, description="The share of the encoder's features dropped.")
    latent: PositiveInt = Field(16, description="Values in the deblender's latent.")
    shape_fields: tuple[PositiveInt, PositiveInt, PositiveInt] = Field(
        (1, 2, 3), description="Regular fields in each steerable convolution."
    )
    head_fields: PositiveInt = Field(16, description="Regular fields in the shape network's head.")
    head_blocks: PositiveInt = Field(4, description="Gated blocks in that head.")
    psf_fields: int = Field(
        0, ge=0, description="Regular fields in the PSF autoencoder's latent. With 0, the PSF's moments stand in."
    )
    refiner_fields: int = Field(
        8, ge=0, description="Regular fields in the refiner, which adds a matched profile. With 0 there is none."
    )
    refiner_blocks: PositiveInt = Field(3, description="Gated blocks in the refiner.")
    remove_leak: bool = Field(True, description="Subtract a fitted leak of the PSF's shape from the refiner's.")

    @property
    def stamp_size(self) -> int:
        """Pixels across a network's stamp."""
        return FACET_SIZE // self.binning
