"""How much of a signal, or of the noise, the sky model's fits leave in the residual.

Their Fisher matrices cannot tell, since every noise peak that is taken for a source absorbs far more than its share.
So a few cells of the uv plane are hidden from the fits. If a share k is left, the other cells' residuals are k times
as large as theirs. The hidden cells also have the noise that one source's own fit feels.
"""

import numpy as np
from scipy import ndimage

from radshear.pipeline.imaging import confusion
from radshear.pipeline.imaging.confusion import RINGS, Cells

ONE_IN = 61
"""Cells, of which one is hidden. It is prime, so that every block has its share."""
SMOOTHING = 1.5
"""Rings."""
GUESS, DOUBT = 0.5, 0.3
"""What is absorbed, over the cautious estimate of `uncertainty.share_kept`, where too few cells are hidden to tell."""


def hidden(uvw: np.ndarray, width: float) -> np.ndarray:
    """Which samples the fits may not see. `width` is as `confusion.cells` takes it."""
    return confusion.deal(uvw, width, ONE_IN) == 0


def tally(power: np.ndarray, cautious: np.ndarray, unseen: np.ndarray, grid: Cells, ring: np.ndarray) -> np.ndarray:
    """The sums, (2, 3, RINGS), over the cells that were fitted and over the `unseen`. Those of blocks add up.

    `power` is `confusion.cell_power` over the variance expected of it, and `cautious` the estimate of the share kept.
    """
    vote = 1 / grid.total()
    columns = vote, vote * power, vote * (1 - cautious)
    return np.array([[np.bincount(ring, values * part, RINGS) for values in columns] for part in (~unseen, unseen)])


def measured(sums: np.ndarray, cautious: np.ndarray, ring: np.ndarray) -> np.ndarray:
    """The share that the fits leave in each sample that they saw."""
    smooth = ndimage.gaussian_filter1d(sums, SMOOTHING, axis=2, mode="constant")
    (fitted, expected), (unseen, _) = smooth[:, 1:] / smooth[:, :1].clip(1e-30)
    absorbed = 1 - np.sqrt(np.clip(fitted / unseen.clip(1e-30), 0, 4))
    # A mean power from n cells has a relative variance of 1/n, and the kernel pools 2√π σ rings of them.
    precision = 4 * smooth[1, 0] * 2 * np.sqrt(np.pi) * SMOOTHING
    ratio = (precision * expected * absorbed + GUESS / DOUBT**2) / (precision * expected**2 + 1 / DOUBT**2)
    return 1 - ratio.clip(0, 1.2)[ring] * (1 - cautious)
