"""The inputs of a run, read and checked before any work starts."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from radshear.catalogues import sphere
from radshear.catalogues.errors import InputError
from radshear.catalogues.sources import SourceList, join_lists, read_sources
from radshear.models import weight_files
from radshear.pipeline.config import RUN_SECTIONS, Config
from radshear.pipeline.imaging.primary_beam import BUILT_IN, open_beam
from radshear.pipeline.provenance import provenance
from radshear.pipeline.reading.manifest import read_manifest
from radshear.pipeline.reading.pointings import Pointing, find_pointings

Paths = str | Path | Sequence[str | Path]
BYTES_A_SAMPLE = 220
"""A worker's peak memory for each row and channel that it holds."""
WORKER_BYTES = 1.5e9
"""And for its libraries and images."""
MOST_SAMPLES = 10**11
"""In one pointing. Its working files take 100 bytes of disk for each."""


@dataclass(frozen=True)
class Job:
    """What all the pointings of a run share."""

    sets: list[Path]
    others: list[Path]
    """The other input files."""
    damaged: dict[str, Exception]
    """The sets that cannot be read."""
    pointings: list[Pointing]
    sources: SourceList | None
    config: Config
    weights: Path
    stamp_size: int
    provenance: dict[str, Any]

    def worker_bytes(self, pointings: list[Pointing]) -> float:
        """The memory that a worker needs for any of these."""
        held = min(max(pointing.samples for pointing in pointings), self.config.input.block_samples)
        return WORKER_BYTES + BYTES_A_SAMPLE * held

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
        return None if self.sources is None else np.array([rows, self.sources.ra[rows], self.sources.dec[rows]])


def prepare(measurement_sets: Paths, sources: str | Path | None, manifest: str | Path | None, config: Config) -> Job:
    """Read the headers, the lists, the beam and the weights, and refuse what cannot work."""
    given = [measurement_sets] if isinstance(measurement_sets, str | os.PathLike) else measurement_sets
    sets, lists = [Path(path) for path in given], [Path(sources)] if sources else []
    if manifest:
        named, own_lists = read_manifest(Path(manifest))
        if sets and own_lists and not sources:
            raise InputError(f"{sets[0]} has no source list, and the sets in {manifest} do. Add it there.")
        sets, lists = sets + named, lists + own_lists
    if not sets:
        raise InputError("No Measurement Set was given. Give at least one, or a --manifest.")
    damaged: dict[str, Exception] = {}
    pointings = find_pointings(sets, config.input, damaged)
    if not pointings:
        raise next(iter(damaged.values()))
    for pointing in pointings:
        if pointing.samples > MOST_SAMPLES:
            raise InputError(
                f"{pointing.windows[0].path} has {pointing.samples} rows × channels in {pointing.name}, "
                f"over the limit of {MOST_SAMPLES:.0e}. Average it, or select less with --spw."
            )
    inputs = list(lists)
    open_beam(config.instrument.beam, ())
    if config.instrument.beam.lower() not in BUILT_IN:
        inputs.append(Path(config.instrument.beam).resolve())
        config = config.model_copy(
            update={"instrument": config.instrument.model_copy(update={"beam": str(inputs[-1])})}
        )
    weights = (config.networks.weights or weight_files.SHIPPED).resolve()
    stamp_size = weight_files.read_architecture(weights).stamp_size
    record = provenance(config, *RUN_SECTIONS) | {"weights": weight_files.hashes(weights)}
    columns = config.input.ra_column, config.input.dec_column, config.input.id_column
    centre = pointings[0].centre if len(pointings) == 1 else None
    parts = [read_sources(path, *columns, centre) for path in lists]
    listed = join_lists(parts, max(2 * config.sky.position_error, 0.1) * sphere.ARCSEC) if parts else None
    job = Job(sets, inputs, damaged, pointings, listed, config, weights, stamp_size, record)
    if listed is not None and (listed.flags == 0).any() and not any(len(job.near(p)) for p in pointings):
        gaps = [np.nanmin(sphere.separation(listed.ra, listed.dec, pointing.centre)) for pointing in pointings]
        nearest = pointings[int(np.argmin(gaps))]
        raise InputError(
            f"No source in {', '.join(map(str, lists[:3]))} is in the field: "
            f"the nearest is {min(gaps):.3g}° from the centre of "
            f"{nearest.name} (RA {nearest.centre[0]:.4f}°, Dec {nearest.centre[1]:.4f}°). "
            "Check the list and its units, or widen --field-size."
        )
    return job
