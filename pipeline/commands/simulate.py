"""`radshear simulate`."""

import logging
import shutil
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from astropy.table import Table
from dask.system import CPU_COUNT

from radshear.catalogues import ellipticity, schema
from radshear.catalogues.errors import InputError
from radshear.catalogues.populations import draw_population
from radshear.catalogues.truth import read_galaxies
from radshear.models.architecture import FACET_SIZE
from radshear.pipeline import folders
from radshear.pipeline.config import Config, resolve
from radshear.pipeline.graph.workspace import atomic
from radshear.pipeline.logs import logging_to
from radshear.pipeline.provenance import provenance
from radshear.pipeline.simulation import galaxies
from radshear.pipeline.simulation.layout import read_layout
from radshear.pipeline.simulation.settings import Simulation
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
    sky_rng, noise_rng = np.random.default_rng(settings.seed).spawn(2)
    truth = _sky(settings, sky_rng)

    files = Simulated(folder / "pointing.ms", folder / "sources.fits", folder / "truth.fits")
    inputs = [path for path in (settings.catalogue, Path(settings.layout)) if path and path.is_file()]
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
        uvw = (track.uvw[:, None] * (settings.frequencies / SPEED_OF_LIGHT)[:, None]).reshape(-1, 3)
        data = galaxies.observe(truth, uvw, centre, CPU_COUNT)
        data += settings.sample_noise * noise_rng.standard_normal((len(data), 2), np.float32).view(np.complex64)[:, 0]
        listed = truth["flux"] >= settings.list_flux
        bright = listed | (truth["flux"] >= 10e-6)
        truth["peak_snr"] = np.nan
        truth["peak_snr"][bright] = galaxies.peak_snr(truth[bright], uvw, centre, settings.sample_noise, FACET_SIZE)

        shutil.rmtree(files.measurement_set, ignore_errors=True)
        write_measurement_set(files.measurement_set, settings, layout, track, data.reshape(-1, settings.channels))
        for path, table in ((files.sources, truth["id", "ra", "dec"][listed]), (files.truth, truth)):
            with atomic(path) as draft:
                schema.write_table(table, draft, record)
        log.info("Wrote %s, with %d galaxies listed in %s", files.measurement_set, listed.sum(), files.sources)
    return files


def _sky(settings: Simulation, rng: np.random.Generator) -> Table:
    area = (settings.ra, settings.dec), settings.field, (settings.min_flux, settings.max_flux), rng
    truth = (
        read_galaxies(settings.catalogue, *area) if settings.catalogue else draw_population(settings.population, *area)
    )
    e = ellipticity.sheared(np.asarray(truth["e1"] + 1j * truth["e2"]), complex(*settings.shear))
    truth["e1"], truth["e2"] = e.real, e.imag
    truth["g1"], truth["g2"] = (np.full(len(truth), part) for part in settings.shear)
    return truth
