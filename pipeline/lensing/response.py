"""How each galaxy's weighted shape answers to a shear of the whole sky, measured from its own facet.

One pair of passes serves both components: each has its own random sign, so the other's effect averages away.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, fft

from radshear.catalogues.ellipticity import to_local_axes
from radshear.catalogues.schema import DERIVED, RESPONSES
from radshear.models import orientation, shearing, stamps
from radshear.models.facets import Instrument
from radshear.models.stamps import Stamps
from radshear.models.weighting import SHAPE_NOISE, trust
from radshear.pipeline.imaging.operator import Tile
from radshear.pipeline.lensing.refit import Fits, Refitter
from radshear.pipeline.sky.sources import FLUX, LOG_RADIUS, X, Y, to_profiles

LIGHTEST = 0.003
"""Galaxies with less than this share of the largest weight get none, which saves a sixth of the time."""
MOST_CHANGE = 4.0
"""Of a weighted value for a unit of shear, over the largest weight."""


class Responder:
    """Measures the galaxies that share a PSF."""

    def __init__(self, instrument: Instrument, crowd: shearing.Crowd, lowest_snr: float) -> None:
        """Weights vanish towards `lowest_snr`."""
        self.instrument, self.shearer = instrument, shearing.Shearer(instrument.beams, crowd)
        response = self.shearer.blank.response[0, 0]
        self.size = size = len(response)
        point = self.shearer.show(stamps.shift(response.new_full((1, 2), (size - 1) / 2), 2 * size)[None])[0, 0]
        variance = stamps.central_variance(size)
        self.refitter = Refitter(response.cpu().numpy(), point.cpu().numpy(), variance, lowest_snr)

    def respond_in_tile(
        self, plane: Tile, dirty: Tensor, position: Tensor, e: np.ndarray, sources: np.ndarray
    ) -> list[Tensor]:
        """`respond` for the facets of some of the sky model's sources. `plane` is their tile, binned."""
        turn = to_local_axes(np.ones(len(sources)), sources["ra"], sources["dec"], plane.centre)
        # A galaxy's own place seeds its random signs, so the batch does not change them.
        seeds = np.rint(np.column_stack([sources["ra"] % 360, sources["dec"] + 90]) * 1e6).astype(int)
        seen = self.instrument.whiten(dirty, position)
        return [torch.from_numpy(self.respond(seen, e, to_profiles(sources, plane), turn, seeds))]

    def respond(
        self, seen: Stamps, e: np.ndarray, shapes: np.ndarray, turn: np.ndarray, seeds: np.ndarray
    ) -> np.ndarray:
        """The columns `schema.RESPONSES`, as (galaxy, column), with those of `schema.DERIVED` relative to their values.

        `e` is the networks' e1, e2 and error, (galaxy, 3), and `shapes` the sky model's profiles, on the stamps' axes.
        `turn` takes an ellipticity from there to the galaxy's own axes. `seeds` has a row for each galaxy.
        """
        images, dimming = seen.dirty[:, 0].cpu().numpy(), seen.dimming.cpu().numpy()
        base = self.refitter.fit(images, dimming, self.refitter.first_guess(shapes))
        result = np.zeros((len(e), len(RESPONSES)))
        if len(rows := np.flatnonzero(base.weight > LIGHTEST / SHAPE_NOISE**2)):
            some = seen.take(torch.from_numpy(rows)), Fits(*(part[rows] for part in base))
            result[rows] = self._shear(*some, e[rows], turn[rows], seeds[rows])
        return result

    def _shear(self, seen: Stamps, base: Fits, e: np.ndarray, turn: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        device, dimming = self.instrument.device, seen.dimming.cpu().numpy()
        generators = [np.random.default_rng(seed) for seed in seeds]
        direction = np.array([rng.integers(len(shearing.DIRECTIONS)) for rng in generators])
        signs = np.array([rng.choice((-1, 1), self.shearer.probes.shape[1]) for rng in generators], np.float32)
        g = shearing.STEP * np.array(shearing.DIRECTIONS)[direction] @ (1, 1j)

        inputs = *self.refitter.spectra(base.profiles, g), direction, signs
        order, passes = orientation.standard_order(seen.dirty), []
        for dirty in self.shearer.pair(seen, *(torch.from_numpy(part).to(device) for part in inputs)):
            fits = self.refitter.fit(dirty[:, 0].cpu().numpy(), dimming, base.profiles)
            # A facet is centred on its fit, which the shear moves too.
            back = torch.from_numpy((base.profiles - fits.profiles)[:, [X, Y]]).float().to(device)
            moved = seen._replace(dirty=fft.irfft2(fft.rfft2(dirty) * stamps.shift(back, self.size)[:, None]))
            shape, error = self.instrument.shapes(moved, *self.instrument.chain.reconstruct(moved, order))
            passes.append(
                Outcome(fits, _parts(shape.cpu().numpy() @ (1, 1j) * turn), error.cpu().numpy().astype(float))
            )
        return _differences(Outcome(base, _parts(e[:, :2] @ (1, 1j) * turn), e[:, 2]), passes, _parts(g * turn))


def _parts(values: np.ndarray) -> np.ndarray:
    return np.column_stack([values.real, values.imag])


class Outcome(NamedTuple):
    """Of one pass. `e` is (galaxy, 2), on each galaxy's own axes."""

    fits: Fits
    e: np.ndarray
    e_err: np.ndarray

    @property
    def weight(self) -> np.ndarray:
        return self.fits.weight * trust(torch.from_numpy(self.e_err)).numpy()

    def values(self) -> dict[str, np.ndarray]:
        weight = self.weight[:, None]
        profiles = self.fits.profiles
        measured = {
            "snr": self.fits.snr[:, None],
            "flux": profiles[:, [FLUX]],
            "hlr": np.exp(profiles[:, [LOG_RADIUS]]),
        }
        return measured | {"weight": weight, "weighted": weight * self.e}


def _differences(base: Outcome, passes: list[Outcome], g: np.ndarray) -> np.ndarray:
    """`g` is each galaxy's shear on its own axes, (galaxy, 2)."""
    before, plus, minus = (outcome.values() for outcome in (base, *passes))
    weight, columns = before["weight"], {}
    with np.errstate(invalid="ignore", divide="ignore"):
        # Now and then a fit jumps to another maximum. That is noise of either sign, and is capped.
        limit = MOST_CHANGE / SHAPE_NOISE**2 / weight
        for name, value in before.items():
            scale, usual = (weight, 1) if name == "weighted" else (value, 0)
            drift = ((plus[name] + minus[name]) / 2 - value) / scale * g / shearing.STEP**2
            reach = np.sqrt(2 * shearing.STEP * limit)
            probed = np.clip((plus[name] - minus[name]) / 2 / scale, -reach, reach)
            columns[name] = usual + np.clip(drift - usual, -limit, limit), probed
    (response, probed_e), derived = columns["weighted"], (part for name in DERIVED for part in columns[name])
    result = np.column_stack([weight, response, *derived, probed_e, g])
    return np.where(np.isfinite(result).all(axis=1, keepdims=True), result, 0)
