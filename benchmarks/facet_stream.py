"""Isolated galaxies of a population in facets, on any device, for the benchmarks that need very many."""

import numpy as np
import torch
from astropy.table import Table
from torch import Tensor, fft

from radshear.catalogues import sphere
from radshear.catalogues.populations import Population, draw_population
from radshear.models import stamps
from radshear.models.architecture import FACET_SIZE
from radshear.models.training.galaxies import E1, FLUX, galaxy_spectra
from radshear.pipeline.simulation import bank, patches
from radshear.pipeline.simulation.layout import read_layout
from radshear.pipeline.simulation.settings import Simulation

GRID = 2 * FACET_SIZE


class Stream:
    """SKA-Mid under natural weights with the default taper. Images are in units of the noise."""

    def __init__(self, device: torch.device, dec: float = -30, hours: tuple[float, float] = (-4, 4)) -> None:
        psf, noise = bank.paper_beams(read_layout("ska-mid"), dec, hours, "optimal")
        # `noise` is for visibilities of unit variance.
        self.sigma = Simulation().sample_noise * float(noise.max()) ** 0.5
        self.psf, self.noise = torch.from_numpy(psf), torch.from_numpy(noise / noise.max())
        table = bank.bank_of([(psf, noise)], FACET_SIZE)
        self.bank, self.device = type(table)(*(part.to(device) for part in table)), device
        self.power = stamps.beams_of(torch.stack([self.psf, self.noise])[None], FACET_SIZE).noise.to(device)

    def galaxies(self, population: Population, count: int, faintest: float, rng: np.random.Generator) -> Tensor:
        """(count, 7), as in a cast, above a flux in Jy."""
        sky = draw_population(population, patches.CENTRE, (count / 1000) ** 0.5 + 1, (faintest, 200e-6), rng)[:count]
        return self.rows_of(sky, rng)

    def rows_of(self, sky: Table, rng: np.random.Generator) -> Tensor:
        """A truth table's galaxies, each near the middle of its facet."""
        radius = sky["hlr"] * sphere.ARCSEC / patches.PIXEL
        places = FACET_SIZE / 2 + rng.uniform(-0.5, 0.5, (2, len(sky)))
        columns = [sky["flux"] / self.sigma, *places, radius, sky["sersic_index"], sky["e1"], sky["e2"]]
        return torch.tensor(np.array(columns).T, dtype=torch.float32, device=self.device)

    def facets(self, galaxies: Tensor, e: Tensor | None = None) -> Tensor:
        """Without noise. `e` replaces the galaxies' ellipticities with complex ones."""
        if e is not None:
            galaxies = torch.cat([galaxies[:, :E1], torch.view_as_real(e)], dim=1)
        sky = galaxy_spectra(self.bank, galaxies, GRID) * stamps.shift(galaxies[:, 1:3], GRID)
        return fft.irfft2(sky * galaxies[:, FLUX, None, None] * self.bank.psf)[:, :FACET_SIZE, :FACET_SIZE]

    def noises(self, count: int) -> Tensor:
        return self.coloured(torch.randn(count, GRID, GRID, device=self.device))

    def coloured(self, white: Tensor, position: Tensor | None = None) -> Tensor:
        """The noise of facets, from white noise on the whole grid whose first pixel is moved to `position`."""
        spectrum = fft.rfft2(white) * self.power.sqrt() * (1 if position is None else stamps.shift(position, GRID))
        return fft.irfft2(spectrum)[:, :FACET_SIZE, :FACET_SIZE]
