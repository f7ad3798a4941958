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
    field_size: float = Field(1.0, gt=0, le=5, description="Width of the square of sky, in degrees.")
    min_flux: float = Field(1e-6, ge=1e-6, description="The faintest galaxy, in Jy.")
    max_flux: float = Field(200e-6, gt=0, description="The brightest galaxy, in Jy. Populations stop at 200 µJy.")
    list_flux: float = Field(10e-6, ge=0, description="Galaxies above this many Jy go in the source list.")
    shear: tuple[float, float] = Field((0.0, 0.0), description="Reduced shear g1, g2 of every galaxy.")
    cluster_mass: float = Field(0.0, ge=0, le=1e17, description="M200, in M☉/h, of an NFW lens at the phase centre.")
    cluster_concentration: float = Field(4.0, ge=1, le=20, description="That lens's.")
    cluster_redshift: float = Field(0.3, gt=0, le=5, description="That lens's.")
    source_redshift: float = Field(1.2, gt=0, le=20, description="Of every galaxy behind it.")
    shear_rms: float = Field(0.0, ge=0, le=0.2, description="Of a component of a random shear field with C_ℓ ∝ ℓ⁻².")
    shear_spectrum: Path | None = Field(None, description="A table of ell and c_ell, for a random field of that power.")
    size_scale: float = Field(1.0, gt=0, le=1000, description="Multiplies every size, to suit another array's beam.")
    spectral_index: float = Field(0.0, ge=-5, le=5, description="The galaxies' mean; star formation gives -0.7.")
    spectral_scatter: float = Field(0.0, ge=0, le=2, description="Its spread.")
    lobed: float = Field(0.0, ge=0, le=1, description="The share of galaxies that are a core with two lobes.")
    clumpy: float = Field(0.0, ge=0, le=1, description="The share with 10 to 50 % of their light in six clumps.")
    nucleated: float = Field(0.0, ge=0, le=1, description="The share with 5 to 30 % of their light in a central point.")
    clustered: float = Field(0.0, ge=0, le=0.9, description="The share that lie within 30″ of another, as in a group.")
    seed: int = Field(0, ge=0, description="Seeds the sky and the noise.")

    layout: str = Field("ska-mid", description="ska-mid, meerkat-plus, or a .cfg file.")
    ra: float = Field(56.0, description="Of the phase centre, in degrees.")
    dec: float = Field(-30.0, ge=-90, le=90, description="Of the phase centre, in degrees.")
    hours: tuple[float, float] = Field((-4.0, 4.0), description="The first and last hour angle.")
    dumps: int = Field(96, ge=1, description="Integrations along the track.")
    frequency: float = Field(1.4e9, gt=0, description="The band's centre, in Hz.")
    bandwidth: float = Field(420e6, gt=0, description="The band's width, in Hz.")
    channels: int = Field(1, ge=1, description="Channels across the band.")
    channel_width: float | None = Field(None, gt=0, description="Hz, for narrow channels spread across the band.")
    integration: float | None = Field(None, gt=0, description="Seconds, for short dumps spread along the track.")
    noise: float | None = Field(
        None, ge=0, description="Jy on each real part of a visibility. By default, SKA-Mid's radiometer noise."
    )
    smearing: bool = Field(False, description="Average over each channel and dump, as a correlator does.")
    beam: str = Field("none", description="The primary beam: `none`, `dish`, or a FITS image or cube.")
    phase_error: float = Field(0.0, ge=0, description="Degrees rms of each dish's residual phase.")
    amplitude_error: float = Field(0.0, ge=0, le=1, description="The rms of each dish's relative gain.")
    gain_interval: float = Field(1800.0, gt=0, description="Seconds for which those errors stay the same.")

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
    def dump_seconds(self) -> float:
        return self.integration or 3600 * (self.hours[1] - self.hours[0]) / self.dumps

    @property
    def channel_hertz(self) -> float:
        return self.channel_width or self.bandwidth / self.channels

    @property
    def sample_noise(self) -> float:
        """`noise`, or else √2 k T / (η A √(Δν τ)) with A/T = 10.1 m²/K and η = 0.98."""
        if self.noise is not None:
            return self.noise
        samples = self.channel_hertz * self.dump_seconds
        return 2**0.5 * 1380.649 / (0.98 * 10.1 * samples**0.5)
