"""A picture of a few galaxies at each stage of a run."""

from pathlib import Path

import numpy as np
import xarray as xr
from astropy.table import Table
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse

from radshear.catalogues import sphere
from radshear.catalogues.flags import Flag
from radshear.catalogues.sphere import ARCSEC
from radshear.catalogues.tables import as_floats, as_text
from radshear.pipeline.imaging.operator import Tile
from radshear.pipeline.simulation.galaxies import as_sources
from radshear.pipeline.sky import render, sersic
from radshear.pipeline.sky.sources import to_profiles

STAGES = {"dirty": "dirty facet", "reconstruction": "HQS-PnP", "residual": "residual", "deblended": "deblended"}
GALAXIES = 5
SHOWN = ("ra", "dec", "flux", "snr", "hlr", "e1", "e2", "e_err")


def draw_stages(store: Path, catalogue: Table, truth: Table | None = None) -> Figure | None:
    """Galaxies from bright to faint, one a row, at each stage that has run.

    `truth` has a row for each of the catalogue's.
    """
    facets = xr.open_zarr(store, chunks=None)
    width = facets.sizes["x"] * facets.attrs["pixel_arcsec"]
    flags = np.asarray(catalogue["flags"]) & ~Flag.NOT_MEASURED
    usable = np.flatnonzero(flags == 0 if (flags == 0).any() else flags & Flag.NO_POSITION == 0)
    if not (len(usable) and facets.sizes["source"]):
        return None
    ranks = np.unique((np.linspace(0, 0.7, GALAXIES) ** 2 * len(usable)).astype(int))
    rows = usable[np.argsort(-as_floats(catalogue["snr"])[usable], kind="stable")[ranks]]
    columns = len(STAGES) + (truth is not None)
    figure = Figure(figsize=(2.4 * columns + 0.3, 2.45 * len(rows) + 0.4), layout="constrained")
    places = sphere.unit_vectors(facets["ra"].values, facets["dec"].values)
    for panels, row in zip(figure.subplots(len(rows), columns, squeeze=False), rows, strict=True):
        found = {name: as_floats(catalogue[name][row : row + 1])[0] for name in SHOWN}
        source = facets.isel(
            source=int(np.linalg.norm(places - sphere.unit_vectors(found["ra"], found["dec"]), axis=1).argmin())
        )
        images = {} if truth is None else {"truth": _true_image(truth[row : row + 1], width)}
        images |= {title: source[name].values for name, title in STAGES.items()}
        for panel, (title, image) in zip(panels, images.items(), strict=True):
            stretch = None if title in ("dirty facet", "residual") else PowerNorm(0.5, vmin=0)
            if np.isfinite(image).all():
                panel.imshow(image, origin="lower", extent=(-width / 2, width / 2) * 2, cmap="magma", norm=stretch)
            panel.set(xticks=[], yticks=[], xlim=(-width / 4, width / 4), ylim=(-width / 4, width / 4), aspect=1)
            panel.set(title=title if row == rows[0] else "")
        label = ascii(str(as_text(catalogue["id"][row : row + 1])[0]))[1:-1][:28]
        facts = f"\n{1e6 * found['flux']:.0f} µJy, S/N {found['snr']:.0f}" if np.isfinite(found["flux"]) else ""
        panels[0].set_ylabel(label + facts, parse_math=False)
        if truth is not None:
            _outline(panels[0], complex(truth["e1"][row], truth["e2"][row]), truth["hlr"][row], "")
        if np.isfinite(found["e1"]):
            _outline(panels[-1], complex(found["e1"], found["e2"]), found["hlr"], f" ± {found['e_err']:.2f}")
    figure.supxlabel(f"The central {width / 2:.1f}″ of each facet, with north up and east left.", fontsize="medium")
    return figure


def _true_image(galaxy: Table, width: float) -> np.ndarray:
    tile = Tile((galaxy["ra"][0], galaxy["dec"][0]), (256, 256), width * ARCSEC / 256)
    return render.paint(to_profiles(as_sources(galaxy), tile), tile.shape, sersic.table())


def _outline(panel: Axes, e: complex, hlr: float, error: str) -> None:
    """The ellipse at twice the half-light radius, and the ellipticity in figures."""
    stretch = np.sqrt((1 + min(abs(e), 0.95)) / (1 - min(abs(e), 0.95)))
    panel.add_artist(
        Ellipse(
            (0, 0),
            4 * hlr * stretch,
            4 * hlr / stretch,
            angle=float(np.angle(e, deg=True)) / 2,
            fill=False,
            color="cyan",
            lw=0.8,
        )
    )
    panel.text(
        0.04, 0.04, f"e = ({e.real:+.2f}, {e.imag:+.2f}){error}", color="white", transform=panel.transAxes, fontsize=9
    )
