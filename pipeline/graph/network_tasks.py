"""The task that runs the networks on stored facets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from radshear.pipeline.graph import store
from radshear.pipeline.graph.facet_tasks import tiles_of
from radshear.pipeline.graph.workspace import Workspace
from radshear.pipeline.imaging.operator import Tile
from radshear.pipeline.imaging.tiling import Batch

if TYPE_CHECKING:
    from torch import Tensor

    from radshear.models.chain import Chain
    from radshear.models.facets import Instrument

SHAPE = np.dtype([("e", "c16"), ("e_err", "f8"), ("familiar", "?")])


@dataclass(frozen=True)
class Networks:
    """Which networks a task runs. `hashes` tells apart weights that have had the same folder."""

    weights: Path
    hashes: str
    batch_size: int | None


@dataclass
class Loaded:
    """A worker's networks, and the batch that fits its device."""

    chain: "Chain"
    batch_size: int

    def map(self, work: Callable[..., "Sequence[Tensor]"], *columns: Any) -> "list[Tensor]":
        """`work` on each batch of the columns' rows."""
        from radshear.models.facets import in_batches

        result, self.batch_size = in_batches(
            lambda rows: work(*(column[rows] for column in columns)), len(columns[0]), self.batch_size
        )
        return result

    def tiles(
        self, space: Workspace, batch: Batch, wanted: np.ndarray
    ) -> Iterator[tuple[Tile, "Instrument", np.ndarray, "Tensor", "Tensor"]]:
        """Each tile with any `wanted` row of the batch: its networks, those rows, and their facets and places."""
        import torch

        from radshear.models.facets import Instrument

        dirty = torch.from_numpy(store.array(space.store, "dirty")[batch.rows])
        places = np.column_stack([store.array(space.store, name)[batch.rows] for name in ("source_x", "source_y")])
        for number, (tile, rows) in enumerate(tiles_of(batch, np.arange(len(dirty))), batch.first_tile):
            if len(rows := rows[wanted[rows]]):
                beams = (torch.from_numpy(store.array(space.store, name)[number]) for name in ("psf", "noise"))
                yield tile, Instrument(self.chain, *beams), rows, dirty[rows], torch.from_numpy(places[rows]).float()


@lru_cache(maxsize=1)
def load(networks: Networks) -> Loaded:
    """Once a worker."""
    import torch

    from radshear.models.loading import best_batch_size, load_chain

    torch.set_num_threads(1)
    chain = load_chain(networks.weights)
    return Loaded(chain, networks.batch_size or best_batch_size(chain))


def measure(space: Workspace, batch: Batch, networks: Networks, _: object) -> None:
    """Deconvolve, deblend and measure a batch's facets."""
    import torch

    from radshear.models.facets import Measured

    loaded, shapes = load(networks), np.zeros(sum(batch.counts), SHAPE)
    parts = [
        loaded.map(instrument.measure, dirty, position)
        for _tile, instrument, _rows, dirty, position in loaded.tiles(space, batch, np.ones(len(shapes), bool))
    ]
    result = Measured(*(torch.cat(column) for column in zip(*parts, strict=True)))
    for name in ("reconstruction", "deblended", "residual"):
        store.array(space.store, name)[batch.rows] = getattr(result, name).numpy()
    shapes["e"] = torch.view_as_complex(result.e).numpy()
    shapes["e_err"], shapes["familiar"] = result.e_err.numpy(), result.familiar.numpy()
    space.save(f"shapes-{batch.first_row}", shapes)
