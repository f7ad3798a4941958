"""The task that reads a pointing into blocks that each fit in memory."""

import numpy as np

from radshear.pipeline.config import Config
from radshear.pipeline.graph.layout import SAMPLE, Layout, lay_out
from radshear.pipeline.graph.workspace import TYPICAL, Workspace
from radshear.pipeline.imaging import confusion
from radshear.pipeline.reading.pointings import Pointing
from radshear.pipeline.sky import retention
from radshear.pipeline.visibilities import RECORD, Visibilities


def read(space: Workspace, pointing: Pointing, has_list: bool, config: Config) -> Layout:
    """Store the usable visibilities and the listed sources in the field.

    Each uv cell goes whole to one block, so the blocks' tallies of the noise add up.
    """
    from radshear.pipeline.reading.measurement_set import read_visibilities, stream

    reading = read_visibilities(pointing, config.input, SAMPLE)
    layout, sources = lay_out(pointing, reading, space.load("listed") if has_list else None, config)
    space.save_sky("sky-0", sources, [])
    if not layout.spread:
        reading.visibilities.colour[:] = 0
    space.save_visibilities(TYPICAL, reading.visibilities.take(_typical(reading.visibilities)))
    if layout.blocks == 1 and len(reading.visibilities) == layout.samples:
        _save_block(space, layout, 0, reading.visibilities)
        return layout

    del reading
    space.discard("vis-*.raw")
    paths = [space.work / f"vis-{block}.raw" for block in range(layout.blocks)]
    for chunk in stream(pointing, config.input, layout.frequency, {}):
        if not layout.spread:
            chunk.colour[:] = 0
        blocks = confusion.deal(chunk.uvw, layout.coherent_width, layout.blocks)
        records = chunk.records()[np.argsort(blocks, kind="stable")]
        for path, part in zip(
            paths, np.split(records, np.cumsum(np.bincount(blocks, minlength=len(paths)))), strict=False
        ):
            with path.open("ab") as file:
                file.write(part.data)
    for block, path in enumerate(paths):
        _save_block(space, layout, block, Visibilities.of(space.centre, np.fromfile(path, RECORD)))
        path.unlink()
    return layout


def _typical(visibilities: Visibilities) -> np.ndarray:
    """About 50,000 samples, evenly spaced in baseline length, so that the order of the rows is no matter."""
    return np.argsort(visibilities.radius)[:: len(visibilities) // 50_000 + 1]


def _save_block(space: Workspace, layout: Layout, block: int, visibilities: Visibilities) -> None:
    grid = confusion.cells(visibilities.uvw, layout.coherent_width)
    space.save_visibilities(block, visibilities)
    space.save(f"vis-cell-{block}", grid.index)
    space.save(f"vis-mirrored-{block}", grid.mirrored)
    space.save(f"vis-ring-{block}", confusion.rings(visibilities.uvw))
    space.save(f"vis-hidden-{block}", retention.hidden(visibilities.uvw, layout.coherent_width))
