"""The task that runs the networks on stored facets."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from radshear.pipeline.graph import store
from radshear.pipeline.graph.facet_tasks import tiles_of
from radshear.pipeline.graph.workspace import Workspace
from radshear.pipeline.imaging.tiling import Batch

if TYPE_CHECKING:
    from radshear.models.chain import Chain

SHAPE = np.dtype([("e", "c16"), ("e_err", "f8"), ("familiar", "?")])
BATCH_SIZE = {"cpu": 16, "cuda": 512}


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
