"""The bias and the error of the calibrated shear, from pairs of pointings with opposite shears and the same noise."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from skies import SHEAR, Measured, measure

from radshear.catalogues import selection
from radshear.catalogues.shear import Cut, Shapes, equal_bins, within

GROUPS = {
    "trecs": ["t9101", "t9102", "t9103"],
    "compact": ["c9111", "c9113", "c9114"],
    **{name: [name] for name in ("blind", "phase10", "phase30")},
}
CUTS = ("snr > 10", "snr > 20", "hlr > 0.6", "hlr < 1")
CELL = 60
"""Errors come from the scatter between cells of 1/CELL degrees, in which a pair's noise cancels."""


def sums(measured: Measured, cut: Cut | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each usable galaxy's cell, its weighted shape, and that shape's response."""
    shapes = Shapes(measured.catalogue)
    sample = shapes.sample(cut)
    cell = (shapes.ra * CELL).astype(int) * 100_000 + (shapes.dec * CELL).astype(int)
    return cell, sample.weight[:, None] * sample.e, sample.response


def ratio(cells: list[np.ndarray], top: list[np.ndarray], bottom: list[np.ndarray]) -> str:
    place = np.unique(np.concatenate(cells), return_inverse=True)[1]
    over, under = (np.bincount(place, np.concatenate(part)) for part in (top, bottom))
    value = over.sum() / under.sum()
    return f"{value:+.4f} ± {np.linalg.norm(over - value * under) / under.sum():.4f}"


def report(group: str, pairs: list[list[Measured]]) -> None:
    for expression in (None, *CUTS * (group in ("trecs", "compact"))):
        cut = partial(selection.evaluate, expression) if expression else None
        cells, change, total = [], [], []
        for number, pair in enumerate(pairs):
            for measured, sign in zip(pair, (1, -1), strict=True):
                cell, weighted, response = sums(measured, cut)
                cells.append(cell * 10 + number)
                change.append((weighted * sign / SHEAR - response).sum(axis=1))
                total.append(response.sum(axis=1))
        print(f"{group}, {expression or 'all'}: m = {ratio(cells, change, total)}", flush=True)
    parts = [(number, *sums(measured, None)) for number, sky in enumerate(pairs) for measured in sky]
    for axis in (0, 1):
        cells = [cell * 10 + number for number, cell, *_ in parts]
        top, bottom = ([part[column][:, axis] for part in parts] for column in (2, 3))
        print(f"{group}: c{axis + 1} = {ratio(cells, top, bottom)}")


def errors(group: str, singles: list[Measured]) -> None:
    pulls = []
    for measured in singles:
        shapes = Shapes(measured.catalogue)
        whole, columns = shapes.sample().mean(), equal_bins(shapes.ra, 10)
        rows = equal_bins(shapes.dec, 10)
        means = np.array(
            [
                shapes.sample(within("ra", *columns[x : x + 2], within("dec", *rows[y : y + 2]))).mean()[:4]
                for x, y in np.ndindex(10, 10)
            ]
        )
        pulls.append(means[:, :2].std(axis=0, ddof=1) / np.sqrt(np.mean(means[:, 2:] ** 2, axis=0)))
    print(f"{group}: one pointing gives {whole.g1_err:.4f} and {whole.g2_err:.4f}")
    print(f"{group}: among 100 sub-fields the scatter is {np.mean(pulls):.2f} times the stated error")
    print(f"R = {shapes.sample().mean_response.round(3)}", shapes.densities(), sep="\n")


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("folder", type=Path)
    options.add_argument("--groups", nargs="+", default=list(GROUPS), choices=list(GROUPS))
    given = options.parse_args()
    for group in given.groups:
        pairs = [[measure(given.folder, name + sign) for sign in "+-"] for name in GROUPS[group]]
        report(group, pairs)
        if group in ("trecs", "compact"):
            errors(group, [pair[0] for pair in pairs[::-1]])


if __name__ == "__main__":
    main()
