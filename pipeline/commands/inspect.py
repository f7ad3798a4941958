"""`radshear inspect`."""

from pathlib import Path
from typing import Any

import numpy as np

from radshear.catalogues.sphere import ARCSEC
from radshear.models.architecture import FACET_SIZE
from radshear.pipeline.config import RUN_SECTIONS, Config, resolve
from radshear.pipeline.graph.job import Job, Paths, prepare
from radshear.pipeline.graph.layout import SAMPLE, lay_out
from radshear.pipeline.imaging import confusion
from radshear.pipeline.imaging.operator import Tile
from radshear.pipeline.imaging.psf import main_lobe, psf_and_noise
from radshear.pipeline.imaging.tiling import plan_tiles
from radshear.pipeline.imaging.weights import Weighting
from radshear.pipeline.reading.measurement_set import read_visibilities
from radshear.pipeline.reading.noise import unit_weight_noise
from radshear.pipeline.reading.pointings import Pointing
from radshear.pipeline.visibilities import Coverage

CYCLES, GALAXY_DENSITY = 5, 15_000 / np.radians(1) ** 2
"""What the estimates assume: major cycles, and galaxies a steradian when there is no list."""
SAMPLE_SECONDS, PIXEL_SECONDS, TERM_SECONDS, GALAXY_SECONDS = 0.2e-6, 0.15e-6, 0.5e-9, 0.018
"""Core-seconds of a sample in a tile, a tile's pixel, a galaxy's sample in a cycle, and a galaxy's other work."""


def inspect(
    measurement_sets: Paths,
    sources: str | Path | None = None,
    config: Config | str | Path | None = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """For each pointing, what `run` would use with the same arguments, and estimates of its cost."""
    job = prepare(measurement_sets, sources, None, resolve(config, RUN_SECTIONS, options))
    for error in job.damaged.values():
        raise error
    return [_inspect(job, pointing) for pointing in job.pointings]


def _inspect(job: Job, pointing: Pointing) -> dict[str, Any]:
    data, _, samples, dropped = reading = read_visibilities(pointing, job.config.input, SAMPLE)
    depth = np.sqrt(len(data) / samples)
    layout, sources = lay_out(pointing, reading, job.listed(pointing), job.config)
    imaging, unit = job.config.imaging, unit_weight_noise(data, layout.beam_width)
    variance = confusion.variance_of(data.uvw, data.data, data.weight, layout.coherent_width) + layout.variance_floor
    weight = Weighting(imaging.weighting, FACET_SIZE * layout.pixel, imaging.robust, imaging.taper).normalised(
        data.uvw, data.weight, variance
    )
    psf, noise = psf_and_noise(
        Coverage.sharp(data.uvw, data.centre), weight, variance, Tile(data.centre, (0, 0), layout.pixel), 0, FACET_SIZE
    )
    psf_e, fwhm = main_lobe(psf)

    tiling = plan_tiles(sources["ra"], sources["dec"], data.centre, layout.pixel, FACET_SIZE, samples)
    tiles = [tile for batch in tiling.batches for tile in batch.tiles]
    galaxies = (
        len(sources) if job.sources else GALAXY_DENSITY * layout.area * min((0.143 * ARCSEC / layout.pixel) ** 2, 1)
    )
    imaged = [region.tile for region in layout.regions] * (CYCLES + 4 * (job.sources is None)) + tiles
    seconds = sum(SAMPLE_SECONDS * samples + PIXEL_SECONDS * tile.shape[0] * tile.shape[1] for tile in imaged)
    return {
        "pointing": pointing.name,
        "centre_deg": pointing.centre,
        "selection": [
            {
                "path": str(window.path),
                "field": window.field,
                "spw": window.spw,
                "rows": window.rows,
                "channels": len(window.channels),
                "frequencies_hz": (float(window.frequencies.min()), float(window.frequencies.max())),
                "data_column": window.data_column,
                "weight_column": window.weight_column,
            }
            for window in pointing.windows
        ],
        "samples": layout.samples,
        "dropped": dropped,
        "flagged_share": dropped["flagged"] / max(pointing.samples - dropped["autocorrelations"], 1),
        "visibility_noise_jy": unit / float(np.sqrt(data.weight.mean(dtype=float))),
        "thermal_noise_jy_per_beam": float(depth * unit * np.sqrt((weight.astype(float) ** 2 / data.weight).sum())),
        "noise_jy_per_beam": float(depth * np.sqrt(noise[FACET_SIZE, FACET_SIZE])),
        "psf_fwhm_arcsec": fwhm * layout.pixel / ARCSEC,
        "psf_e": (psf_e.real, psf_e.imag),
        "primary_beam_deg": float(np.degrees(layout.beam_width)),
        "pixel_arcsec": layout.pixel / ARCSEC,
        "field_deg": tuple(np.degrees(np.diff(layout.box)[::2]).tolist()),
        "listed": layout.listed if job.sources else None,
        "regions": len(layout.regions),
        "tiles": len(tiles) if job.sources else None,
        "core_seconds": seconds + galaxies * (CYCLES * TERM_SECONDS * samples + GALAXY_SECONDS),
        "worker_bytes": job.worker_bytes([pointing]),
    }
