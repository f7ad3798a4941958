"""The least that each stage of a run could cost on one core: its FFTs or its networks' arithmetic alone."""

from timeit import repeat

import ducc0
import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from radshear.models.loading import load_chain
from radshear.models.stamps import beams_of, whiten
from radshear.pipeline.graph.layout import FIT_BINNING
from radshear.pipeline.sky.search import WIDTHS


def fft_seconds(pixels: float) -> float:
    """One real, single-precision FFT of so many pixels, in tiles of 4096²."""
    tile = np.zeros((4096, 4096), np.float32)
    return min(repeat(lambda: ducc0.fft.r2c(tile), number=1, repeat=3)) * pixels / tile.size


def network_seconds() -> float:
    """One galaxy's multiplications and additions, at the rate of a large matrix product."""
    torch.set_num_threads(1)
    chain, square = load_chain(device=torch.device("cpu")), torch.rand(2048, 2048)
    beams = beams_of(torch.nn.functional.pad(torch.ones(1, 2, 1, 1), (128, 127) * 2), chain.architecture.stamp_size)
    stamps = whiten(torch.randn(16, 128, 128), beams, torch.full((16, 2), 64.0))
    with FlopCounterMode(display=False) as counter:
        chain.measure(stamps, *chain.reconstruct(stamps))
    rate = 2 * len(square) ** 3 / min(repeat(lambda: square @ square, number=1, repeat=3))
    return counter.get_total_flops() / 16 / rate


def floors(pointing: dict, field_size: float, listed: int, usable: int) -> dict[str, float]:
    """Core-seconds by stage. `pointing` is its entry in summary.json.

    A cycle images the field once, filters it at each width, and transforms the model back.
    """
    field, galaxy = fft_seconds((3600 * field_size / pointing["pixel_arcsec"]) ** 2), network_seconds()
    cycles = (len(pointing["noise_by_step"]) - 1) * field / FIT_BINNING**2
    return {
        "fit": (2 + len(WIDTHS)) * cycles,
        "predict": cycles,
        "facets": field,
        "networks": listed * galaxy,
        "response": 2 * usable * galaxy,
    }
