"""The paper's experiments, and an ablation. It prints their tables, and draws their figures in `--figures`."""

import argparse
import time
from itertools import pairwise
from pathlib import Path

import galsim
import numpy as np
import torch
import xarray as xr
from astropy.table import Table
from facet_stream import Stream
from matplotlib.figure import Figure
from skies import Measured, measure
from torch import Tensor, fft
from variants import ABLATIONS, DEBLENDERS, SECONDS, train_variant

from radshear import pipeline
from radshear.catalogues import sphere
from radshear.catalogues.metrics import score
from radshear.models import stamps
from radshear.models.architecture import FACET_SIZE
from radshear.models.facets import measure_facets
from radshear.models.loading import best_device, load_chain
from radshear.models.training.bank import Bank
from radshear.models.training.draw import Scenes
from radshear.models.training.recipe import Recipe
from radshear.models.training.tuning import psnr
from radshear.models.weight_files import SHIPPED
from radshear.pipeline.config import Input
from radshear.pipeline.imaging import confusion, operator
from radshear.pipeline.imaging.psf import psf_and_noise
from radshear.pipeline.imaging.weights import Weighting
from radshear.pipeline.reading.measurement_set import read_visibilities
from radshear.pipeline.reading.pointings import find_pointings
from radshear.pipeline.simulation import bank, patches
from radshear.pipeline.simulation.layout import read_layout
from radshear.pipeline.visibilities import Coverage

CPU = torch.device("cpu")
BLENDEDNESS = (0, 0.003, 0.03, 0.1, 0.3, 1)
CASES = {"isolated": "tab:green", "wide field": "tab:blue", "wide field, the paper's imaging": "tab:red"}


def binned_by_two(images: np.ndarray) -> Tensor:
    """True stamps on the networks' pixels, (galaxy, 1, 64, 64)."""
    size = FACET_SIZE // 2
    spectra = stamps.low_frequencies(fft.rfft2(torch.from_numpy(images)), size) * stamps.band(size, CPU)
    return fft.irfft2(spectra * stamps.shift(torch.full((1, 2), -0.25), size))[:, None]


def hsm_error(images: Tensor, e: np.ndarray) -> np.ndarray:
    """Eq. 19 by GalSim's adaptive moments. Where they fail it is 1."""
    results = [
        galsim.Image((one[0] / one.max()).numpy().copy(), scale=1).FindAdaptiveMom(strict=False) for one in images
    ]
    found = np.array(
        [(r.observed_shape.g1, r.observed_shape.g2) if not r.error_message else (np.nan,) * 2 for r in results]
    )
    return np.nan_to_num(np.linalg.norm(found - e, axis=1), nan=1)


def medians(panel: object, x: np.ndarray, y: np.ndarray, edges: np.ndarray, **style: object) -> None:
    """The median of y in bins of x, with the band between its quartiles."""
    parts = [(x >= low) & (x <= high) & np.isfinite(y) for low, high in pairwise(edges)]
    places, (low, middle, high) = (
        [np.median(x[part]) for part in parts],
        np.transpose([np.quantile(y[part], (0.25, 0.5, 0.75)) for part in parts]),
    )
    (line,) = panel.plot(places, middle, "o-", ms=3, **style)
    panel.fill_between(places, low, high, alpha=0.12, color=line.get_color(), lw=0)


def deblenders(folder: Path, sky: Table) -> Figure:
    """On DeepSet's true blends, with as many galaxies from each bin of blendedness."""
    rows, casts = patches.casts(sky, 2)
    blendedness = np.concatenate(
        [patches.true_stamps(sky, part).blendedness for part in np.array_split(rows, 40)]
    ).clip(1e-4)
    chosen = np.concatenate(
        [np.flatnonzero((blendedness >= a) & (blendedness < b))[:160] for a, b in pairwise(BLENDEDNESS)]
    )
    scenes = Scenes(bank.bank_of([bank.paper_beams(read_layout("ska-mid"))], 64), Recipe().architecture)
    examples = scenes.observe(torch.from_numpy(casts[chosen]), scenes.observations(len(chosen), variety=0))
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    print("| Deblender | Median PSNR, dB | Median Δε | ms a galaxy |")
    for name, title in (DEBLENDERS | {"none": "none"}).items():
        network = load_chain(folder / name, CPU).deblender if name in DEBLENDERS else torch.nn.Identity()
        began = time.process_time()
        result = torch.cat([network(batch) for batch in examples.blended.split(16)])
        each = (time.process_time() - began) / len(result)
        quality, error = psnr(result, examples.isolated).numpy(), hsm_error(result, examples.ellipticity.numpy())
        print(f"| {title} | {np.median(quality):.1f} | {np.median(error):.4f} | {1e3 * each:.2f} |", flush=True)
        for panel, values in ((left, quality), (right, error)):
            medians(panel, blendedness[chosen], values, BLENDEDNESS, label=title)
    left.set(xscale="log", xlabel="blendedness", ylabel="PSNR, dB", ylim=(15, 70))
    right.set(xscale="log", yscale="log", xlabel="blendedness", ylabel="HSM Δε")
    right.legend()
    return figure


def stored(store: Path, ids: np.ndarray, weights: Path | None = None) -> dict[str, np.ndarray]:
    """Some galaxies' deblended stamps, dirty peaks, PSFs and noise; and, with `weights`, those networks' shapes."""
    facets = xr.open_zarr(store, chunks=None)
    place = np.argsort(facets["id"].values)[np.searchsorted(np.sort(facets["id"].values), ids)]
    some = facets.isel(source=place)
    tile, dirty = some["tile_index"].values, some["dirty"].values
    result = {"deblended": some["deblended"].values[:, None], "peak": dirty.max((1, 2)), "e": np.zeros((len(ids), 2))}
    result |= {"psf": facets["psf"][0].values, "sigma": np.sqrt(facets["noise"][0].values.max())}
    chain = load_chain(weights) if weights else None
    for number in np.unique(tile) if chain else ():
        position = np.column_stack([some["source_x"], some["source_y"]]).astype(np.float32)
        inputs = (
            dirty[tile == number],
            position[tile == number],
            facets["psf"][number].values,
            facets["noise"][number].values,
        )
        result["e"][tile == number] = measure_facets(chain, *map(torch.from_numpy, inputs))[0].e
    return result


def isolated(truth: Table) -> dict[str, np.ndarray]:
    """Each galaxy alone, with thermal noise."""
    stream, chain, parts = Stream(CPU), load_chain(), []
    for galaxies in stream.rows_of(truth, np.random.default_rng(0)).split(256):
        dirty = stream.facets(galaxies) + stream.noises(len(galaxies))
        parts.append(measure_facets(chain, dirty, galaxies[:, 1:3], stream.psf, stream.noise)[0])
    return {
        "deblended": np.concatenate([part.deblended[:, None] * stream.sigma for part in parts]),
        **{name: np.concatenate([getattr(part, name) for part in parts]) for name in ("e", "e_err")},
    }


def fields(folder: Path, runs: dict[str, Measured], sky: Table) -> dict[str, Figure]:
    """Isolated galaxies against the wide field, for all of the paper's sample, flagged or not."""
    default = runs["run"]
    chosen = np.asarray(default.truth["flux"] > 30e-6)
    truth, true, sample = default.truth[chosen], default.e[chosen], default.sample[chosen]
    alone = patches.true_stamps(sky, np.asarray(truth["id"])).isolated
    cases = {"isolated": isolated(truth)}
    for title, run in zip(list(CASES)[1:], ("run", "paper"), strict=True):
        rows = runs[run].catalogue[chosen]
        cases[title] = case = stored(folder / run / "pointing" / "facets.zarr", np.asarray(rows["id"]))
        case["e"], case["e_err"] = np.column_stack([rows["e1"], rows["e2"]]), np.asarray(rows["e_err"])
        own = np.fft.irfft2(np.fft.rfft2(alone, case["psf"].shape) * np.fft.rfft2(np.fft.ifftshift(case["psf"])).real)
        case["f"] = (case["peak"] - case["sigma"]) / own.max((1, 2))

    radius = sphere.separation(truth["ra"], truth["dec"], patches.CENTRE)
    properties = {
        "flux, µJy": 1e6 * truth["flux"],
        "dirty peak, σ": truth["peak_snr"],
        "half-light radius, ″": truth["hlr"],
    }
    properties |= {"Sérsic index": truth["sersic_index"], "field radius, °": radius}
    trends, bias = Figure(figsize=(11, 6.4), layout="constrained"), Figure(figsize=(11, 3.1), layout="constrained")
    panels, (*residuals, contamination) = trends.subplots(3, 5, sharex="col", sharey="row"), bias.subplots(1, 4)
    print("| Case | Measured | PSNR, dB | HSM Δε | Network Δε | m | c1 | ρ1 |")
    for (title, case), residual in zip(cases.items(), residuals, strict=True):
        images, kept = torch.from_numpy(case["deblended"]), sample & np.isfinite(case["e_err"])
        values = (
            psnr(images, binned_by_two(alone)).numpy(),
            hsm_error(images, true),
            np.linalg.norm(case["e"] - true, axis=1),
        )
        result = score(case["e"][kept], true[kept], case["e_err"][kept])
        cells = [f"{np.median(one[kept]):.3f}" for one in values] + [
            "{:+.3f} ± {:.3f}".format(*result[n]) for n in ("m", "c1", "rho1")
        ]
        print(f"| {title} | {kept.sum()} of {sample.sum()} | {' | '.join(cells)} |", flush=True)
        for row, y, label in zip(panels, values, ("PSNR, dB", "HSM Δε", "network's Δε"), strict=True):
            for panel, (name, x) in zip(row, properties.items(), strict=True):
                x = np.asarray(x)
                medians(panel, x, y, np.quantile(x, np.linspace(0, 1, 7)), label=title, color=CASES[title])
                panel.set(xlabel=name, ylabel=label)
                panel.label_outer()
        residual.scatter(true[kept], (case["e"] - true)[kept], 2, CASES[title], linewidths=0)
        residual.axline((0, 0), slope=result["m"].value, color="black", lw=0.8)
        residual.set(title=title, xlabel="true e", ylabel="measured − true", xlim=(-0.6, 0.6), ylim=(-0.6, 0.6))
        if "f" in case:
            parts = np.array_split(np.flatnonzero(kept)[np.argsort(case["f"][kept])], 4)
            m = np.array([score(case["e"][part], true[part], case["e_err"][part])["m"] for part in parts])
            contamination.errorbar(
                [np.median(case["f"][part]) for part in parts], *m.T, fmt="o-", ms=3, color=CASES[title]
            )
    contamination.axhline(0, color="grey", lw=0.6)
    contamination.set(xlabel="f (Eq. 23)", ylabel="m")
    trends.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return {"trends": trends, "bias": bias}


def facet_sizes(measurement_set: Path, sky: Table, count: int = 48) -> Figure:
    """HQS-PnP on facets made one by one under the paper's weights, scored on the central 64 pixels."""
    data = read_visibilities(find_pointings([measurement_set], Input())[0], Input()).visibilities
    rows = np.flatnonzero((sky["flux"] > 50e-6) & (sky["peak_snr"] >= 3))[:count]
    truth, chain = binned_by_two(patches.true_stamps(sky, rows).blended)[..., 16:48, 16:48], load_chain(device=CPU)
    variance, results = confusion.variance_of(data.uvw, data.data, data.weight, np.radians(0.35)), []
    coverage = Coverage.sharp(data.uvw, data.centre)
    for size in (64, 128, 256, 512):
        weight = Weighting("briggs", size * patches.PIXEL).normalised(data.uvw, data.weight, variance)
        began, images = time.process_time(), []
        for row in sky[rows]:
            tile = operator.Tile((row["ra"], row["dec"]), (size, size), patches.PIXEL)
            dirty = torch.from_numpy(operator.image(data.uvw, data.data * weight, data.centre, tile, 4e-4))
            beams = torch.from_numpy(np.array(psf_and_noise(coverage, weight, variance, tile, 0, size)))
            seen = stamps.whiten(dirty[None], stamps.beams_of(beams[None], size // 2), torch.full((1, 2), size / 2))
            middle = slice(size // 4 - 16, size // 4 + 16)
            images.append((chain.deconvolver(seen) * seen.unit)[..., middle, middle])
        results.append((size, float(psnr(torch.cat(images), truth).median()), (time.process_time() - began) / count))
    sizes, quality, seconds = np.transpose(results)
    figure = Figure(figsize=(7, 2.6), layout="constrained")
    for panel, values, label in zip(
        figure.subplots(1, 2),
        (quality, seconds / seconds[1]),
        ("median PSNR, dB", "time, against 128 pixels"),
        strict=True,
    ):
        panel.plot([f"{size:.0f}" for size in sizes], values, "o-")
        panel.set(xlabel="facet, pixels", ylabel=label)
        print(label, values.round(2), flush=True)
    return figure


def ablation(folder: Path, variants: Path, default: Measured) -> None:
    """The paper's sample, where the default run leaves it unflagged."""
    chosen = default.sample & np.asarray(default.catalogue["flags"] == 0)
    print(f"| Networks | rms with subtraction | m | rms without | m | for {chosen.sum()} galaxies")
    for name, weights in ({"shipped": SHIPPED} | {name: variants / name for name in ABLATIONS}).items():
        cells = []
        for run in ("run", "unsubtracted"):
            e = stored(folder / run / "pointing" / "facets.zarr", np.asarray(default.catalogue["id"][chosen]), weights)[
                "e"
            ]
            result = score(e, default.e[chosen], np.ones(len(e)))
            cells += ["{:.4f} ± {:.4f}".format(*result["rms"]), "{:+.3f} ± {:.3f}".format(*result["m"])]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("folder", type=Path)
    options.add_argument("--figures", type=Path, default=Path(__file__).parents[1] / "docs" / "figures")
    options.add_argument(
        "--seconds", type=float, default=SECONDS, help="of training, for each variant that FOLDER/variants lacks"
    )
    given = options.parse_args()
    deep, variants = given.folder / "deep", given.folder / "variants"
    for name in (*DEBLENDERS, *ABLATIONS):
        if not (variants / name / "shape.safetensors").exists():
            if not (path := variants / "bank.safetensors").exists():
                variants.mkdir(parents=True, exist_ok=True)
                bank.build_bank(Recipe(observations=256)).save(path)
            train_variant(name, Bank.load(path, str(best_device())), given.seconds, variants / name)
    runs = {
        "run": measure(given.folder, "deep", response=False),
        "paper": measure(given.folder, "deep", "paper", preset="paper", response=False),
    }
    if not (deep / "unsubtracted" / "report.html").exists():
        pipeline.run(
            deep / "pointing.ms", deep / "unsubtracted", deep / "sources.fits", until="facets", subtract=False, cycles=1
        )
    torch.set_num_threads(1)
    torch.manual_seed(9135)
    sky = Table.read(deep / "truth.fits")
    with torch.no_grad():
        drawn = {
            "deblenders": deblenders(variants, sky),
            **fields(deep, runs, sky),
            "facets": facet_sizes(deep / "pointing.ms", sky),
        }
    ablation(deep, variants, runs["run"])
    given.figures.mkdir(exist_ok=True)
    for name, figure in drawn.items():
        figure.savefig(given.figures / f"{name}.png", dpi=90)


if __name__ == "__main__":
    main()
