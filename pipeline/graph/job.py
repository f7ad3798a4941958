"""The inputs of a run, read and checked before any work starts."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from distributed.system import MEMORY_LIMIT

from radshear.catalogues import sphere
from radshear.catalogues.errors import InputError
from radshear.catalogues.sources import SourceList, read_sources
from radshear.cluster.local import WORKER_MEMORY
from radshear.models import weight_files
from radshear.pipeline.config import RUN_SECTIONS, Config
from radshear.pipeline.imaging.primary_beam import open_beam
from radshear.pipeline.provenance import provenance
from radshear.pipeline.reading.pointings import Pointing, find_pointings

Paths = str | Path | Sequence[str | Path]
BYTES_A_SAMPLE = 220
"""A worker's peak memory for each row and channel of a pointing."""


@dataclass(frozen=True)
class Job:
    """What all the pointings of a run share."""

    inputs: list[Path]
    pointings: list[Pointing]
    sources: SourceList | None
    config: Config
    weights: Path
    stamp_size: int
    provenance: dict[str, Any]

    def near(self, pointing: Pointing) -> np.ndarray:
        """The rows of the list that may be in a pointing's field."""
        if self.sources is None:
            return np.arange(0)
        size = self.config.imaging.field_size
        return self.sources.near(
            pointing.centre, np.radians(size) if size else 1.1 * pointing.primary_beam(pointing.frequency)
        )

    def listed(self, pointing: Pointing) -> np.ndarray | None:
        """Those rows with their RA and declination, (3, source), if there is a list."""
        rows = self.near(pointing)
        return self.sources and np.array([rows, self.sources.ra[rows], self.sources.dec[rows]])


def prepare(measurement_sets: Paths, sources: str | Path | None, config: Config) -> Job:
    """Read the headers, the list, the beam and the weights, and refuse what cannot work."""
    given = [measurement_sets] if isinstance(measurement_sets, str | os.PathLike) else measurement_sets
    inputs = [Path(path) for path in given]
    pointings = find_pointings(inputs, config.input)
    if not pointings:
        raise InputError("No Measurement Set was given. Give at least one.")
    limit = int((MEMORY_LIMIT - WORKER_MEMORY / 2) / BYTES_A_SAMPLE)
    for pointing in pointings:
        if config.cluster.address == "local" and pointing.samples > limit:
            raise InputError(
                f"{pointing.windows[0].path} has {pointing.samples} rows × channels in {pointing.name}, and this "
                f"machine's memory holds {limit}. Average it, select less with --spw, or use a larger machine."
            )
    open_beam(config.instrument.beam, ())
    if config.instrument.beam.lower() not in ("dish", "none"):
        inputs.append(Path(config.instrument.beam).resolve())
        config = config.model_copy(
            update={"instrument": config.instrument.model_copy(update={"beam": str(inputs[-1])})}
        )
    weights = (config.networks.weights or weight_files.SHIPPED).resolve()
    stamp_size = weight_files.read_architecture(weights).stamp_size
    record = provenance(config, *RUN_SECTIONS) | {"weights": weight_files.hashes(weights)}
    listed = None
    if sources:
        inputs.append(Path(sources))
        columns = config.input.ra_column, config.input.dec_column, config.input.id_column
        listed = read_sources(Path(sources), *columns, pointings[0].centre if len(pointings) == 1 else None)
    job = Job(inputs, pointings, listed, config, weights, stamp_size, record)
    if listed is not None and (listed.flags == 0).any() and not any(len(job.near(p)) for p in pointings):
        gaps = [np.nanmin(sphere.separation(listed.ra, listed.dec, pointing.centre)) for pointing in pointings]
        nearest = pointings[int(np.argmin(gaps))]
        raise InputError(
            f"No source in {sources} is in the field: the nearest is {min(gaps):.3g}° from the centre of "
            f"{nearest.name} (RA {nearest.centre[0]:.4f}°, Dec {nearest.centre[1]:.4f}°). "
            "Check the list and its units, or widen --field-size."
        )
    return job
