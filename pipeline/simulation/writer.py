"""Write a simulated observation as a Measurement Set."""

from pathlib import Path
from typing import Any

import numpy as np
from casacore import tables

from radshear.pipeline.simulation.layout import Layout
from radshear.pipeline.simulation.settings import Simulation
from radshear.pipeline.simulation.track import Track

J2000 = 51_544.5 * 86_400
"""In seconds of Modified Julian Date."""
SIDEREAL_ANGLE, SIDEREAL_RATE = 280.46061837, 360.98564736629 / 86_400
"""Greenwich sidereal time at J2000 in degrees, and its rate in degrees a second."""
STOKES_I = 1


def write_measurement_set(path: Path, settings: Simulation, layout: Layout, track: Track, data: np.ndarray) -> None:
    """`data` is Stokes I, (row, channel) in Jy."""
    rows, channels = data.shape
    transit = J2000 + (settings.ra - layout.site[0] - SIDEREAL_ANGLE) % 360 / SIDEREAL_RATE
    time = transit + 15 * track.hour_angle / SIDEREAL_RATE
    interval = np.full(rows, settings.dump_seconds)
    sigma = np.full((rows, 1), settings.sample_noise or 1, np.float32)
    shapes = {"DATA": (0j, "complex", [channels, 1]), "FLAG": (False, "boolean", [channels, 1])}
    shapes |= dict.fromkeys(("WEIGHT", "SIGMA"), (0.0, "float", [1]))  # type: ignore[arg-type]
    description = tables.maketabdesc(
        [
            tables.makearrcoldesc(name, value, shape=shape, valuetype=kind)
            for name, (value, kind, shape) in shapes.items()
        ]
    )
    with tables.default_ms(str(path), description) as main:
        main.addrows(rows)
        main.putcolkeyword("UVW", "MEASINFO", {"type": "uvw", "Ref": "J2000"})
        for name, values in {
            "DATA": data[:, :, None],
            "FLAG": np.zeros((rows, channels, 1), bool),
            "WEIGHT": sigma**-2,
            "SIGMA": sigma,
            "UVW": track.uvw,
            "ANTENNA1": track.antenna1.astype(np.int32),
            "ANTENNA2": track.antenna2.astype(np.int32),
            "TIME": time,
            "TIME_CENTROID": time,
            "INTERVAL": interval,
            "EXPOSURE": interval,
            "STATE_ID": np.full(rows, -1, np.int32),
        }.items():
            main.putcol(name, values)

    dishes = len(layout.stations)
    _fill(
        path / "ANTENNA",
        NAME=layout.stations,
        STATION=layout.stations,
        POSITION=layout.positions,
        DISH_DIAMETER=layout.diameters,
        MOUNT=["ALT-AZ"] * dishes,
        TYPE=["GROUND-BASED"] * dishes,
    )
    _fill(
        path / "FEED",
        ANTENNA_ID=np.arange(dishes, dtype=np.int32),
        SPECTRAL_WINDOW_ID=np.full(dishes, -1, np.int32),
        NUM_RECEPTORS=np.full(dishes, 2, np.int32),
        POLARIZATION_TYPE=np.tile(["X", "Y"], (dishes, 1)),
        POL_RESPONSE=np.tile(np.eye(2, dtype=np.complex64), (dishes, 1, 1)),
        RECEPTOR_ANGLE=np.zeros((dishes, 2)),
        BEAM_OFFSET=np.zeros((dishes, 2, 2)),
    )
    direction = np.radians([[[settings.ra, settings.dec]]])
    _fill(path / "FIELD", NAME=["simulated"], PHASE_DIR=direction, DELAY_DIR=direction, REFERENCE_DIR=direction)
    widths = np.full((1, channels), settings.channel_hertz)
    _fill(
        path / "SPECTRAL_WINDOW",
        NUM_CHAN=[channels],
        CHAN_FREQ=settings.frequencies[None],
        CHAN_WIDTH=widths,
        EFFECTIVE_BW=widths,
        RESOLUTION=widths,
        REF_FREQUENCY=[settings.frequency],
        TOTAL_BANDWIDTH=[settings.bandwidth],
        MEAS_FREQ_REF=[5],
    )
    _fill(
        path / "POLARIZATION",
        NUM_CORR=[1],
        CORR_TYPE=np.array([[STOKES_I]], np.int32),
        CORR_PRODUCT=np.zeros((1, 1, 2), np.int32),
    )
    _fill(path / "DATA_DESCRIPTION", SPECTRAL_WINDOW_ID=[0], POLARIZATION_ID=[0])
    _fill(path / "OBSERVATION", TELESCOPE_NAME=[layout.name], TIME_RANGE=np.array([[time[0], time[-1]]]))
    _fill(path / "PROCESSOR", TYPE=["CORRELATOR"])


def _fill(path: Path, **columns: Any) -> None:
    with tables.table(str(path), readonly=False, ack=False) as table:
        table.addrows(len(next(iter(columns.values()))))
        # Unless a keyword changes, casacore records the new number of rows only in the lock file.
        table.putkeyword("ORIGIN", "radshear")
        for name, values in columns.items():
            table.putcol(name, values)
