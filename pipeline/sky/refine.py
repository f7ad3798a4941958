"""One minor cycle: refit a tile's sources, find new ones, and drop those that were noise."""

from dataclasses import dataclass

import numpy as np
from scipy import spatial

from radshear.catalogues import ellipticity
from radshear.catalogues.sphere import ARCSEC
from radshear.pipeline.imaging.operator import Tile
from radshear.pipeline.sky import likelihood
from radshear.pipeline.sky.scene import PRIOR, PRIOR_WIDTH, Scene
from radshear.pipeline.sky.search import find_peaks, surcharge
from radshear.pipeline.sky.sources import (
    FLUX,
    LOG_RADIUS,
    UNLISTED,
    X,
    Y,
    blank_sources,
    major_axis,
    to_profiles,
    with_profiles,
)

SAME_PLACE = 2.0
"""Pixels within which two profiles are one source."""
FAINT = 4.0
"""The signal-to-noise ratio at which an ellipticity's variance is twice the Fisher matrix's, in simulations."""
PIXELS_A_PEAK = 200
"""Limits the peaks that one minor cycle tries. A deep field has about one in 3000 pixels."""
SLIGHT = 400.0
"""The χ² of a change beyond which it cannot be the other sources' doing."""


@dataclass(frozen=True)
class Rules:
    """What a minor cycle may add to the model."""

    threshold: float
    """The signal-to-noise ratio of a new source."""
    position_error: float
    """Of the list, in arcseconds."""
    bright_only: bool = False
    """Take only the peaks that could not be the brightest one's sidelobes, and leave the rest of the list."""
    pixels: bool = False
    """Afterwards, solve for what is left as pixels."""
    stride: float = 1.0
    """The share that is taken of each slight change to a known source."""


def refine(scene: Scene, sources: np.ndarray, tile: Tile, rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """The tile's sources after a minor cycle (those given, then the new ones), and their indices in the scene.

    `sources` are already subtracted from the scene's residual. An unlisted one that is dropped gets no flux.
    """
    listed = sources["row"] != UNLISTED
    profiles = to_profiles(sources, tile)
    profiles[sources["flux"] == 0, LOG_RADIUS:] = PRIOR[LOG_RADIUS:]
    anchors = np.column_stack(tile.to_pixels(sources["listed_ra"], sources["listed_dec"]))
    list_error = max(rules.position_error * ARCSEC / tile.pixel, 1.0)
    known = scene.extend(
        profiles, np.where(listed[:, None], anchors, profiles[:, [X, Y]]), np.where(listed, list_error, PRIOR_WIDTH[X])
    )
    scene.settle(known)

    added = _add_peaks(scene, known[listed], list_error, rules)
    if not rules.bright_only:
        waiting = known[listed & (scene.profiles[known, FLUX] == 0)]
        for index in waiting:
            scene.fit(index)
        added = np.concatenate([added, waiting])
    scene.settle(np.union1d(added, scene.neighbours(added)))

    unlisted = np.concatenate([~listed, np.ones(len(scene.profiles) - len(sources), bool)])
    scene.settle(scene.neighbours(_drop_spurious(scene, unlisted, list_error, rules.threshold - 0.5)))
    scene.profiles[known] = _held_back(profiles, scene.profiles[known], scene.fisher[known], rules.stride)

    new = len(sources) + np.flatnonzero(scene.profiles[len(sources) :, FLUX])
    result = np.concatenate([sources, blank_sources(np.zeros(len(new)), np.zeros(len(new)))])
    indices = np.concatenate([known, new])
    return _measured(result, scene, indices, tile), indices


def _held_back(before: np.ndarray, after: np.ndarray, fisher: np.ndarray, stride: float) -> np.ndarray:
    """Profiles that have gone `stride` of the way, unless they are new, dropped or much changed."""
    change = (after - before) * (before[:, [FLUX]] * after[:, [FLUX]] > 0)
    size = np.einsum("si,sij,sj->s", change, fisher, change)[:, None]
    return after - (1 - stride) * change / (1 + size / SLIGHT)


def _add_peaks(scene: Scene, listed: np.ndarray, list_error: float, rules: Rules) -> np.ndarray:
    """Fit the residual's peaks, strongest first. A peak at a listed position is that source."""
    peaks = find_peaks(scene.residual, scene.beam, scene.excess, rules.threshold)[
        : scene.residual.size // PIXELS_A_PEAK
    ]
    threshold = max(rules.threshold, 0.1 * peaks["snr"].max(initial=0) * rules.bright_only)
    peaks = peaks[peaks["snr"] >= threshold]
    places = np.column_stack([peaks["x"], peaks["y"]])
    starts = np.tile(PRIOR, (len(peaks), 1))
    starts[:, [X, Y]], starts[:, LOG_RADIUS] = places, np.log(1.2 * peaks["width"])
    distance, nearest = spatial.KDTree(scene.priors[listed][:, [X, Y]]).query(places)
    added = []
    for number, index in enumerate(scene.extend(starts, places, np.full(len(peaks), PRIOR_WIDTH[X]))):
        # Much of the list is a stronger peak's sidelobe, or the same source at another scale.
        flux, precision = scene.linear_flux(index)
        if flux * np.sqrt(precision) < 0.9 * (threshold + surcharge(peaks["width"][number])):
            continue
        if distance[number] < max(_listed_radius(list_error), peaks["width"][number] / 2):
            match = listed[nearest[number]]
            if scene.profiles[match, FLUX] == 0:
                scene.profiles[match, LOG_RADIUS] = starts[number, LOG_RADIUS]
                if distance[number] < _listed_radius(list_error):
                    scene.profiles[match, [X, Y]] = places[number]
                index = match
        scene.fit(index)
        added.append(index)
    return np.array(added, int)


def _listed_radius(list_error: float) -> float:
    return max(1.5 * list_error, SAME_PLACE)


def _drop_spurious(scene: Scene, unlisted: np.ndarray, list_error: float, floor: float) -> np.ndarray:
    """Remove unlisted sources that are too weak, and merge those that sit on another. Returns them."""
    snr = scene.snr
    alive = np.flatnonzero(scene.profiles[:, FLUX])
    dropped = alive[unlisted[alive] & (snr < floor + surcharge(np.exp(scene.profiles[:, LOG_RADIUS])))[alive]].tolist()
    for index in dropped:
        scene.remove(index)
    places = scene.profiles[:, [X, Y]].copy()
    radius = np.maximum(0.4 * major_axis(scene.profiles), SAME_PLACE)
    pairs = spatial.KDTree(places[alive]).query_pairs(radius[alive].max(initial=list_error), output_type="ndarray")
    for pair in alive[pairs]:
        kept, lost = sorted(pair, key=lambda index: (unlisted[index], -snr[index]))
        apart = np.hypot(*(places[kept] - places[lost]))
        if unlisted[lost] and apart < radius[pair].min() and scene.profiles[pair, FLUX].all():
            start = scene.profiles[kept if snr[kept] > snr[lost] else lost].copy()
            scene.remove(lost)
            scene.fit(kept, start)
            dropped.append(lost)
    return np.array(dropped, int)


def _measured(sources: np.ndarray, scene: Scene, indices: np.ndarray, tile: Tile) -> np.ndarray:
    profiles = scene.profiles[indices]
    result = with_profiles(sources, profiles, tile)
    e, result["e_err"], errors = likelihood.measurements(profiles, scene.fisher[indices], scene.precision[indices])
    result["free_e"] = ellipticity.to_local_axes(e, result["ra"], result["dec"], tile.centre)
    result["flux_err"], result["hlr_err"] = errors[:, FLUX], errors[:, LOG_RADIUS] * result["hlr"]
    result["snr"] = scene.snr[indices]
    # The Fisher matrix does not know that a faint source's likelihood has wide tails.
    result["e_err"] *= np.hypot(1, FAINT / np.maximum(result["snr"], 1))
    return result
