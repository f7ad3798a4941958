"""The baselines that an array sweeps out as the Earth turns."""

from dataclasses import dataclass

import numpy as np

from radshear.catalogues.sphere import axes
from radshear.pipeline.simulation.layout import Layout


@dataclass(frozen=True)
class Track:
    """One row for each dump and pair of dishes, ordered by dump."""

    hour_angle: np.ndarray
    """(row,) in hours."""
    antenna1: np.ndarray
    antenna2: np.ndarray
    uvw: np.ndarray
    """(row, 3) in metres: the second dish's position minus the first's."""


def follow(layout: Layout, dec: float, hours: tuple[float, float], dumps: int) -> Track:
    """Follow a field at declination `dec` between two hour angles, while it is above the horizon."""
    longitude, latitude = layout.site
    hour_angle = hours[0] + (np.arange(dumps) + 0.5) * (hours[1] - hours[0]) / dumps
    frames = axes(longitude - 15 * hour_angle, dec)
    risen = frames[:, 2] @ axes(longitude, latitude)[2] > 0
    first, second = np.triu_indices(len(layout.positions), 1)
    baselines = layout.positions[second] - layout.positions[first]
    return Track(
        np.repeat(hour_angle[risen], len(first)),
        np.tile(first, risen.sum()),
        np.tile(second, risen.sum()),
        (baselines @ frames[risen].transpose(0, 2, 1)).reshape(-1, 3),
    )
