"""Spectral indices: each source's own where the data allow, and the population's where they do not."""

from typing import NamedTuple

import numpy as np

from radshear.pipeline.sky.scene import Scene
from radshear.pipeline.sky.sources import FLUX

SCATTER = 0.3
"""Of intrinsic indices about their mean."""
NARROW = 0.01
"""The rms of log frequency below which a band has no slope to measure."""


class Law(NamedTuple):
    """The mean apparent slope is `intrinsic` plus `beam` times the primary beam's."""

    intrinsic: float
    beam: float


EXPECTED, WIDTH = Law(-0.7, 1.0), 0.7
"""The prior on the law. It is loose, so that data with flat spectra or no beam can overrule it."""


def measure_slopes(scene: Scene, sources: np.ndarray, profiles: np.ndarray) -> None:
    """Fill in what the data alone say of each source's slope, in place.

    The scene is the residual of the sources' present slopes, imaged with weights times log frequency
    over its mean square. A source whose slope is too low by δ shines in it by
    δ times its flux.
    """
    unlit = profiles * (np.arange(7) != FLUX)
    for number, index in enumerate(scene.extend(unlit, unlit[:, 1:3], np.ones(len(unlit)))):
        excess, precision = scene.linear_flux(index)
        sources["free_slope"][number] = sources["slope"][number] + excess / profiles[number, FLUX]
        sources["slope_precision"][number] = precision * profiles[number, FLUX] ** 2


def settle_slopes(sources: np.ndarray, beam_slope: np.ndarray, beam_curvature: np.ndarray) -> Law:
    """Fit the law to all the sources, and set each one's slope to its posterior mean, in place."""
    design = np.column_stack([np.ones(len(sources)), beam_slope])
    precision, measured = sources["slope_precision"], sources["free_slope"].clip(-50, 50)
    weight = precision / (1 + precision * SCATTER**2)
    normal = design.T @ (weight[:, None] * design) + np.eye(2) / WIDTH**2
    law = Law(*np.linalg.solve(normal, design.T @ (weight * measured) + np.array(EXPECTED) / WIDTH**2).tolist())
    posterior = (precision * measured + design @ law / SCATTER**2) / (precision + SCATTER**-2)
    sources["slope"], sources["curvature"] = posterior.clip(-12, 6), max(law.beam, 0) * beam_curvature
    return law
