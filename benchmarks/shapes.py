"""The networks against the truth and against the fit, on whole pointings and under other conditions."""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
from astropy.table import Table
from skies import Measured, measure, pooled

from radshear.catalogues.metrics import RESAMPLINGS, score
from radshear.pipeline.simulation.patches import true_stamps

GROUPS = {
    "trecs": ["t9101+", "t9102+", "t9103+"],
    "compact": ["c9111+", "c9113+"],
    "short": ["short", "short2"],
    **{name: [name] for name in ("south", "tripled", "irregular")},
}


def error_ratio(network: np.ndarray, fit: np.ndarray, true: np.ndarray) -> tuple[float, float]:
    """The network's rms error over the fit's, once each is divided by its own slope, with its error."""

    def ratio(rows: np.ndarray) -> float:
        e = true[rows]
        first, second = (np.std(one[rows] * (e * e).sum() / (one[rows] * e).sum() - e) for one in (network, fit))
        return first / second

    draws = np.random.default_rng(0).integers(len(true), size=(RESAMPLINGS, len(true)))
    return ratio(np.arange(len(true))), float(np.std([ratio(rows) for rows in draws]))


def describe(measured: Measured, label: str, members: np.ndarray) -> str:
    usable = members & np.asarray(measured.catalogue["flags"] == 0)
    rows, true, cells = measured.catalogue[usable], measured.e[usable], []
    shapes = [np.column_stack([rows[f"{prefix}e1"], rows[f"{prefix}e2"]]) for prefix in ("", "fit_")]
    for e, prefix in zip(shapes, ("", "fit_"), strict=True):
        result = score(e, true, np.asarray(rows[f"{prefix}e_err"]))
        cells += [f"{result['rms'].value:.4f}", "{:+.4f} ± {:.4f}".format(*result["m"]), f"{result['pull'].value:.2f}"]
    cells.append("{:.3f} ± {:.3f}".format(*error_ratio(*shapes, true)))
    return f"| {label} | {usable.sum()} of {members.sum()} | {' | '.join(cells)} |"


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("folder", type=Path)
    options.add_argument("--groups", nargs="+", default=list(GROUPS), choices=list(GROUPS))
    given = options.parse_args()
    print(
        "| Sample | Usable | rms | m | Error over e_err | The fit's rms | m | Error over fit_e_err | Network over fit |"
    )
    for group in given.groups:
        names = GROUPS[group]
        parts = [measure(given.folder, name, response=name.endswith("+")) for name in names]
        measured = pooled(parts)
        flux = 1e6 * np.asarray(measured.truth["flux"])
        samples = {"the paper's sample": measured.sample}
        if group in ("trecs", "compact"):
            samples |= {
                f"{low}-{high} µJy": (flux >= low) & (flux < high) for low, high in pairwise((10, 20, 50, 100, 200))
            }
        if group == "irregular":
            samples |= {
                f"{kind}, above 20 µJy": (measured.truth[f"{kind}_share"] > 0) & (flux > 20)
                for kind in ("clump", "nucleus")
            }
        if group in ("trecs", "irregular"):
            skies = (Table.read(given.folder / name / "truth.fits") for name in names)
            blendedness = [
                true_stamps(sky, rows).blendedness
                for sky, part in zip(skies, parts, strict=True)
                for rows in np.array_split(np.asarray(part.truth["id"][part.truth["flux"] > 20e-6]), 20)
            ]
            blended = np.asarray(measured.truth["flux"] > 20e-6)
            blended[blended] = np.concatenate(blendedness) > 0.05
            samples["blendedness above 0.05, above 20 µJy"] = blended
        for label, members in samples.items():
            print(describe(measured, f"{group}: {label}", np.asarray(members)), flush=True)


if __name__ == "__main__":
    main()
