"""The thermal noise, measured from the visibilities, since their weights are often only relative."""

from itertools import pairwise

import numpy as np

from radshear.pipeline.visibilities import Visibilities

FEWEST_PAIRS = 500


def unit_weight_noise(visibilities: Visibilities, primary_beam: float) -> float:
    """The rms, in Jy, of the real part of a visibility whose weight is 1.

    Several estimates bound it from above, and the smallest is taken. Samples that nearly coincide in
    (u, v, w) see the same sky, so they differ by noise; and long baselines see little sky.
    `primary_beam` is the width of the sky that the dishes see, in radians.
    """
    data, weight, radius = visibilities.data, visibilities.weight.astype(float), visibilities.radius
    edges = np.quantile(radius, [0.5, 0.8, 0.95, 1])
    power = np.abs(data) ** 2 * weight
    powers = [power[(radius >= low) & (radius <= high)] for low, high in pairwise(edges)]

    cell = np.floor(visibilities.uvw * (50 * primary_beam, 50 * primary_beam, 10 * primary_beam**2))
    key = cell.astype(np.int64) @ (2**42 + 1, 2**21 + 1, 1)
    order = np.argsort(key)
    same = key[order[1:]] == key[order[:-1]]
    first, second = order[1:][same], order[:-1][same]
    if len(first) >= FEWEST_PAIRS:
        powers.append(np.abs(data[first] - data[second]) ** 2 / (1 / weight[first] + 1 / weight[second]))
    return float(min(np.sqrt(np.median(power) / (2 * np.log(2))) for power in powers if len(power)))
