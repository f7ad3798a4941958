"""A picture of a few galaxies at each stage of a run."""

from pathlib import Path

import numpy as np
import xarray as xr
from astropy.table import Table
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse

from radshear.catalogues.sphere import ARCSEC
from radshear.pipeline.imaging.operator import Tile
from radshear.pipeline.simulation.galaxies import as_sources
from radshear.pipeline.sky import render, sersic
from radshear.pipeline.sky.sources import to_profiles

STAGES = {"dirty": "dirty facet", "reconstruction": "HQS-PnP", "residual": "residual", "deblended": "deblended"}
GALAXIES = 5


def draw_stages(store: Path, catalogue: Table, truth: Table, path: Path) -> None:
    """Usable galaxies from bright to faint, one a row. `truth` has a row for each of the catalogue's."""
    facets = xr.open_zarr(store, chunks=None)
    width = facets.sizes["x"] * facets.attrs["pixel_arcsec"]
    usable = np.flatnonzero(catalogue["flags"] == 0)
    ranks = np.unique((np.linspace(0, 0.7, GALAXIES) ** 2 * len(usable)).astype(int))
    rows = usable[np.argsort(-catalogue["snr"][usable])[ranks]]
    figure = Figure(figsize=(12, 2.45 * len(rows) + 0.4), layout="constrained")
    for panels, row in zip(figure.subplots(len(rows), len(STAGES) + 1, squeeze=False), rows, strict=True):
        found, true = catalogue[row], truth[row]
        source = facets.isel(source=int(np.flatnonzero(facets["id"].values == found["id"])[0]))
        images = {"truth": _true_image(truth[row : row + 1], width)} | {
            title: source[name].values for name, title in STAGES.items()
        }
        for panel, (title, image) in zip(panels, images.items(), strict=True):
            stretch = None if title in ("dirty facet", "residual") else PowerNorm(0.5, vmin=0)
            panel.imshow(image, origin="lower", extent=(-width / 2, width / 2) * 2, cmap="magma", norm=stretch)
            panel.set(xticks=[], yticks=[], xlim=(-width / 4, width / 4), ylim=(-width / 4, width / 4))
            panel.set(title=title if row == rows[0] else "")
        panels[0].set_ylabel(f"{1e6 * true['flux']:.0f} µJy, S/N {found['snr']:.0f}")
        _outline(panels[0], complex(true["e1"], true["e2"]), true["hlr"], "")
        _outline(panels[-1], complex(found["e1"], found["e2"]), found["hlr"], f" ± {found['e_err']:.2f}")
    figure.supxlabel(f"The central {width / 2:.1f}″ of each facet, with north up and east left.", fontsize="medium")
    figure.savefig(path, dpi=90)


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
