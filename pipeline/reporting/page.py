"""`report.html`: one file that shows whether to trust a run."""

import base64
import io
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from astropy.table import Table
from matplotlib.figure import Figure

from radshear.catalogues import maps, null_tests, sphere
from radshear.catalogues.errors import InputError
from radshear.catalogues.shear import Shapes
from radshear.catalogues.tables import as_text
from radshear.pipeline.graph.workspace import atomic
from radshear.pipeline.reporting import figures, stages

MOST_ROWS = 2_000_000
"""A larger catalogue is tested on whole pointings that hold about this many."""
SHOWN = 3
"""Pointings whose PSFs and stamps are drawn."""


def write(path: Path, folder: Path, catalogue: Table, summary: dict[str, Any]) -> list[null_tests.NullTest]:
    """Write the page of the run in `folder`, and return its null tests."""
    pointings, names = summary["pointings"], as_text(catalogue["pointing"])
    tested = np.isin(names, list(pointings)[:: len(catalogue) // MOST_ROWS + 1])
    shapes = Shapes(catalogue[tested])
    variances = {name: facts["phase_variance"] for name, facts in pointings.items() if facts.get("phase_variance")}
    tests = null_tests.shear_tests(shapes, _centres(shapes, pointings))
    tests += [null_tests.point_sources(catalogue), null_tests.phase_errors(variances)]
    usable = dict(zip(*np.unique(names[np.asarray(catalogue["flags"]) == 0], return_counts=True), strict=True))
    mean = shapes.sample().mean()
    stores = [(name, folder / name / "facets.zarr") for name in list(pointings)[:: -(-len(pointings) // SHOWN) or 1]]
    values = {
        "name": folder.resolve().name,
        "summary": summary,
        "configuration": json.dumps(
            {key: summary.get(key) for key in ("config", "weights")}, indent=1, ensure_ascii=False
        ),
        "sources": len(catalogue),
        "usable": usable,
        "left_out": int((~tested & (names != "")).sum()),
        "mean": mean if np.isfinite(mean.g1) else None,
        "densities": shapes.densities() if np.isfinite(mean.g1) else (),
        "tests": [(test, _embedded(figures.null_test(test)) if test.points else None) for test in tests],
        "failed": [test.name for test in tests if test.verdict == "fail"],
        "untested": [test.name for test in tests if test.verdict == "not tested"],
        "overview": [_embedded(figures.noise_and_flags(pointings, catalogue)), _embedded(figures.sources(catalogue))],
        "map": _map(shapes) if mean.n >= null_tests.FEWEST and np.isfinite(mean.g1) else None,
        "shown": [
            (name, _from_store(figures.beams, store), _from_store(stages.draw_stages, store, catalogue[names == name]))
            for name, store in stores
        ],
    }
    template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    text = jinja2.Template(template, autoescape=True, trim_blocks=True).render(values)
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")
    return tests


def _centres(shapes: Shapes, pointings: dict[str, Any]) -> np.ndarray:
    names, place = np.unique(as_text(shapes.table["pointing"]), return_inverse=True)
    return np.array([pointings[name]["centre"] for name in names]).reshape(-1, 2)[place]


def _map(shapes: Shapes) -> str | None:
    g, spacing = shapes.sample().g, np.sqrt(shapes.area() / len(shapes.weight))
    table = Table({"ra": shapes.ra, "dec": shapes.dec, "g1": g.real, "g2": g.imag, "w": shapes.weight})
    width = 120 * sphere.separation(shapes.ra, shapes.dec, (shapes.ra[0], shapes.dec[0])).max()
    pixel = max(spacing, width / 1000)
    with suppress(InputError):  # too wide for a flat map
        grid = maps.grid_for(table, pixel)
        images = maps.shear_maps(table, grid, 3 * pixel)
        return _embedded(figures.convergence({"E modes": images["KAPPA_E"], "B modes": images["KAPPA_B"]}, grid))
    return None


def _from_store(draw: Callable[..., Figure | None], store: Path, *arguments: Any) -> str | None:
    """A store may have been deleted to save room, or hold no source."""
    with suppress(FileNotFoundError, IndexError):
        return _embedded(figure) if (figure := draw(store, *arguments)) else None
    return None


def _embedded(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
