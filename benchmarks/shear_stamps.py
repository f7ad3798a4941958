"""Shear bias on isolated galaxies: m from opposite shears, and c from pairs turned by 90° under an elliptical PSF."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
from facet_stream import GRID, Stream
from torch import Tensor

from radshear.models import weight_files
from radshear.models.facets import Instrument, exactly
from radshear.models.loading import load_chain
from radshear.models.shearing import Crowd
from radshear.models.training.galaxies import E1, FLUX, X, Y
from radshear.models.training.turned import turned
from radshear.pipeline.imaging.psf import main_lobe
from radshear.pipeline.lensing.response import Outcome, Responder
from radshear.pipeline.sky.verdicts import DETECTED

SHEAR = 0.035 + 0.035j
TRACKS = {
    "north": {"dec": 10, "hours": (-2.0, 2.0)},
    "polar": {"dec": -75, "hours": (-1.0, 1.0)},
    "setting": {"dec": -20, "hours": (1.5, 4.0)},
}
"""Each gives an elliptical PSF."""


class Bench:
    """The networks and the response, for one PSF."""

    def __init__(self, weights: Path, **track: object) -> None:
        torch.set_num_threads(1)
        chain = load_chain(weights)
        self.stream = Stream(chain.psf_range.device, **track)
        self.instrument = Instrument(chain, self.stream.psf, self.stream.noise)
        self.responder = Responder(self.instrument, Crowd(), DETECTED)
        self.batch = 256 if self.stream.device.type == "cuda" else 16

    def measure(self, dirty: Tensor, galaxies: Tensor, rng: np.random.Generator | None) -> np.ndarray:
        """Columns of weight, e1 and e2 and, given `rng`, r11 and r22. Facets are centred on a fit, as in a run."""
        instrument, refitter, position = self.instrument, self.responder.refitter, galaxies[:, X : Y + 1]
        seen, starts = instrument.whiten(dirty, position), np.tile(refitter.prior, (len(dirty), 1))
        fits = refitter.fit(seen.dirty[:, 0].cpu().numpy(), seen.dimming.cpu().numpy(), starts)
        moved = torch.from_numpy(fits.profiles - starts)[:, X : Y + 1].to(position)
        seen = instrument.whiten(dirty, position + instrument.chain.architecture.binning * moved)
        e = torch.column_stack(instrument.shapes(seen, *instrument.chain.reconstruct(seen))).cpu().numpy()
        if rng is None:
            fits = refitter.fit(
                seen.dirty[:, 0].cpu().numpy(), seen.dimming.cpu().numpy(), refitter.first_guess(fits.profiles)
            )
            return np.column_stack([Outcome(fits, e[:, :2], e[:, 2]).weight, e[:, :2]])
        seeds = rng.integers(2**62, size=(len(e), 1))
        columns = self.responder.respond(seen, e, fits.profiles, np.ones(len(e)), seeds)
        return np.column_stack([columns[:, 0], e[:, :2], columns[:, 1:3]])


def work(part: str, population: str, count: int, weights: Path, seed: int, track: str) -> np.ndarray:
    """For each galaxy, the numerators and denominators of some ratios: (galaxy, 2, ratio)."""
    bench, rng, results = Bench(weights, **(TRACKS[track] if part == "c" else {})), np.random.default_rng(seed), []
    torch.manual_seed(seed)
    stream = bench.stream
    for galaxies in stream.galaxies(population, count, 10e-6, rng).split(bench.batch):
        e = torch.view_as_complex(galaxies[:, E1:].contiguous())
        white = torch.randn(len(galaxies), GRID, GRID, device=stream.device)
        noise, other = (stream.coloured(one, galaxies[:, X : Y + 1]) for one in (white, turned(white)))
        bright = (galaxies[:, FLUX] > 50e-6 / stream.sigma).cpu().numpy()[:, None]
        with exactly():
            if part == "m":
                plus, minus = (
                    bench.measure(stream.facets(galaxies, (e + g) / (1 + np.conj(g) * e)) + noise, galaxies, rng)
                    for g in (SHEAR, -SHEAR)
                )
                change = (plus[:, :1] * plus[:, 1:3] - minus[:, :1] * minus[:, 1:3]).sum(1) / SHEAR.real
                response = (plus[:, :1] * plus[:, 3:] + minus[:, :1] * minus[:, 3:]).sum(1)
                groups = np.column_stack([np.ones_like(bright), bright, ~bright])
                results.append(np.stack([(change - response)[:, None] * groups, response[:, None] * groups], axis=1))
            else:
                # The turn cancels the shapes and most of the noise's second order, and opposite noises its first.
                four = np.array(
                    [
                        bench.measure(stream.facets(galaxies, a * e) + b * its_noise, galaxies, None)
                        for a, its_noise in ((1, noise), (-1, other))
                        for b in (1, -1)
                    ]
                )
                sums = np.column_stack([(four[..., :1] * four[..., 1:]).mean(0), four[..., 1:].mean(0) * bright])
                results.append(np.stack([sums, np.column_stack([four[..., 0].mean(0), bright]).repeat(2, 1)], axis=1))
    return np.concatenate(results)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--parts", nargs="+", default=["m", "c"], choices=["m", "c"])
    options.add_argument("--populations", nargs="+", default=["trecs", "compact"])
    options.add_argument("--track", default="north", choices=list(TRACKS), help="for c")
    options.add_argument("--galaxies", type=int, default=10_000)
    options.add_argument("--processes", type=int, default=2)
    options.add_argument("--weights", type=Path, default=weight_files.SHIPPED)
    options.add_argument("--seed", type=int, default=9200)
    given = options.parse_args()
    names = {
        "m": ["m", "m above 50 µJy", "m below"],
        "c": ["weighted c1", "weighted c2", "plain c1 above 50 µJy", "plain c2 above 50 µJy"],
    }
    if "c" in given.parts:
        psf = Stream(torch.device("cpu"), **TRACKS[given.track]).psf
        print(f"The elliptical PSF has e = {main_lobe(psf.numpy())[0]:.3f}")
    with ProcessPoolExecutor(given.processes, get_context("spawn")) as pool:
        for part in given.parts:
            for population in given.populations:
                share, seeds = given.galaxies // given.processes, range(given.seed, given.seed + given.processes)
                futures = [
                    pool.submit(work, part, population, share, given.weights, seed, given.track) for seed in seeds
                ]
                top, bottom = np.concatenate([future.result() for future in futures]).transpose(1, 0, 2)
                value = top.sum(0) / bottom.sum(0)
                error = np.linalg.norm(top - value * bottom, axis=0) / bottom.sum(0)
                for name, *figures in zip(names[part], value, error, strict=True):
                    print(f"{population}: {name} = {figures[0]:+.4f} ± {figures[1]:.4f}", flush=True)


if __name__ == "__main__":
    main()
