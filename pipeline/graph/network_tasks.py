"""The task that runs the networks on stored facets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import fft

from radshear.catalogues.ellipticity import to_local_axes
from radshear.catalogues.schema import RESPONSES
from radshear.pipeline.graph import store
from radshear.pipeline.graph.facet_tasks import Pass, tiles_of
from radshear.pipeline.graph.layout import Layout
from radshear.pipeline.graph.workspace import Workspace
from radshear.pipeline.imaging import confusion
from radshear.pipeline.imaging.operator import Tile
from radshear.pipeline.imaging.tiling import Batch
from radshear.pipeline.sky.sources import to_profiles

if TYPE_CHECKING:
    from torch import Tensor

    from radshear.models.chain import Chain
    from radshear.models.facets import Instrument

SHAPE = np.dtype([("e", "c16"), ("e_err", "f8"), ("familiar", "?"), ("response", "f8", len(RESPONSES))])


@dataclass(frozen=True)
class Networks:
    """What the task runs."""

    weights: Path
    hashes: str
    batch_size: int | None
    lowest_snr: float | None
    """Of a usable galaxy, or None to leave out the response."""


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


@lru_cache(maxsize=1)
def _load(weights: Path, hashes: str, batch_size: int | None) -> Loaded:
    """Once a worker. `hashes` tells apart weights that have had the same folder."""
    import torch

    from radshear.models.loading import best_batch_size, load_chain

    torch.set_num_threads(1)
    chain = load_chain(weights)
    return Loaded(chain, batch_size or best_batch_size(chain))


def measure(space: Workspace, layout: Layout, chosen: Pass, batch: Batch, networks: Networks, _: object) -> None:
    """Deconvolve, deblend and measure a batch's facets, and find each shape's response to shear."""
    import torch

    from radshear.models.facets import Instrument, Measured

    loaded = _load(networks.weights, networks.hashes, networks.batch_size)
    dirty = torch.from_numpy(store.array(space.store, "dirty")[batch.rows])
    places = np.column_stack([store.array(space.store, name)[batch.rows] for name in ("source_x", "source_y")])
    position, targets = torch.from_numpy(places).float(), space.load(f"targets-{chosen.name}")[batch.rows]
    shapes, parts = np.zeros(len(dirty), SHAPE), []
    shapes["response"] = np.nan
    for number, (tile, rows) in enumerate(tiles_of(batch, np.arange(len(dirty))), batch.first_tile):
        beams = (torch.from_numpy(store.array(space.store, name)[number]) for name in ("psf", "noise"))
        instrument = Instrument(loaded.chain, *beams)
        columns = loaded.map(instrument.measure, dirty[rows], position[rows])
        parts.append(part := Measured(*columns))
        shapes["e"][rows] = torch.view_as_complex(part.e).numpy()
        shapes["e_err"][rows], shapes["familiar"][rows] = part.e_err.numpy(), part.familiar.numpy()
        if networks.lowest_snr:
            shapes["response"][rows] = 0
            rows = rows[(targets["flags"][rows] == 0) & part.familiar.numpy()]
            if len(rows):
                respond = _responder(space, layout, chosen, tile, instrument, networks.lowest_snr)
                (values,) = loaded.map(respond, dirty[rows], position[rows], shapes["e"][rows], targets[rows])
                shapes["response"][rows] = values.numpy()
    for name in ("reconstruction", "deblended", "residual"):
        store.array(space.store, name)[batch.rows] = np.concatenate([getattr(part, name) for part in parts])
    space.save(f"shapes-{batch.first_row}", shapes)


def _responder(
    space: Workspace, layout: Layout, chosen: Pass, tile: Tile, instrument: "Instrument", lowest_snr: float
) -> Callable[..., "list[Tensor]"]:
    import torch

    from radshear.pipeline.lensing.response import Responder

    binning, grid = instrument.chain.architecture.binning, 2 * instrument.chain.architecture.stamp_size
    plane = replace(tile, pixel=binning * tile.pixel)
    sums = sum(space.load(f"confusion-{chosen.residual}-{block}") for block in range(layout.blocks))
    slope = confusion.shear_slope(
        np.asarray(sums), np.hypot(fft.rfftfreq(grid), fft.fftfreq(grid)[:, None]) / plane.pixel
    )
    responder = Responder(instrument, torch.from_numpy(slope).float(), lowest_snr)

    def respond(dirty: "Tensor", position: "Tensor", e: np.ndarray, targets: np.ndarray) -> "list[Tensor]":
        turn = to_local_axes(np.ones(len(targets)), targets["ra"], targets["dec"], tile.centre)
        # A galaxy's own place seeds its probe, so neither the tiling nor the batch changes it.
        seeds = np.rint(np.column_stack([targets["ra"] % 360, targets["dec"] + 90]) * 1e6).astype(int)
        seen = instrument.whiten(dirty, position)
        return [torch.from_numpy(responder.respond(seen, e, to_profiles(targets, plane), turn, seeds))]

    return respond
