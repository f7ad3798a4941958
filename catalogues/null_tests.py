"""Things that lensing cannot do, and systematic errors can. Each test allows for a real shear in the field."""

from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from astropy.table import Table
from scipy import stats

from radshear.catalogues import correlations, sphere
from radshear.catalogues.shear import Shapes, equal_bins, within

FALSE_ALARM = 0.002
"""How often a test fails on good data. So one good report in a hundred shows a failure."""
FEWEST = 60
"""Galaxies, below which nothing is tested."""
LARGEST_PHASE = 3.0
"""Degrees rms on a dish. Less is not held against a pointing, however well it is measured."""


class NullTest(NamedTuple):
    """A verdict, and points that should agree with zero."""

    name: str
    question: str
    verdict: Literal["pass", "fail", "not tested"]
    finding: str
    axes: tuple[str, str] = ("", "")
    points: tuple[tuple[float, float, float], ...] = ()
    """x, y and the error of y."""


def _judged(
    name: str, question: str, chance: float, finding: str, axes: tuple[str, str], points: np.ndarray
) -> NullTest:
    if not np.isfinite(chance):
        return NullTest(name, question, "not tested", "These data cannot tell.")
    verdict: Literal["pass", "fail"] = "fail" if chance < FALSE_ALARM else "pass"
    return NullTest(name, question, verdict, f"{finding} (p = {chance:.2g}).", axes, tuple(map(tuple, points.tolist())))


def _two_sided(value: float, error: float) -> float:
    return float(2 * stats.norm.sf(abs(value) / error)) if error > 0 else np.nan


def _last_slope(shapes: Shapes, patterns: list[np.ndarray]) -> tuple[float, float, np.ndarray]:
    """Fit the shears with a constant and these complex patterns.

    The last one's amount and error, and what the rest leave.
    """
    sample = shapes.sample()
    g, weight, ones = sample.g, shapes.weight, np.ones(len(shapes.weight))
    basis = np.column_stack([ones, 1j * ones, *patterns])
    inverse = np.linalg.pinv((basis.conj().T * weight @ basis).real, hermitian=True)
    amounts = inverse @ (basis.conj().T @ (weight * g)).real
    pulls = (basis.conj() * (weight * (g - basis @ amounts))[:, None]).real @ inverse[-1]
    return amounts[-1], float(np.linalg.norm(pulls)), g - basis[:, :-1] @ amounts[:-1]


def _binned(x: np.ndarray, y: np.ndarray, weight: np.ndarray, count: int = 5) -> np.ndarray:
    rows = []
    for part in np.array_split(np.argsort(x), count):
        share = weight[part] / weight[part].sum()
        rows.append((share @ x[part], share @ y[part], np.linalg.norm(share * (y[part] - share @ y[part]))))
    return np.array(rows)


def psf_leakage(shapes: Shapes) -> NullTest:
    psf, width = shapes.column("psf_e1") + 1j * shapes.column("psf_e2"), (shapes.column("psf_fwhm") / 2) ** 2
    # The size is the median of those of like flux, since a galaxy's own is tied to the noise of its shape.
    order = np.array_split(np.argsort(shapes.column("flux")), 5)
    size, hlr = np.empty(len(psf)), shapes.column("hlr")
    for part in order:
        size[part] = np.median(hlr[part])
    pattern = psf * width / (width + size**2)
    slope, error, left = _last_slope(shapes, [pattern])
    left -= np.average(left, weights=shapes.weight)
    points = _binned(np.abs(pattern), (left * np.exp(-1j * np.angle(psf))).real, shapes.weight)
    finding = f"{slope:+.2g} ± {error:.2g} of an uncorrected PSF's pull is left"
    axes = "the PSF's e times its share of the size", "g along the PSF, less the mean"
    return _judged(
        "PSF shape", "Do small galaxies line up with the PSF?", _two_sided(slope, error), finding, axes, points
    )


def brightness(shapes: Shapes) -> NullTest:
    snr = shapes.column("snr")
    # Equal numbers would leave the first bin almost no weight, and errors that are far from Gaussian.
    edges = equal_bins(snr, 5 if len(snr) > 4 * FEWEST else 2, shapes.weight)
    samples = [shapes.sample(within("snr", *pair)) for pair in pairwise(edges)]
    means = np.array([sample.mean()[:4] for sample in samples])
    g, error = means[:, :2], means[:, 2:]
    g = g - (g / error**2).sum(axis=0) / (error**-2).sum(axis=0)
    chi2, freedom = np.square(g / error).sum(), g.size - 2
    places = np.outer([np.median(snr[sample.members]) for sample in samples], (0.98, 1.02))
    points, axes = (
        np.column_stack([places.ravel(), g.ravel(), error.ravel()]),
        ("signal-to-noise ratio", "g1 and g2, less their means"),
    )
    finding, question = (
        f"χ² is {chi2:.1f} for {freedom} degrees of freedom",
        "Do faint and bright galaxies give the same shear?",
    )
    return _judged("Signal-to-noise", question, stats.chi2.sf(chi2, freedom), finding, axes, points)


def field_radius(shapes: Shapes, centres: np.ndarray) -> NullTest:
    """`centres` is each galaxy's phase centre, (galaxy, 2).

    A lens there is allowed for, as a shear that falls outwards.
    """
    east, north, _ = np.einsum("gij,gj->ig", sphere.axes(shapes.ra, shapes.dec), sphere.unit_vectors(*centres.T))
    radius, radial = np.degrees(np.hypot(east, north)), np.exp(2j * np.arctan2(north, -east))
    scaled = radius / np.quantile(radius, 0.9)
    slope, error, left = _last_slope(shapes, [radial / (scaled + 0.05), radial, radial * scaled**2])
    finding = f"The radial shear that grows outwards reaches {slope:+.4f} ± {error:.4f} near the edge"
    points, axes = (
        _binned(radius, (left / radial).real, shapes.weight),
        ("degrees from the phase centre", "radial shear"),
    )
    return _judged(
        "Field radius", "Does smearing stretch the outer galaxies?", _two_sided(slope, error), finding, axes, points
    )


def b_modes(shapes: Shapes) -> NullTest:
    g = shapes.sample().g
    g = g - np.average(g, weights=shapes.weight)
    shears = Table({"ra": shapes.ra, "dec": shapes.dec, "g1": g.real, "g2": g.imag, "w": shapes.weight})
    spacing = np.sqrt(shapes.area() / len(g))
    table = correlations.aperture_masses(
        shears, spacing * np.array([1, 2, 4, 8])[: 2 + (len(g) > 1000) + (len(g) > 5000)]
    )
    # A variance is skewed, so it is judged as a χ² with as many terms as there are apertures.
    terms = len(g) * (spacing / table["radius"]) ** 2 / 4
    pull = table["b_mode"] / table["error"]
    chance = min(len(table) * stats.chi2.sf(terms + pull * np.sqrt(2 * terms), terms).min(), 1)
    points = np.column_stack([table["radius"], 1e4 * table["b_mode"], 1e4 * table["error"]])
    axes, finding = ("aperture, arcminutes", "10⁴ × B-mode variance"), f"The largest excess is {pull.max():+.1f}σ"
    return _judged("B modes", "Is there a curl, which lensing cannot make?", chance, finding, axes, points)


def point_sources(catalogue: Table) -> NullTest:
    """A point's fitted second moments are what the PSF's model missed."""
    name, question = "Unresolved sources", "Do bright points look like the PSF?"
    points = catalogue[
        (catalogue["snr"] > 30) & (catalogue["hlr"] < 0.25 * catalogue["psf_fwhm"]) & np.isfinite(catalogue["fit_e1"])
    ]
    if len(points) < 5:
        return NullTest(
            name, question, "not tested", f"It needs 5 bright sources well inside the beam, and has {len(points)}."
        )
    # Without its prior a point's ellipticity is unbounded.
    e = np.asarray(points["fit_e1"] + 1j * points["fit_e2"])
    moment = e / np.maximum(np.abs(e), 1) * np.asarray(2 * points["hlr"] / points["psf_fwhm"]) ** 2
    along = moment * np.exp(-1j * np.arctan2(points["psf_e2"], points["psf_e1"]))
    parts = np.array([along.real, along.imag])
    mean, error = parts.mean(axis=1), parts.std(axis=1, ddof=1) / np.sqrt(len(e)) + 1e-9
    chance = min(4 * stats.t.sf(np.abs(mean / error).max(), len(e) - 1), 1)
    finding = f"{len(e)} of them add {mean[0]:+.2g} ± {error[0]:.1g} to the PSF's e along it"
    finding += f", and {mean[1]:+.2g} ± {error[1]:.1g} across"
    return _judged(
        name,
        question,
        chance,
        finding,
        ("signal-to-noise ratio", "e added along the PSF"),
        _binned(np.asarray(points["snr"]), along.real, np.ones(len(e)), min(len(e) // 5, 5)),
    )


def phase_errors(variances: dict[str, list[float]]) -> NullTest:
    """`variances` has each pointing's `phase_variance` and its error, in radians²."""
    name, question = "Calibration", "Do the visibilities scatter in phase about the sky model?"
    if not variances:
        return NullTest(name, question, "not tested", "No pointing recorded it.")
    value, error = np.degrees(np.degrees(list(variances.values()))).T
    excess = value - stats.norm.isf(FALSE_ALARM / len(value)) * error
    worst, failed = int(excess.argmax()), int((excess > LARGEST_PHASE**2).sum())
    finding = (
        f"Pointings clearly over {LARGEST_PHASE:.0f}°: {failed} of {len(value)}. "
        f"The worst is “{list(variances)[worst]}”, with {np.sqrt(max(value[worst], 0)):.1f}° on each dish "
        f"(a variance of {value[worst]:.1f} ± {error[worst]:.1f} deg²)."
    )
    points = tuple(zip(range(1, len(value) + 1), value.tolist(), error.tolist(), strict=True))
    return NullTest(name, question, "fail" if failed else "pass", finding, ("pointing", "phase variance, deg²"), points)


def shear_tests(shapes: Shapes, centres: np.ndarray) -> list[NullTest]:
    """The tests that need calibrated shears."""
    if len(shapes.weight) < FEWEST or np.isnan(shapes.sample().mean().g1):
        finding = f"There are {len(shapes.weight)} galaxies with a weight, and these tests need {FEWEST}."
        return [
            NullTest(name, "", "not tested", finding)
            for name in ("PSF shape", "Signal-to-noise", "Field radius", "B modes")
        ]
    return [psf_leakage(shapes), brightness(shapes), field_radius(shapes, centres), b_modes(shapes)]
