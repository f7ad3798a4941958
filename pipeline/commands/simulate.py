"""`radshear simulate`."""

import logging
import shutil
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from dask.system import CPU_COUNT

from radshear.catalogues import schema
from radshear.catalogues.errors import InputError
from radshear.models.architecture import FACET_SIZE
from radshear.pipeline import folders
from radshear.pipeline.config import Config, resolve
from radshear.pipeline.graph.workspace import atomic
from radshear.pipeline.imaging.primary_beam import open_beam
from radshear.pipeline.logs import logging_to
from radshear.pipeline.provenance import provenance
from radshear.pipeline.simulation import galaxies
from radshear.pipeline.simulation.layout import read_layout
from radshear.pipeline.simulation.observation import correlate, draw_sky
from radshear.pipeline.simulation.track import follow
from radshear.pipeline.simulation.writer import write_measurement_set
from radshear.pipeline.visibilities import SPEED_OF_LIGHT

log = logging.getLogger(__name__)

MOST_SAMPLES = 100_000_000


class Simulated(NamedTuple):
    """The files of a simulation."""

    measurement_set: Path
    sources: Path
    """The positions of the galaxies above `list_flux`, and nothing else about them."""
    truth: Path


def simulate(
    out: str | Path, config: Config | str | Path | None = None, *, overwrite: bool = False, **options: Any
) -> Simulated:
    """Write `pointing.ms`, `sources.fits` and `truth.fits` in `out`. `options` are the command line's."""
    resolved = resolve(config, ("simulate",), options)
    settings, folder = resolved.simulate, Path(out)
    layout = read_layout(settings.layout)
    dishes = len(layout.stations)
    if (samples := dishes * (dishes - 1) // 2 * settings.dumps * settings.channels) > MOST_SAMPLES:
        raise InputError(f"That is {samples} samples, over the limit of {MOST_SAMPLES}. Lower --dumps or --channels.")
    track = follow(layout, settings.dec, settings.hours, settings.dumps)
    if not len(track.uvw):
        raise InputError(f"Declination {settings.dec}° is below {layout.name}'s horizon. Change --dec or --hours.")
    beam = open_beam(settings.beam, tuple(layout.diameters))
    sky_rng, noise_rng, gain_rng = np.random.default_rng(settings.seed).spawn(3)
    truth = draw_sky(settings, sky_rng)

    files = Simulated(folder / "pointing.ms", folder / "sources.fits", folder / "truth.fits")
    named = settings.catalogue, settings.shear_spectrum, Path(settings.layout), Path(settings.beam)
    inputs = [path for path in named if path and path.is_file()]
    record = provenance(resolved, "simulate")
    identity = record | {"inputs": [folders.fingerprint(path) for path in inputs]}
    with (
        folders.claim(folder, "simulate", identity, [path.name for path in files], inputs, overwrite),
        logging_to(None),
    ):
        if all(path.exists() for path in files):
            log.info("%s already holds this simulation", folder)
            return files
        log.info("Simulating %d galaxies on %d visibilities", len(truth), len(track.uvw) * settings.channels)
        centre = settings.ra, settings.dec
        data = correlate(truth, settings, track, beam, dishes, noise_rng, gain_rng, CPU_COUNT)
        uvw = track.uvw * settings.frequency / SPEED_OF_LIGHT
        noise = settings.sample_noise / np.sqrt(settings.channels)
        listed = truth["flux"] >= settings.list_flux
        bright = listed | (truth["flux"] >= 10e-6)
        truth["peak_snr"] = np.nan
        truth["peak_snr"][bright] = galaxies.peak_snr(truth[bright], uvw, centre, noise, FACET_SIZE)

        shutil.rmtree(files.measurement_set, ignore_errors=True)
        write_measurement_set(files.measurement_set, settings, layout, track, data)
        for path, table in ((files.sources, truth["id", "ra", "dec"][listed]), (files.truth, truth)):
            with atomic(path) as draft:
                schema.write_table(table, draft, record)
        log.info("Wrote %s, with %d galaxies listed in %s", files.measurement_set, listed.sum(), files.sources)
    return files
