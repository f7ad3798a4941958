"""`radshear shear`."""

import json
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.table import Table, vstack

from radshear.catalogues import correlations, maps, schema, selection
from radshear.catalogues.errors import InputError
from radshear.catalogues.reading import catalogue_path, read_catalogue
from radshear.catalogues.shear import FEWEST, Mean, Sample, Shapes, equal_bins, within
from radshear.catalogues.sources import read_sources
from radshear.pipeline import folders
from radshear.pipeline.config import Config, resolve
from radshear.pipeline.graph.workspace import atomic
from radshear.pipeline.lensing.settings import ShearSettings
from radshear.pipeline.provenance import provenance


@dataclass(frozen=True)
class Shear:
    """What a catalogue says about the shear."""

    mean: Mean
    bins: Table
    """With `bin_by`, each bin's `low`, `high` and the fields of its mean."""
    densities: Table
    """The effective density against a cut on flux."""
    calibrated: Table
    """`id`, `ra`, `dec`, `g1`, `g2`, `w` and `bin`, which go straight into TreeCorr."""
    profile: Table | None
    """With `around`, the tangential and cross shear in each bin."""


def shear(
    catalogue: str | Path,
    out: str | Path | None = None,
    config: Config | str | Path | None = None,
    *,
    overwrite: bool = False,
    **options: Any,
) -> Shear:
    """Calibrate a catalogue, or the one in a run's folder.

    `options` are the command line's, such as `select="snr > 10"`.
    With `out`, the calibrated shears, ξ±, any profile, and the maps are written there.
    """
    resolved, path = resolve(config, ("shear",), options), catalogue_path(catalogue)
    settings, shapes = resolved.shear, _shapes(path)
    cut = partial(selection.evaluate, settings.select) if settings.select else None
    whole = shapes.sample(cut)
    if np.isnan((mean := whole.mean()).g1):
        advice = "Loosen --select." if cut else "Measure more sky."
        raise InputError(f"{path} has {mean.n} usable galaxies to calibrate with, too few for a shear. {advice}")
    edges = _edges(shapes, whole, settings)
    samples = [shapes.sample(within(str(settings.bin_by), *pair, cut)) for pair in edges]
    means = [sample.mean() for sample in samples]
    bins = Table(
        rows=[(*pair, *each) for pair, each in zip(edges, means, strict=True)], names=("low", "high", *Mean._fields)
    )
    parts = [
        _calibrated(shapes, sample, n) for n, sample in enumerate(samples or [whole]) if np.isfinite(sample.mean().g1)
    ]
    if not parts:
        raise InputError(f"No bin of {settings.bin_by} has {FEWEST} galaxies. Choose fewer --bins, or other --edges.")
    separations, profile = correlations.Separations(*settings.separations, settings.separation_bins), None
    if settings.around:
        profile = _by_bin(
            parts, partial(correlations.tangential_profile, centres=_centres(settings.around), bins=separations)
        )
    result = Shear(mean, bins, shapes.densities(cut), vstack(parts), profile)
    if out is not None:
        grid = maps.grid_for(result.calibrated, settings.map_pixel) if settings.maps else None
        record = provenance(resolved, "shear") | {"weights": _weights(shapes.table)}
        inputs = [path, *filter(None, [settings.around])]
        identity = record | {"inputs": [folders.fingerprint(one) for one in inputs]}
        names = [f"{name}.fits" for name in ("shear", "density", "correlation", "profile", "maps")]
        with folders.claim(Path(out), "shear", identity, names, inputs, overwrite):
            xi = _by_bin(parts, partial(correlations.correlation_function, bins=separations))
            for name, table in zip(names, (result.calibrated, result.densities, xi, profile), strict=False):
                if table is not None:
                    with atomic(Path(out) / name) as draft:
                        schema.write_table(table, draft, record)
            if grid:
                images = maps.shear_maps(result.calibrated, grid, settings.smoothing)
                units = [fits.ImageHDU(image, grid.header(), name) for name, image in images.items()]
                with atomic(Path(out) / names[-1]) as draft:
                    fits.HDUList([fits.PrimaryHDU(header=schema.provenance_header(record)), *units]).writeto(draft)
    return result


def _shapes(path: Path) -> Shapes:
    table = read_catalogue(path)
    if len(table) and np.isnan(table["weight"]).all():
        raise InputError(
            f"{path} has no weights: its run stopped early, had --no-response, or was by radshear 0.1. "
            "Run it again, with neither --until nor --no-response."
        )
    shapes = Shapes(table)
    for name in ("ra", "dec", "e1", "e2", *schema.DERIVED, *schema.RESPONSES):
        if not np.isfinite(shapes.table[name]).all():
            raise InputError(f"{path} lacks {name} for some usable galaxies. Give the catalogue as the run wrote it.")
    return shapes


def _edges(shapes: Shapes, whole: Sample, settings: ShearSettings) -> list[tuple[float, float]]:
    if not settings.bin_by:
        return []
    values = shapes.column(settings.bin_by)[whole.members]
    if values.dtype.kind != "f" or values.ndim > 1 or not np.isfinite(values).any():
        raise InputError(f"--bin-by {settings.bin_by} holds no numbers. Choose a column that does, or use --select.")
    return list(pairwise(settings.edges or equal_bins(values, settings.bins).tolist()))


def _calibrated(shapes: Shapes, sample: Sample, number: int) -> Table:
    table = shapes.table[[name for name in ("id", "ra", "dec") if name in shapes.table.colnames]][sample.members]
    table["g1"], table["g2"], table["w"], table["bin"] = (
        sample.g.real,
        sample.g.imag,
        sample.weight[sample.members],
        number,
    )
    table.meta = {}
    return table


def _by_bin(parts: list[Table], statistic: Any) -> Table:
    tables = [statistic(part) for part in parts]
    for table, part in zip(tables, parts, strict=True):
        table["bin"] = part["bin"][0]
    return vstack(tables)


def _centres(path: Path) -> Table:
    listed = read_sources(path)
    if not (listed.flags == 0).any():
        raise InputError(f"--around {path} holds no position. Give a list with the columns ra and dec.")
    return Table({"ra": listed.ra, "dec": listed.dec})[listed.flags == 0]


def _weights(table: Table) -> Any:
    return json.loads(table.meta.get("WEIGHTS", "null"))
