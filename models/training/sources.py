"""Where each stage's examples come from: random scenes, or its own patches of WideSet."""

from typing import Literal

import torch
from torch import fft

from radshear.models.training.draw import Examples, Scenes
from radshear.models.training.galaxies import FLUX
from radshear.models.training.recipe import Schedule

Part = Literal["images", "validation", "tuning", "shapes"]
BRIGHT_ENOUGH = 50 / 0.71
"""The paper's flux cut for the shape network, over its image noise."""


def patches_of(part: Part, count: int) -> range:
    """The patches kept for one use.

    Of 86, as in the paper, 40 are for images, 5 validate, 1 tunes and 40 are for shapes.
    """
    share = max((count - 2) * 40 // 84, 1)
    edges = {
        "images": (0, share),
        "validation": (share, count - share - 1),
        "tuning": (count - share - 1, count - share),
    }
    return range(*edges.get(part, (count - share, count)))


def draw_examples(scenes: Scenes, count: int, part: Part, schedule: Schedule, reliable: bool = False) -> Examples:
    """`count` examples. If `reliable`, those from patches pass the paper's cuts on flux and peak (Eq. 17)."""
    bank = scenes.bank
    if not len(bank.casts):
        return scenes.draw(count, schedule.bright_share, schedule.crowded_share, schedule.count_neighbours)
    patches = patches_of(part, int(bank.patch[-1]) + 1)
    eligible = (bank.patch >= patches.start) & (bank.patch < patches.stop)
    (rows,) = torch.nonzero(eligible & (bank.casts[:, 0, FLUX] >= reliable * BRIGHT_ENOUGH), as_tuple=True)
    casts = bank.casts[rows[torch.randint(len(rows), (count * (1 + 3 * reliable),), device=rows.device)]]
    if reliable:
        peak = fft.irfft2(scenes.sky(casts[:, :1])[0] * bank.psf[0])[:, 0, 0] / scenes.architecture.binning
        casts = casts[torch.argsort(peak < 3, stable=True)[:count]]
    return scenes.observe(casts, scenes.observations(count, variety=0))
