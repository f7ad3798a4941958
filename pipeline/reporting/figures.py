"""The report's figures."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from astropy.table import Table
from matplotlib.axes import Axes
from matplotlib.colors import AsinhNorm, LogNorm
from matplotlib.figure import Figure

from radshear.catalogues import sphere
from radshear.catalogues.flags import Flag
from radshear.catalogues.maps import Grid
from radshear.catalogues.null_tests import NullTest
from radshear.catalogues.tables import as_floats

MOST_POINTS = 20_000
BLUE, RED = "#1f6fb2", "#c8452f"


def _panels(count: int, height: float = 3.6, width: float = 10.5) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def _thinned(table: Table) -> Table:
    return table[:: len(table) // MOST_POINTS + 1]


def beams(store: Path) -> Figure:
    """The uv coverage, as the imaging weights fill it, and the PSF of a pointing's first tile."""
    facets = xr.open_zarr(store, chunks=None)
    psf, pixel = facets["psf"][0].values, facets.attrs["pixel_arcsec"]
    figure, (plane, whole, core) = _panels(3, 3.3)
    taper = np.hanning(len(psf) + 1)[:-1]
    coverage = np.fft.fftshift(np.fft.fft2(np.fft.ifftshift(psf * taper * taper[:, None])).real)
    reach = 0.5e-3 / (pixel * sphere.ARCSEC)
    shown = plane.imshow(
        (coverage / coverage.max()).clip(1e-5),
        origin="lower",
        extent=(reach, -reach, -reach, reach),
        norm=LogNorm(1e-5, 1),
        cmap="magma",
    )
    plane.set(xlabel="u, kλ", ylabel="v, kλ", title="Weighted uv coverage")
    figure.colorbar(shown, shrink=0.8)
    for panel, half, title in ((whole, len(psf) // 2 - 1, "PSF"), (core, 12, "Its core")):
        part, edge = slice(len(psf) // 2 - half, len(psf) // 2 + half + 1), (half + 0.5) * pixel
        norm = AsinhNorm(0.02, -0.05, 1) if panel is whole else None
        shown = panel.imshow(
            psf[part, part], origin="lower", extent=(edge, -edge, -edge, edge), norm=norm, cmap="magma"
        )
        panel.set(xlabel="east, arcseconds", ylabel="north, arcseconds", title=title)
        figure.colorbar(shown, shrink=0.8, ticks=[0, 0.1, 1] if panel is whole else None, format="%g")
    return figure


def noise_and_flags(pointings: dict[str, dict[str, Any]], catalogue: Table) -> Figure:
    figure, (noise, flags) = _panels(2)
    for summary in list(pointings.values())[:500]:
        noise.plot(1e6 * np.array(summary["noise_by_step"]), "o-", color=BLUE, alpha=max(1 / len(pointings), 0.15))
    thermal = 1e6 * np.median([summary["thermal_noise_jy_per_beam"] for summary in pointings.values()])
    noise.axhline(thermal, color="grey", ls="--", label="thermal, under the final weights")
    noise.set(
        xlabel="rounds of subtraction", ylabel="µJy/beam", title="Noise by cycle", ylim=(0, 1.05 * noise.get_ylim()[1])
    )
    noise.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    noise.legend()
    counts = {"usable": (catalogue["flags"] == 0).sum()} | {
        str(f.name): (catalogue["flags"] & f != 0).sum() for f in Flag
    }
    counts = {name: count for name, count in counts.items() if count or name == "usable"}
    flags.bar_label(
        flags.barh(list(counts), list(counts.values()), color=[BLUE] + [RED] * (len(counts) - 1)), padding=2
    )
    flags.invert_yaxis()
    flags.set(xlabel="sources", title="Flags", xmargin=0.12)
    return figure


def sources(catalogue: Table) -> Figure:
    """Where the sources are, and the network's shapes against the fit's."""
    figure, (sky, shapes, pulls) = _panels(3)
    rows = _thinned(catalogue[np.isfinite(catalogue["ra"] + catalogue["dec"])])
    usable, size = np.asarray(rows["flags"] == 0), float(np.clip(3000 / max(len(rows), 1), 0.3, 12))
    if len(rows):
        middle = float(sphere.from_vectors(sphere.unit_vectors(rows["ra"], rows["dec"]).sum(axis=0))[0])
        ra = (as_floats(rows["ra"]) - middle + 180) % 360 + middle - 180
        for chosen, colour, label in ((usable, BLUE, "usable"), (~usable, RED, "flagged")):
            sky.scatter(ra[chosen], rows["dec"][chosen], size, colour, linewidths=0, label=label)
        sky.set_aspect(1 / max(np.cos(np.radians(np.median(rows["dec"]))), 0.05), "datalim")
        sky.legend(loc="upper right", markerscale=(20 / size) ** 0.5)
    sky.invert_xaxis()
    sky.locator_params(nbins=4)
    sky.ticklabel_format(useOffset=False)
    sky.set(xlabel="RA, °", ylabel="Dec, °", title="Sources")

    rows = rows[usable]
    network, fit = (np.concatenate([as_floats(rows[f"{prefix}e{axis}"]) for axis in (1, 2)]) for prefix in ("", "fit_"))
    snr = np.tile(as_floats(rows["snr"]), 2)
    order = np.argsort(snr)
    shown = shapes.scatter(fit[order], network[order], size, snr[order], norm=LogNorm(5, 100), linewidths=0)
    figure.colorbar(shown, label="signal-to-noise ratio", format="%g", ticks=[5, 10, 30, 100])
    shapes.axline((0, 0), slope=1, color="grey", lw=0.6)
    shapes.set(xlim=(-1, 1), ylim=(-1, 1), xlabel="fit's e1 and e2", ylabel="network's", title="Network against fit")
    pulls.hist((network - fit) / np.tile(as_floats(rows["e_err"]), 2), 60, range=(-3, 3), color=BLUE)
    pulls.set(xlabel="(network − fit) / e_err", title="Their difference")
    return figure


def null_test(test: NullTest) -> Figure:
    figure, (panel,) = _panels(1, 2.4, 4.6)
    x, y, error = np.transpose(test.points)
    panel.errorbar(x, y, error, fmt="o", ms=4, color=RED if test.verdict == "fail" else BLUE)
    panel.axhline(0, color="grey", lw=0.6)
    panel.locator_params(axis="x", nbins=5, integer=test.axes[0] == "pointing", min_n_ticks=1)
    panel.set(xlabel=test.axes[0], ylabel=test.axes[1])
    return figure


def convergence(images: dict[str, np.ndarray], grid: Grid) -> Figure:
    """Maps of convergence side by side, on one scale."""
    figure, panels = _panels(len(images), 3.7, 0.9 + 3.3 * len(images))
    edge, limit = grid.size * grid.pixel / 2, max(np.nanmax(np.abs(image), initial=1e-9) for image in images.values())
    for panel, (title, image) in zip(panels, images.items(), strict=True):
        shown = panel.imshow(
            image, origin="lower", extent=(edge, -edge, -edge, edge), cmap="RdBu_r", vmin=-limit, vmax=limit
        )
        panel.set(title=title, xlabel="east, arcminutes", ylabel="north, arcminutes" if panel is panels[0] else "")
    figure.colorbar(shown, ax=panels, label="κ, less its mean", shrink=0.85)
    return figure
