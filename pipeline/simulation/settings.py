"""Settings of `radshear simulate`. The defaults are the paper's observation."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

if TYPE_CHECKING:
    import numpy as np


class Simulation(BaseModel):
    """A sky and an observation of it."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    population: Literal["trecs", "compact"] = Field("trecs", description="The galaxies' sizes and shapes.")
    catalogue: Path | None = Field(None, description="A T-RECS file or a truth table, in place of a population.")
    field: float = Field(1.0, gt=0, le=5, description="Width of the square of sky, in degrees.")
    min_flux: float = Field(1e-6, ge=1e-6, description="The faintest galaxy, in Jy.")
    max_flux: float = Field(200e-6, gt=0, description="The brightest galaxy, in Jy. Populations stop at 200 µJy.")
    list_flux: float = Field(10e-6, ge=0, description="Galaxies above this many Jy go in the source list.")
    shear: tuple[float, float] = Field((0.0, 0.0), description="Reduced shear g1, g2 of every galaxy.")
    seed: int = Field(0, ge=0, description="Seeds the sky and the noise.")

    layout: str = Field("ska-mid", description="ska-mid, meerkat-plus, or a .cfg file.")
    ra: float = Field(56.0, description="Of the phase centre, in degrees.")
    dec: float = Field(-30.0, ge=-90, le=90, description="Of the phase centre, in degrees.")
    hours: tuple[float, float] = Field((-4.0, 4.0), description="The first and last hour angle.")
    dumps: int = Field(96, ge=1, description="Integrations along the track.")
    frequency: float = Field(1.4e9, gt=0, description="The band's centre, in Hz.")
    bandwidth: float = Field(420e6, gt=0, description="The band's width, in Hz.")
    channels: int = Field(1, ge=1, description="Channels across the band.")
    noise: float | None = Field(
        None, ge=0, description="Jy on each real part of a visibility. By default, SKA-Mid's radiometer noise."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.min_flux >= self.max_flux:
            raise ValueError(f"min_flux = {self.min_flux} must be below max_flux = {self.max_flux}")
        if not 0 < self.hours[1] - self.hours[0] <= 24:
            raise ValueError(f"hours = {list(self.hours)} must rise, by at most 24")
        if abs(complex(*self.shear)) >= 0.5:
            raise ValueError(f"shear = {list(self.shear)} must have a modulus below 0.5")
        if self.bandwidth >= 2 * self.frequency:
            raise ValueError(f"bandwidth = {self.bandwidth} must be below twice frequency = {self.frequency}")
        return self

    @property
    def frequencies(self) -> "np.ndarray":
        """Of each channel, in Hz."""
        import numpy as np

        return self.frequency + self.bandwidth * ((np.arange(self.channels) + 0.5) / self.channels - 0.5)

    @property
    def sample_noise(self) -> float:
        """`noise`, or else √2 k T / (η A √(Δν τ)) with A/T = 10.1 m²/K and η = 0.98."""
        if self.noise is not None:
            return self.noise
        samples = self.bandwidth / self.channels * 3600 * (self.hours[1] - self.hours[0]) / self.dumps
        return 2**0.5 * 1380.649 / (0.98 * 10.1 * samples**0.5)
