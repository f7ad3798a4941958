"""Tasks that run the networks on stored facets, and gather a pointing's results."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from radshear.catalogues import schema
from radshear.catalogues.ellipticity import to_local_axes
from radshear.catalogues.flags import Flag
from radshear.catalogues.sphere import ARCSEC
from radshear.pipeline.graph import store
from radshear.pipeline.graph.facet_tasks import Pass, tiles_of
from radshear.pipeline.graph.workspace import Workspace
from radshear.pipeline.imaging.psf import main_lobe
from radshear.pipeline.imaging.tiling import Batch

if TYPE_CHECKING:
    from radshear.models.chain import Chain

SHAPE = np.dtype([("e", "c16"), ("e_err", "f8"), ("familiar", "?")])
BATCH_SIZE = {"cpu": 16, "cuda": 512}
LARGEST_ERROR = 0.35
"""Beyond this a component's error is as wide as the spread of any population."""


@lru_cache(maxsize=1)
def _chain(weights: Path, hashes: str) -> "Chain":
    """The networks, loaded once a worker. `hashes` tells weights apart that have had the same folder."""
    from radshear.models.loading import load_chain

    return load_chain(weights)


def measure(space: Workspace, batch: Batch, weights: Path, hashes: str, batch_size: int | None, _: None) -> None:
    """Deconvolve, deblend and measure a batch's facets."""
    import torch

    from radshear.models.facets import Measured, measure_facets

    chain = _chain(weights, hashes)
    device = chain.psf_range.device
    step = batch_size or BATCH_SIZE[device.type]
    dirty = store.array(space.store, "dirty")[batch.rows]
    position = np.column_stack([store.array(space.store, name)[batch.rows] for name in ("source_x", "source_y")])
    parts = []
    for number, (_tile, rows) in enumerate(tiles_of(batch, np.arange(len(dirty))), batch.first_tile):
        beams = [store.array(space.store, name)[number] for name in ("psf", "noise")]
        for first in range(0, len(rows), step):
            arrays = dirty[rows[first : first + step]], position[rows[first : first + step]], *beams
            tensors = (torch.as_tensor(array, dtype=torch.float32, device=device) for array in arrays)
            parts.append([tensor.cpu() for tensor in measure_facets(chain, *tensors)])
    result = Measured(*(torch.cat(column) for column in zip(*parts, strict=True)))
    for name in ("reconstruction", "deblended", "residual"):
        store.array(space.store, name)[batch.rows] = getattr(result, name).numpy()
    shapes = np.zeros(len(dirty), SHAPE)
    shapes["e"] = torch.view_as_complex(result.e).numpy()
    shapes["e_err"], shapes["familiar"] = result.e_err.numpy(), result.familiar.numpy()
    space.save(f"shapes-{batch.first_row}", shapes)


def gather(space: Workspace, chosen: Pass, batches: list[Batch], with_shapes: bool, name: str, *_: None) -> None:
    """Store the pointing's measurements as `name`, in the store's order."""
    targets = space.load(f"targets-{chosen.name}")
    rows = schema.blank_rows(len(targets))
    rows["row"], rows["flags"] = targets["row"], targets["flags"]
    rows["ra"], rows["dec"] = targets["ra"], targets["dec"]
    fitted = targets["flux"] != 0
    for column in ("flux", "flux_err", "hlr", "snr", "blendedness"):
        rows[column][fitted] = targets[column][fitted]
    for column, values in {
        "fit_ra": targets["ra"],
        "fit_dec": targets["dec"],
        "fit_e1": targets["free_e"].real,
        "fit_e2": targets["free_e"].imag,
        "fit_e_err": targets["e_err"],
        "sersic_index": targets["index"],
    }.items():
        rows[column][fitted] = values[fitted]

    for batch in batches:
        shapes = np.zeros(sum(batch.counts), SHAPE)
        if with_shapes:
            shapes = space.load(f"shapes-{batch.first_row}")
        tiles = zip(tiles_of(batch, rows[batch.rows]), tiles_of(batch, shapes), strict=True)
        for number, ((tile, part), (_tile, measured)) in enumerate(tiles, batch.first_tile):
            psf_e, fwhm = main_lobe(store.array(space.store, "psf")[number])
            local = to_local_axes(np.ones(len(part)), part["ra"], part["dec"], tile.centre)
            part["psf_e1"], part["psf_e2"] = (psf_e * local).real, (psf_e * local).imag
            part["psf_fwhm"] = fwhm * tile.pixel / ARCSEC
            if with_shapes:
                part["e1"], part["e2"] = (measured["e"] * local).real, (measured["e"] * local).imag
                part["e_err"] = measured["e_err"]
                part["flags"][~measured["familiar"]] |= Flag.UNFAMILIAR_PSF

    failed = ~np.isfinite(rows["e1"] + rows["e2"] + rows["e_err"])
    for column in ("e1", "e2", "e_err"):
        rows[column][failed] = np.nan
    rows["flags"][failed] |= Flag.NOT_MEASURED
    rows["flags"][np.fmax(rows["e_err"], rows["fit_e_err"]) > LARGEST_ERROR] |= Flag.UNCONSTRAINED
    space.save(name, rows)
