"""`facets.zarr`: its layout, and writes of whole chunks."""

from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
import zarr

from radshear.models.architecture import FACET_SIZE
from radshear.pipeline.imaging.tiling import Tiling

FORMAT_VERSION = 1
FACET, STAMP, PSF = ("source", "y", "x"), ("source", "stamp_y", "stamp_x"), ("tile", "lag_y", "lag_x")
IMAGES = {
    "dirty": (FACET, "Jy/beam"),
    "psf": (PSF, "1"),
    "noise": (PSF, "Jy2/beam2"),
    "reconstruction": (STAMP, "Jy/pixel"),
    "deblended": (STAMP, "Jy/pixel"),
    "residual": (FACET, "Jy/beam"),
}


def create(
    path: Path, tiling: Tiling, columns: dict[str, np.ndarray], stamp_size: int, attributes: dict[str, Any]
) -> None:
    """Write the per-source `columns` and the tiles. The images read as NaN until their tasks have run."""
    tiles = [tile for batch in tiling.batches for tile in batch.tiles]
    counts = [count for batch in tiling.batches for count in batch.counts]
    sizes = {FACET: FACET_SIZE, STAMP: stamp_size, PSF: 2 * FACET_SIZE}
    variables: dict[str, Any] = {name: ("source", values) for name, values in columns.items()}
    variables["tile_index"] = ("source", np.repeat(np.arange(len(tiles)), counts))
    for axis, name in enumerate(("tile_ra", "tile_dec")):
        variables[name] = ("tile", np.array([tile.centre[axis] for tile in tiles], float), {"units": "deg"})
    encoding = {}
    for name, (dimensions, unit) in IMAGES.items():
        count, chunk = (len(tiles), 1) if dimensions == PSF else (len(tiling.order), tiling.chunk)
        size = sizes[dimensions]
        variables[name] = (dimensions, da.empty((count, size, size), dtype=np.float32, chunks=-1), {"units": unit})
        # Noise does not compress.
        encoding[name] = {"chunks": (chunk, size, size), "compressors": None}
    dataset = xr.Dataset(variables, attrs=attributes | {"format_version": FORMAT_VERSION})
    dataset.to_zarr(path, mode="w", compute=False, encoding=encoding, zarr_format=2, consolidated=True)


def array(path: Path, name: str) -> Any:
    """One variable, for reading or writing by slices."""
    return zarr.open_array(path / name, mode="r+", zarr_format=2, config={"write_empty_chunks": True})
