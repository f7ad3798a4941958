"""The simulated pointings that the accuracy benchmarks share. Each is made and measured once, in its own folder."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from astropy.table import Table, vstack

from radshear import pipeline
from radshear.catalogues.reading import read_catalogue
from radshear.pipeline.commands.evaluate import match
from radshear.pipeline.simulation.observation import draw_sky
from radshear.pipeline.simulation.patches import DEEP_CLUSTERING
from radshear.pipeline.simulation.settings import Simulation

SHEAR = 0.035
"""Of each component, in the pairs of pointings that have opposite shears and the same noise."""
COMPACT = {"population": "compact"}
PAIRS: dict[str, dict[str, Any]] = {
    **{f"t{seed}": {"seed": seed} for seed in (9101, 9102)},
    "t9103": {"seed": 9103, "field_size": 0.75},
    **{f"c{seed}": COMPACT | {"seed": seed} for seed in (9111, 9114)},
    "c9113": COMPACT | {"seed": 9113, "field_size": 0.75},
    "blind": COMPACT | {"seed": 9121, "field_size": 0.5},
    **{f"phase{error}": COMPACT | {"seed": 9122, "field_size": 0.4, "phase_error": error} for error in (10, 30)},
}
SKIES: dict[str, dict[str, Any]] = {
    **{
        f"{name}{sign}": pair | {"shear": (float(f"{sign}{SHEAR}"),) * 2}
        for name, pair in PAIRS.items()
        for sign in "+-"
    },
    "south": COMPACT | {"seed": 9131, "field_size": 0.35, "dec": -60},
    "short": COMPACT | {"seed": 9132, "field_size": 0.35, "hours": (-2, 2), "dumps": 48},
    "short2": COMPACT | {"seed": 9136, "field_size": 0.55, "hours": (-2, 2), "dumps": 48},
    "tripled": COMPACT | {"seed": 9133, "field_size": 0.35},
    "irregular": {"seed": 9134, "field_size": 0.6, "clumpy": 0.5, "nucleated": 0.2, "clustered": 0.2},
    "deep": {"seed": 9135, "field_size": 0.7, "clustered": DEEP_CLUSTERING},
}


class Measured(NamedTuple):
    """A catalogue, and the truth of each of its rows."""

    catalogue: Table
    truth: Table

    @property
    def e(self) -> np.ndarray:
        """The true ellipticities, (galaxy, 2)."""
        return np.column_stack([self.truth["e1"], self.truth["e2"]])

    @property
    def sample(self) -> np.ndarray:
        """Which are in the paper's sample."""
        return np.asarray((self.truth["flux"] > 50e-6) & (self.truth["peak_snr"] >= 3))


def measure(folder: Path, name: str, run: str = "run", **options: Any) -> Measured:
    """Simulate a sky and run it, unless that is done. Sources found without a list get the row of the nearest truth."""
    settings, scale = SKIES[name], 3 if name == "tripled" else 1
    if scale > 1:
        if not (table := folder / f"{name}.fits").exists():
            sky = draw_sky(Simulation(**settings), np.random.default_rng(settings["seed"]))
            sky["flux"] *= scale
            folder.mkdir(parents=True, exist_ok=True)
            sky.write(table)
        settings = settings | {
            "catalogue": table,
            "noise": scale * Simulation().sample_noise,
            "list_flux": scale * 10e-6,
        }
    files, blind = pipeline.simulate(folder / name, **settings), name.startswith("blind")
    if not (folder / name / run / "report.html").exists():
        where = {"field_size": settings["field_size"]} if blind else {"sources": files.sources}
        pipeline.run(files.measurement_set, folder / name / run, **where, **options)
    catalogue, truth = read_catalogue(folder / name / run / "catalogue.fits"), Table.read(files.truth)
    truth["flux"] /= scale
    rows = match(catalogue, truth) if blind else np.asarray(catalogue["id"])
    truth = truth[rows]
    truth["id"][rows < 0] = -1
    return Measured(catalogue, truth)


def pooled(parts: list[Measured]) -> Measured:
    return Measured(*(vstack(list(tables), metadata_conflicts="silent") for tables in zip(*parts, strict=True)))
