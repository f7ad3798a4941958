"""The networks on a CUDA card against one CPU core: time a galaxy, transfers included, and the difference in shapes."""

import time

import numpy as np
import torch
from facet_stream import Stream

from radshear.models.facets import measure_facets
from radshear.models.loading import best_batch_size, load_chain

TILE = 240
"""Galaxies that share a PSF in the paper's pointing."""


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(9300)
    stream = Stream(torch.device("cpu"))
    galaxies = stream.galaxies("trecs", TILE, 20e-6, np.random.default_rng(9300))
    inputs = stream.facets(galaxies) + stream.noises(TILE), galaxies[:, 1:3], stream.psf, stream.noise
    results = {}
    for device, repeats in (("cuda", 21), ("cpu", 3)):
        chain, times = load_chain(device=torch.device(device)), []
        for _ in range(repeats):
            began = time.perf_counter()
            measured, _ = measure_facets(chain, *inputs, best_batch_size(chain))
            times.append((time.perf_counter() - began) / TILE)
        results[device] = np.median(times), measured
    (fast, card), (slow, host) = results.values()
    print(f"{torch.cuda.get_device_name()}: {1e3 * fast:.3f} ms a galaxy, {slow / fast:.0f} times one core of its host")
    print(f"Largest difference in e where e_err < 0.35: {(card.e - host.e)[host.e_err < 0.35].abs().max():.1e}")


if __name__ == "__main__":
    main()
