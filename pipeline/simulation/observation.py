"""A sky drawn from the settings, and what a correlator would record of it."""

import numpy as np
from astropy.table import Table

from radshear.catalogues import ellipticity, sphere
from radshear.catalogues.populations import draw_population
from radshear.catalogues.truth import read_galaxies
from radshear.pipeline.imaging.primary_beam import PrimaryBeam
from radshear.pipeline.simulation import galaxies, lensing, morphology
from radshear.pipeline.simulation.settings import Simulation
from radshear.pipeline.simulation.track import Track
from radshear.pipeline.visibilities import EARTH_RATE, SPEED_OF_LIGHT, Coverage


def draw_sky(settings: Simulation, rng: np.random.Generator) -> Table:
    """The truth table. Its e1 and e2 include the shear, and its fluxes are those at the band's centre."""
    area = (settings.ra, settings.dec), settings.field_size, (settings.min_flux, settings.max_flux), rng
    truth = (
        read_galaxies(settings.catalogue, *area) if settings.catalogue else draw_population(settings.population, *area)
    )
    truth["hlr"] *= settings.size_scale
    index = settings.spectral_index + settings.spectral_scatter * rng.standard_normal(len(truth))
    offset = truth["hlr"] * rng.uniform(3, 6, len(truth)) * (rng.random(len(truth)) < settings.lobed)
    truth.setdefault("spectral_index", index)
    truth.setdefault("lobe_offset", offset)
    chance, amount = rng.random((2, 2, len(truth)))
    truth.setdefault("clump_share", (chance[0] < settings.clumpy) * (0.1 + 0.4 * amount[0]))
    truth.setdefault("nucleus_share", (chance[1] < settings.nucleated) * (0.05 + 0.25 * amount[1]))
    _cluster(truth, settings.clustered, rng)

    g, truth["kappa"] = lensing.shear_field(settings, np.asarray(truth["ra"]), np.asarray(truth["dec"]))
    e = ellipticity.sheared(np.asarray(truth["e1"] + 1j * truth["e2"]), g)
    truth["e1"], truth["e2"], truth["g1"], truth["g2"] = e.real, e.imag, g.real, g.imag
    return truth


def _cluster(truth: Table, share: float, rng: np.random.Generator) -> None:
    """Move a share of the galaxies beside others, so that their excess falls as the separation to the power -0.8."""
    moved = np.flatnonzero(rng.random(len(truth)) < share)
    if 0 < len(moved) < len(truth):
        hosts = truth[rng.choice(np.setdiff1d(np.arange(len(truth)), moved), len(moved))]
        distance, angle = 30 * rng.random(len(moved)) ** (1 / 1.2), rng.uniform(0, 2 * np.pi, len(moved))
        truth["ra"][moved], truth["dec"][moved] = morphology.displaced(hosts, distance * np.exp(1j * angle))


def correlate(
    truth: Table,
    settings: Simulation,
    track: Track,
    beam: PrimaryBeam,
    dishes: int,
    noise_rng: np.random.Generator,
    gain_rng: np.random.Generator,
    threads: int,
) -> np.ndarray:
    """Stokes I, (row, channel) complex64 in Jy. Each channel has its own spectrum and beam, without expansion."""
    components, centre, rows = morphology.components(truth, settings.seed), (settings.ra, settings.dec), len(track.uvw)
    sources = galaxies.as_sources(components)
    east, north, _ = sphere.to_plane(sources["ra"], sources["dec"], centre)
    data = np.empty((rows, settings.channels), np.complex64)
    for channel, frequency in enumerate(settings.frequencies):
        spectrum = (frequency / settings.frequency) ** np.asarray(components["spectral_index"])
        sources["flux"] = components["flux"] * spectrum * np.nan_to_num(beam.power(east, north, frequency))
        coverage = Coverage.sharp(track.uvw * frequency / SPEED_OF_LIGHT, centre)
        if settings.smearing:
            coverage.band[:] = settings.channel_hertz / frequency
            coverage.sweep[:] = EARTH_RATE * settings.dump_seconds
        data[:, channel] = galaxies.observe(sources, coverage, threads)
    data *= _gains(settings, track, dishes, gain_rng)[:, None]
    return (
        data
        + settings.sample_noise * noise_rng.standard_normal((*data.shape, 2), np.float32).view(np.complex64)[..., 0]
    )


def _gains(settings: Simulation, track: Track, dishes: int, rng: np.random.Generator) -> np.ndarray:
    _, interval = np.unique(
        (track.hour_angle - settings.hours[0]) * 3600 // settings.gain_interval, return_inverse=True
    )
    amplitude, phase = rng.standard_normal((2, interval.max() + 1, dishes))
    gain = (1 + settings.amplitude_error * amplitude) * np.exp(1j * np.radians(settings.phase_error) * phase)
    return gain[interval, track.antenna1] * gain[interval, track.antenna2].conj()
