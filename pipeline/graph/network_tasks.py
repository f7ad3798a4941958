"""The task that runs the networks on stored facets."""

from dataclasses import dataclass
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


@dataclass
class Loaded:
    """A worker's networks, and the batch that fits its device."""

    chain: "Chain"
    batch_size: int


@lru_cache(maxsize=1)
def _load(weights: Path, hashes: str, batch_size: int | None) -> Loaded:
    """Once a worker. `hashes` tells apart weights that have had the same folder."""
    import torch

    from radshear.models.loading import best_batch_size, load_chain

    torch.set_num_threads(1)
    chain = load_chain(weights)
    return Loaded(chain, batch_size or best_batch_size(chain))


def measure(space: Workspace, batch: Batch, weights: Path, hashes: str, batch_size: int | None, _: object) -> None:
    """Deconvolve, deblend and measure a batch's facets."""
    import torch

    from radshear.models.facets import Measured, measure_facets

    loaded, dirty = _load(weights, hashes, batch_size), store.array(space.store, "dirty")[batch.rows]
    position = np.column_stack([store.array(space.store, name)[batch.rows] for name in ("source_x", "source_y")])
    parts = []
    for number, (_tile, rows) in enumerate(tiles_of(batch, np.arange(len(dirty))), batch.first_tile):
        psf, noise = (torch.from_numpy(store.array(space.store, name)[number]) for name in ("psf", "noise"))
        facets, places = torch.from_numpy(dirty[rows]), torch.from_numpy(position[rows]).float()
        part, loaded.batch_size = measure_facets(loaded.chain, facets, places, psf, noise, loaded.batch_size)
        parts.append(part)
    result = Measured(*(torch.cat(column) for column in zip(*parts, strict=True)))
    for name in ("reconstruction", "deblended", "residual"):
        store.array(space.store, name)[batch.rows] = getattr(result, name).numpy()
    shapes = np.zeros(len(dirty), SHAPE)
    shapes["e"] = torch.view_as_complex(result.e).numpy()
    shapes["e_err"], shapes["familiar"] = result.e_err.numpy(), result.familiar.numpy()
    space.save(f"shapes-{batch.first_row}", shapes)
