"""`radshear evaluate`."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table
from scipy import spatial

from radshear.catalogues import sphere
from radshear.catalogues.errors import InputError
from radshear.catalogues.metrics import score
from radshear.catalogues.reading import catalogue_path
from radshear.catalogues.tables import as_floats
from radshear.catalogues.truth import read_lower_case

FLUX_EDGES = (10, 20, 50, 100, 200, np.inf)
"""µJy."""
MATCH_RADIUS = 1.0
"""Arcseconds."""
ESTIMATORS = {"network": ("e1", "e2", "e_err"), "fit": ("fit_e1", "fit_e2", "fit_e_err")}


def evaluate(catalogue: str | Path, truth: str | Path) -> dict[str, dict[str, Any]]:
    """Score a catalogue (or the run folder that holds it) against a truth table, matching them by position.

    For the paper's sample and each bin of true flux, the result has `galaxies`, `usable` (those found and
    unflagged), and the `catalogues.metrics.score` of the usable ones under `network` and `fit`.
    """
    path = catalogue_path(catalogue)
    measured = read_lower_case(path, ("ra", "dec", "flags", *ESTIMATORS["network"], *ESTIMATORS["fit"]))
    true = read_lower_case(Path(truth), ("ra", "dec", "flux", "e1", "e2"))
    flux = 1e6 * as_floats(true["flux"]) * (true["flux"].unit.to("Jy") if true["flux"].unit else 1)
    true, flux = true[flux >= FLUX_EDGES[0]], flux[flux >= FLUX_EDGES[0]]
    row = match(true, measured)
    if len(measured) and len(true) and (row < 0).all():
        raise InputError(f"No row of {path} is within {MATCH_RADIUS}″ of a galaxy in {truth}. Give that run's truth.")
    usable = np.append(np.asarray(measured["flags"]) == 0, False)[row]

    samples = (
        {"paper's sample": (flux > 50) & (as_floats(true["peak_snr"]) >= 3)}
        if "peak_snr" in true.colnames
        else {"above 50 µJy": flux > 50}
    )
    for low, high in pairwise(FLUX_EDGES):
        if (members := (flux >= low) & (flux < high)).any():
            samples[f"{low}-{high} µJy" if np.isfinite(high) else f"above {low} µJy"] = members
    results = {}
    for name, members in samples.items():
        kept = members & usable
        result: dict[str, Any] = {"galaxies": int(members.sum()), "usable": int(kept.sum())}
        for estimator, columns in ESTIMATORS.items():
            values = np.column_stack([as_floats(measured[column])[row[kept]] for column in columns])
            e = np.column_stack([as_floats(true[column])[kept] for column in ("e1", "e2")])
            result[estimator] = score(values[:, :2], e, values[:, 2]) if np.isfinite(values).all() else {}
        results[name] = result
    return results


def match(first: Table, second: Table) -> np.ndarray:
    """For each row of `first`, the row of `second` within MATCH_RADIUS, or -1. Each is the other's nearest."""
    vectors = [np.nan_to_num(sphere.unit_vectors(as_floats(t["ra"]), as_floats(t["dec"]))) for t in (first, second)]
    distance, forward = spatial.KDTree(vectors[1]).query(vectors[0])
    backward = np.append(spatial.KDTree(vectors[0]).query(vectors[1])[1], -1)
    mutual = backward[forward] == np.arange(len(first))
    return np.where(mutual & (distance < MATCH_RADIUS * sphere.ARCSEC), forward, -1)
