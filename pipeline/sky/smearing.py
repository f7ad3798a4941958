"""Whether the data are smeared as their channel widths and dump times say. Simulations often are not.

Two likelihoods are added. Mild smearing stretches sources along known directions, while galaxies
point at random, so each hypothesis is scored on the stretches found. Strong smearing also puts
nulls in a source's spectrum, so there each is scored on its best fit. The best fit is no guide to
mild smearing: any departure of real galaxies from the Sérsic profile would outweigh it.
"""

from typing import Literal

import numpy as np

from radshear.pipeline.sky import likelihood, render
from radshear.pipeline.sky.scene import PRIOR, PRIOR_WIDTH, Scene
from radshear.pipeline.sky.smear import Smear, transfer
from radshear.pipeline.sky.sources import ETA1, ETA2, LOG_RADIUS, X, Y

Smearing = Literal["on", "off", "bandwidth", "time"]
HYPOTHESES: dict[Smearing, tuple[bool, bool]] = {
    "on": (True, True),
    "off": (False, False),
    "bandwidth": (True, False),
    "time": (False, True),
}
"""Whether the channels smear, and whether the dumps do."""
HANDICAPS = np.array([0.0, 5.0, 13.0, 13.0])
"""Twice the log of the prior odds against each: the set's own description is believed unless the data object."""
DECISIVE = 40.0
ETA_SCALE, TAILS = 0.4, 4
"""Galaxies' η follow a Student's t distribution with this scale and these degrees of freedom."""
STAMP, STRONG, LONGEST = 64, 3.0, 24.0
"""Pixels: the stamp, the line whose first null is well inside the band, and that to which longer ones are cut."""


def costs(scene: Scene, members: np.ndarray, smear: Smear) -> np.ndarray:
    """Minus twice the log likelihood of each hypothesis, for sources fitted in `scene` without smearing."""
    total = np.zeros(len(HYPOTHESES))
    for profile in scene.profiles[members]:
        lines = smear.lines(profile[X], profile[Y])
        lengths = np.linalg.norm(lines, axis=1)
        lines /= np.maximum(lengths / LONGEST, 1)[:, None]
        factors = [transfer(lines[list(switches)], STAMP) for switches in HYPOTHESES.values()]
        misfit = _stretch_misfit(scene, profile, factors)
        if lengths.max() > STRONG:
            misfit += _fit_misfit(scene, profile, factors)
        total += (TAILS + 2) * np.log1p(misfit / TAILS)
    return total


def _stretch_misfit(scene: Scene, profile: np.ndarray, factors: list[np.ndarray]) -> np.ndarray:
    """χ² of the stretch found, against what each factor would give a round source of that size."""
    psf, circle = scene.beam.spectrum(STAMP), profile.copy()
    rest = psf, scene.beam.noise**2, scene.table
    circle[[X, Y, ETA1, ETA2]] = 0
    model = render.spectrum(circle, 0, 0, STAMP, scene.table)
    circle[LOG_RADIUS] = max(circle[LOG_RADIUS], -1)
    noise = np.exp(4 * circle[LOG_RADIUS]) / likelihood.normal_equations(circle, model, *rest)[2][ETA1, ETA1]
    power, expected = psf * np.abs(model) ** 2, []
    for factor in factors:
        data = psf * model * factor * np.sqrt(power.sum() / (power * factor**2).sum())
        expected.append(_stretch(likelihood.maximise(circle, PRIOR, PRIOR_WIDTH**-2.0, 1.0, data, *rest)[0]))
    scatter = np.exp(4 * profile[LOG_RADIUS]) * ETA_SCALE**2
    return np.abs(_stretch(profile) - np.array(expected)) ** 2 / (scatter + noise + 1e-4)


def _fit_misfit(scene: Scene, profile: np.ndarray, factors: list[np.ndarray]) -> np.ndarray:
    """χ² of the best fit under each factor, above the best of them."""
    origin, data, psf, variance = scene.stamp(profile, STAMP)
    start = PRIOR.copy()
    start[[X, Y]] = (profile - origin)[[X, Y]]
    gains = np.array(
        [
            likelihood.maximise(
                start,
                start,
                PRIOR_WIDTH**-2.0,
                8.0,
                data * factor,
                (psf * factor**2).astype(np.float32),
                variance,
                scene.table,
            )[2]
            for factor in factors
        ]
    )
    return gains.max() - gains


def choose(total: np.ndarray) -> tuple[Smearing, float]:
    """The most probable hypothesis, and its lead in χ² over the next that is materially different.

    If one kind of smearing is negligible, the data cannot tell apart the hypotheses that differ only in it.
    """
    scores = total + HANDICAPS
    best = int(np.argmin(scores))
    rivals = (np.abs(total - total[best]) >= 0.03 * np.ptp(total)) & (np.arange(len(total)) != best)
    return list(HYPOTHESES)[best], float(scores[rivals].min() - scores[best])


def _stretch(profile: np.ndarray) -> complex:
    """The part of the second moments that is not round, in pixels². Convolution adds to it."""
    return np.exp(2 * profile[LOG_RADIUS]) * complex(profile[ETA1], profile[ETA2])
