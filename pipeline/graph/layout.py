"""What reading a pointing settles: its pixel, its field, and the regions in which it is searched."""

from dataclasses import dataclass

import numpy as np

from radshear.catalogues import sphere
from radshear.catalogues.errors import InputError
from radshear.catalogues.sphere import ARCSEC, Direction
from radshear.models.architecture import FACET_SIZE
from radshear.pipeline.config import Config
from radshear.pipeline.imaging import field
from radshear.pipeline.imaging.field import Box, Region
from radshear.pipeline.imaging.primary_beam import PrimaryBeam, open_beam, slope_and_curvature
from radshear.pipeline.imaging.psf import choose_pixel
from radshear.pipeline.imaging.weights import Weighting
from radshear.pipeline.reading.pointings import Pointing, Reading
from radshear.pipeline.sky import spectra
from radshear.pipeline.sky.sources import blank_sources
from radshear.pipeline.visibilities import Visibilities

FIT_BINNING = 2
"""Facet pixels across a pixel of the images in which the sky is found and fitted."""
SAMPLE = 2_000_000
"""The layout is settled from at most about this many samples."""
DYNAMIC_RANGE = 1e4
"""No residual counts as smaller than the data over this, so rounding errors are not taken for sources."""


@dataclass(frozen=True)
class Layout:
    """Angles are radians."""

    centre: Direction
    samples: int
    blocks: int
    dropped: dict[str, int]
    pixel: float
    """Of the facets."""
    listed: int
    """Listed sources in the field."""
    box: Box
    """The area that is measured."""
    regions: list[Region]
    variance_floor: float
    frequency: float
    """The reference frequency, in Hz."""
    spread: float
    """The rms of log frequency, or zero if spectra are taken to be flat."""
    smear_rate: float
    """The rms smearing that the set claims, as a length over the distance from the phase centre."""
    beam_name: str
    dishes: tuple[float, ...]
    beam_width: float

    @property
    def fit_pixel(self) -> float:
        return FIT_BINNING * self.pixel

    @property
    def area(self) -> float:
        """Steradians searched."""
        return sum((box[1] - box[0]) * (box[3] - box[2]) for box in (region.box for region in self.regions))

    @property
    def coherent_width(self) -> float:
        """Of the image whose uv cells measure confusion: half the field, as finer cells miss what they share."""
        return max(self.box[1] - self.box[0], self.box[3] - self.box[2], 8 * FACET_SIZE * self.pixel) / 2

    @property
    def beam(self) -> PrimaryBeam:
        return open_beam(self.beam_name, self.dishes)

    def optimal_weights(self, visibilities: Visibilities, variance: np.ndarray) -> np.ndarray:
        """Inverse variances with the inner taper, on a scale that all the blocks share."""
        weighting = Weighting("optimal", FACET_SIZE * self.pixel)
        weights = weighting.apply(visibilities.uvw, visibilities.weight, variance, np.zeros(1))
        return weights * (self.variance_floor * DYNAMIC_RANGE**2)

    def describe(self) -> str:
        """One line for the log."""
        left, right, bottom, top = np.degrees(self.box)
        dropped = ", ".join(f"{count} {reason}" for reason, count in self.dropped.items() if count) or "none"
        area = f"field {right - left:.3g}° × {top - bottom:.3g}° with {self.listed} listed sources"
        return f"{self.samples} visibilities (dropped: {dropped}); pixel {self.pixel / ARCSEC:.4g}″; {area}"

    def beam_spectra(self, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slope and curvature that the primary beam adds to each source."""
        east, north, _ = sphere.to_plane(sources["ra"], sources["dec"], self.centre)
        return slope_and_curvature(self.beam, east, north, self.frequency, 1.5 * self.spread)

    def settle_slopes(self, sources: np.ndarray) -> spectra.Law:
        """Give the sources their most probable spectra, in place."""
        return spectra.settle_slopes(sources, *self.beam_spectra(sources)) if self.spread else spectra.Law(0, 0)


def lay_out(
    pointing: Pointing, reading: Reading, listed: np.ndarray | None, config: Config
) -> tuple[Layout, np.ndarray]:
    """The layout, and the listed sources in its field. `listed` is (3, source): row, RA and declination."""
    (visibilities, frequency, samples, dropped), beam_width = reading, pointing.primary_beam(reading.frequency)
    imaging, centre, sampling = config.imaging, pointing.centre, choose_pixel(visibilities.uvw)
    pixel = imaging.pixel * ARCSEC if imaging.pixel else sampling
    if (visibilities.radius * FIT_BINNING * pixel < 0.5).mean() < 0.1 or pixel < sampling / 16:
        raise InputError(
            f"--pixel {imaging.pixel} does not suit {pointing.name}, whose baselines need {sampling / ARCSEC:.3g}″. "
            "Leave the option out."
        )
    width = np.radians(imaging.field_size) if imaging.field_size else None
    sources = blank_sources(np.zeros(0), np.zeros(0))
    box = field.whole_field(pixel, beam_width, width)
    if listed is not None:
        row, ra, dec = listed[:, field.within_reach(listed[1], listed[2], centre, pixel, beam_width, width)]
        sources = blank_sources(ra, dec, row.astype(int))
        if len(sources) and not width:
            box = field.box_about(ra, dec, centre, field.MARGIN * FIT_BINNING * pixel)
    regions = field.divide(box, centre, FIT_BINNING * pixel)
    if listed is not None and not (width and len(sources)):
        used = field.owners([region.box for region in regions], sources["ra"], sources["dec"], centre)
        regions = [regions[number] for number in np.unique(used)]

    spread = float(visibilities.colour.std(dtype=float))
    layout = Layout(
        centre,
        samples,
        -(-samples // config.input.block_samples),
        dropped,
        pixel,
        len(sources),
        box,
        regions,
        max(float(np.mean(np.abs(visibilities.data) ** 2, dtype=float)) / DYNAMIC_RANGE**2, 1e-24),
        frequency,
        spread if config.instrument.spectra and spread > spectra.NARROW else 0.0,
        float(np.sqrt(np.mean(visibilities.band**2 + visibilities.sweep**2, dtype=float))),
        config.instrument.beam,
        pointing.windows[0].dishes,
        beam_width,
    )
    layout.settle_slopes(sources)
    return layout, sources
