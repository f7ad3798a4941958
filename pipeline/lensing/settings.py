"""Settings of `radshear shear`."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, model_validator


class ShearSettings(BaseModel):
    """Which galaxies are used, and how they are binned."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    select: str | None = Field(None, description="A cut, such as 'snr > 10 and hlr > 0.5'. Its response is included.")
    bin_by: str | None = Field(
        None, description="A column by which to split the galaxies, each bin with its own response."
    )
    bins: int = Field(4, ge=1, le=100, description="Bins of equal numbers.")
    edges: tuple[float, ...] = Field((), max_length=101, description="The bins' edges, in place of that.")
    around: Path | None = Field(None, description="A list of positions, for the tangential profile about them.")
    separations: tuple[PositiveFloat, PositiveFloat] = Field(
        (0.5, 60.0), description="Of the profile and ξ±, in arcminutes."
    )
    separation_bins: int = Field(10, ge=1, le=1000, description="Logarithmic bins between those.")
    maps: bool = Field(True, description="Write maps of shear and convergence.")
    map_pixel: float = Field(0.5, ge=0.01, le=120, description="Arcminutes.")
    smoothing: float = Field(
        1.5, ge=0, le=120, description="The rms, in arcminutes, of the convergence maps' Gaussian."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.separations[0] >= self.separations[1]:
            raise ValueError(f"separations = {list(self.separations)} must rise")
        if self.edges and (not self.bin_by or len(self.edges) < 2 or list(self.edges) != sorted(set(self.edges))):
            raise ValueError(f"edges = {list(self.edges)} must be two or more that rise, and need bin_by")
        return self
