"""How each galaxy's weighted shape answers to a shear of the whole sky, measured from its own facet.

One pair of passes serves both components: each has its own random sign, so the other's effect averages away.
"""

import numpy as np
import torch
from torch import Tensor, fft

from radshear.catalogues.ellipticity import to_local_axes
from radshear.catalogues.schema import DERIVED, RESPONSES
from radshear.models import orientation, shearing, stamps
from radshear.models.facets import Instrument
from radshear.models.stamps import Stamps
from radshear.pipeline.imaging.operator import Tile
from radshear.pipeline.lensing.refit import Fits, Refitter
from radshear.pipeline.sky.sources import FLUX, LOG_RADIUS, X, Y, to_profiles


class Responder:
    """Measures the galaxies that share a PSF."""

    def __init__(self, instrument: Instrument, confusion: Tensor, lowest_snr: float) -> None:
        """`confusion` is as `shearing.Shearer` takes it. Weights vanish towards `lowest_snr`."""
        self.instrument, device = instrument, instrument.device
        self.shearer = shearing.Shearer(instrument.beams, confusion.to(device))
        response = self.shearer.blank.response[0, 0]
        self.size = size = len(response)
        point = self.shearer.show(stamps.shift(response.new_full((1, 2), (size - 1) / 2), 2 * size)[None])[0, 0]
        variance = float(stamps.window(size, device).square().mean()) ** -2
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

        `e` is the networks' complex result and `shapes` the sky model's profiles, both on the stamps' axes.
        `turn` takes an ellipticity from there to the galaxy's own axes. `seeds` has a row for each galaxy.
        """
        device, dimming = self.instrument.device, seen.dimming.cpu().numpy()
        generators = [np.random.default_rng(seed) for seed in seeds]
        direction = np.array([rng.integers(len(shearing.DIRECTIONS)) for rng in generators])
        signs = np.array([rng.choice((-1, 1), self.shearer.probes.shape[1]) for rng in generators], np.float32)
        g = shearing.STEP * np.array(shearing.DIRECTIONS)[direction] @ (1, 1j)

        base = self.refitter.fit(seen.dirty[:, 0].cpu().numpy(), dimming, self.refitter.first_guess(shapes))
        inputs = *self.refitter.spectra(base.profiles, g), direction, signs
        order, passes = orientation.standard_order(seen.dirty), []
        for dirty in self.shearer.pair(seen, *(torch.from_numpy(part).to(device) for part in inputs)):
            fits = self.refitter.fit(dirty[:, 0].cpu().numpy(), dimming, base.profiles)
            # A facet is centred on its fit, which the shear moves too.
            back = torch.from_numpy((base.profiles - fits.profiles)[:, [X, Y]]).float().to(device)
            moved = seen._replace(dirty=fft.irfft2(fft.rfft2(dirty) * stamps.shift(back, self.size)[:, None]))
            shape, _ = self.instrument.shapes(moved, *self.instrument.chain.reconstruct(moved, order))
            passes.append((fits, shape.cpu().numpy() @ (1, 1j)))
        return _differences((base, e), passes, turn, _parts(g * turn) / shearing.STEP**2)


def _parts(values: np.ndarray) -> np.ndarray:
    return np.column_stack([values.real, values.imag])


def _differences(
    base: tuple[Fits, np.ndarray], passes: list[tuple[Fits, np.ndarray]], turn: np.ndarray, per_shear: np.ndarray
) -> np.ndarray:
    def values(fits: Fits, e: np.ndarray) -> dict[str, np.ndarray]:
        weight, radius = fits.weight[:, None], np.exp(fits.profiles[:, [LOG_RADIUS]])
        measured = {"snr": fits.snr[:, None], "flux": fits.profiles[:, [FLUX]], "hlr": radius}
        return measured | {"weight": weight, "weighted": weight * _parts(e * turn)}

    before, plus, minus = values(*base), values(*passes[0]), values(*passes[1])
    drift = {name: ((plus[name] + minus[name]) / 2 - value) * per_shear for name, value in before.items()}
    probed = {name: (plus[name] - minus[name]) / 2 for name in before}
    with np.errstate(invalid="ignore", divide="ignore"):
        columns = [before["weight"], drift["weighted"] / before["weight"]]
        for name in DERIVED:
            covariance = probed[name] * probed["weighted"] * per_shear / before["weight"]
            columns += [drift[name] / before[name], covariance / before[name]]
    result = np.column_stack(columns)
    assert result.shape[1] == len(RESPONSES)
    return np.where(np.isfinite(result).all(axis=1, keepdims=True), result, 0)
