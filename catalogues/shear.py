"""Calibrated shear from a catalogue's shapes, weights and responses."""

import difflib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from astropy.table import Table
from scipy import spatial

from radshear.catalogues import schema, sphere
from radshear.catalogues.errors import InputError
from radshear.catalogues.tables import as_floats, as_text

Columns = Callable[[str], np.ndarray]
Cut = Callable[[Columns], np.ndarray]
"""Says which rows pass, given a way to look up columns."""

STRIDE = 0.1
"""The fraction by which columns are moved to find a cut's response. Less is noisier, and more blurs a steep cut."""
MOVED = {name: name for name in schema.DERIVED} | {"flux_corrected": "flux"}
"""The columns that a shear moves, and those whose stored derivatives they share."""
FIXED = {"ra", "dec", "fit_ra", "fit_dec", "blendedness", "psf_e1", "psf_e2", "psf_fwhm"}
"""The measured columns that a shear does not move."""
FEWEST = 10
"""Galaxies, below which the response is mostly noise."""


class Mean(NamedTuple):
    """A mean shear. Its errors count the noise of the shapes and of the response, but not cosmic variance."""

    g1: float
    g2: float
    g1_err: float
    g2_err: float
    n: int


@dataclass(frozen=True)
class Sample:
    """The galaxies that pass a cut. Arrays have a row for each of the catalogue's usable galaxies."""

    members: np.ndarray
    weight: np.ndarray
    """Zero outside the sample."""
    e: np.ndarray
    """(galaxy, 2)."""
    response: np.ndarray
    """(galaxy, 2): the change of weight times e for a unit of shear. Galaxies just beyond the cut have some too."""

    @property
    def mean_response(self) -> np.ndarray:
        return self.response.sum(axis=0) / self.weight.sum()

    @property
    def g(self) -> np.ndarray:
        """The members' calibrated shears, complex."""
        return self.e[self.members] / self.mean_response @ (1, 1j)

    def mean(self) -> Mean:
        """NaN if there are too few galaxies."""
        count, total = int(self.members.sum()), self.response.sum(axis=0)
        if count < FEWEST or (total <= 0).any():
            return Mean(np.nan, np.nan, np.nan, np.nan, count)
        g = self.weight @ self.e / total
        effective = self.weight.sum() ** 2 / (self.weight @ self.weight)
        error = np.linalg.norm(self.weight[:, None] * self.e - g * self.response, axis=0) / total
        return Mean._make([*g.tolist(), *(error / np.sqrt(1 - 1 / effective)).tolist(), count])


class Shapes:
    """A catalogue's usable galaxies."""

    def __init__(self, catalogue: Table) -> None:
        self.measured = catalogue[np.isfinite(as_floats(catalogue["flux"]))]["ra", "dec"]
        self.table = catalogue[(np.asarray(catalogue["flags"]) == 0) & (as_floats(catalogue["weight"]) > 0)]
        self.weight, self.ra, self.dec = (as_floats(self.table[name]) for name in ("weight", "ra", "dec"))
        self.e, self.r = (self._pair(pattern) for pattern in ("e{}", "r{0}{0}"))

    def _pair(self, pattern: str) -> np.ndarray:
        return np.column_stack([as_floats(self.table[pattern.format(axis)]) for axis in (1, 2)])

    def _name(self, given: str) -> str:
        names = {known.lower(): known for known in reversed(self.table.colnames)}
        if given.lower() not in names:
            guesses = "".join(f" Did you mean {guess}?" for guess in difflib.get_close_matches(given.lower(), names, 1))
            raise InputError(f"The catalogue has no column {given}.{guesses}")
        return given if given in self.table.colnames else names[given.lower()]

    def column(self, name: str) -> np.ndarray:
        """A column that may be cut on, by its name in any case."""
        name = self._name(name)
        if name in schema.UNITS and name not in (*FIXED, *MOVED):
            raise InputError(
                f"A cut on {name} would bias the shear, and its response is not stored. "
                f"Cut on {', '.join(schema.DERIVED)}, on the position, or on a column of your list."
            )
        return as_floats(self.table[name]) if self.table[name].dtype.kind in "iufb" else as_text(self.table[name])

    def sample(self, cut: Cut | None = None) -> Sample:
        """The galaxies that pass, with the cut's own response.

        The shear moves the cut's columns, and so does the probe that keeps the noise as it was. The probe counts
        at second order: with the shape that it moves too, and with the curvature of the cut.
        """
        used: set[str] = set()

        def noted(name: str) -> np.ndarray:
            used.add(self._name(name))
            return self.column(name)

        members = cut(noted) if cut else np.ones(len(self.weight), bool)
        response, moved = members[:, None] * self.r, sorted(used & MOVED.keys())
        if cut and moved:
            for axis in (0, 1):
                response[:, axis] += self.e[:, axis] * self._along(cut, moved, f"d{{}}_dg{axis + 1}")[0]
            slope, curvature = (part[:, None] for part in self._along(cut, moved, "probe_{}"))
            probe = self._pair("probe_g{}")
            per_shear = 2 * probe / np.square(probe).sum(axis=1, keepdims=True).clip(1e-30)
            response += (slope * self._pair("probe_e{}") + curvature * self.e / 2) * per_shear
        return Sample(members, self.weight * members, self.e, self.weight[:, None] * response)

    def _along(self, cut: Cut, names: list[str], pattern: str) -> tuple[np.ndarray, np.ndarray]:
        """The cut's first and second derivative, as the columns move by those that `pattern` names."""
        moves = {name: as_floats(self.table[pattern.format(MOVED[name])] / self.table[MOVED[name]]) for name in names}
        size = np.abs(list(moves.values())).max(axis=0).clip(1e-30) / STRIDE

        def passes(side: int) -> np.ndarray:
            def shifted(name: str) -> np.ndarray:
                move = moves.get(self._name(name))
                return self.column(name) if move is None else self.column(name) * (1 + side * move / size)

            return cut(shifted).astype(float)

        plus, still, minus = passes(1), passes(0), passes(-1)
        return (plus - minus) / 2 * size, (plus + minus - 2 * still) * size**2

    def area(self, neighbours: int = 12) -> float:
        """Square arcminutes, from the usual distance to a source's neighbours. So the footprint may have any shape."""
        vectors = sphere.unit_vectors(as_floats(self.measured["ra"]), as_floats(self.measured["dec"]))
        if len(vectors) <= neighbours:
            return np.nan
        distance = spatial.KDTree(vectors).query(vectors[:: len(vectors) // 20_000 + 1], [neighbours + 1])[0]
        return float(len(vectors) * np.pi * np.median(distance / (60 * sphere.ARCSEC)) ** 2 / (neighbours - 1 / 3))

    def densities(self, cut: Cut | None = None) -> Table:
        """Against a cut on flux: the number, the effective density (Σw)²/Σw² over the area, and the error of g."""
        area, flux, rows = self.area(), self.column("flux"), []
        steps = np.outer(10.0 ** np.arange(-9, 3), (1, 2, 5)).ravel()
        for least in [0.0, *steps[(steps > np.quantile(flux, 0.1)) & (steps < flux.max())]]:
            sample = self.sample(within("flux", least, np.inf, cut))
            if (mean := sample.mean()).n >= FEWEST:
                density = sample.weight.sum() ** 2 / (sample.weight @ sample.weight) / area
                rows.append((least, mean.n, density, np.hypot(mean.g1_err, mean.g2_err) / 2**0.5))
        return Table(rows=rows, names=("flux", "n", "n_eff", "g_err"), units={"flux": "Jy", "n_eff": "arcmin-2"})


def within(name: str, low: float, high: float, cut: Cut | None = None) -> Cut:
    """low ≤ column < high, and any other cut."""
    return lambda column: (column(name) >= low) & (column(name) < high) & (cut(column) if cut else True)


def equal_bins(values: np.ndarray, count: int, weights: np.ndarray | None = None) -> np.ndarray:
    """Edges that share the finite values, or their `weights`, equally, and are open at both ends."""
    method: Literal["linear", "inverted_cdf"] = "linear" if weights is None else "inverted_cdf"
    inner = np.unique(np.nanquantile(values, np.arange(1, count) / count, weights=weights, method=method))
    return np.array([-np.inf, *inner[inner > np.nanmin(values)], np.inf])
