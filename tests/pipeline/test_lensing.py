import json
import re
import shutil

import numpy as np
import pytest
from astropy.table import Table
from click.testing import CliRunner

from radshear import pipeline
from radshear.catalogues.errors import InputError
from radshear.pipeline.cli import main

NAME = "<img src=x onerror=alert(1)>$^{"


@pytest.fixture(scope="module")
def sky(galaxies):
    """Shapes in opposite pairs."""
    rng = np.random.default_rng(5)
    shapes = np.outer(rng.uniform(0, 0.5, 24) * np.exp(2j * np.pi * rng.random(24)), (1, -1)).ravel()
    return galaxies(
        [(25 * (n % 7) - 75, 25 * (n // 7) - 75, rng.uniform(60, 200), 0.7, e, 1.0) for n, e in enumerate(shapes)]
    )


@pytest.fixture(scope="module")
def runs(run, sky, observe, tmp_path_factory):
    """Opposite shears with the same noise. The first has hostile names."""
    folders = []
    for sign, name in ((1, NAME), (-1, "plain")):
        files, folder = observe(sky, shear=(0.04 * sign, -0.03 * sign)), tmp_path_factory.mktemp("lensing")
        listed = Table.read(files.sources)
        listed["id"] = [f"{name}{number}" for number in listed["id"]]
        listed.write(folder / "list.fits")
        run(files.measurement_set, folder / name, folder / "list.fits", smearing="off")
        folders.append(folder / name)
    return folders


def test_opposite_shears_are_recovered(runs):
    plus, minus = (pipeline.shear(folder).mean for folder in runs)
    assert plus.n == minus.n == 48
    assert [(plus.g1 - minus.g1) / 0.08, (minus.g2 - plus.g2) / 0.06] == pytest.approx([1, 1], abs=0.1)


def test_a_bright_galaxy_s_response_is_that_of_an_ellipse(run, observe, trio, tmp_path):
    """e goes to e + g - e²·conj(g). With e along an axis or a diagonal, that has no cross term."""
    files = observe(trio.truth[:2], noise=3e-5)
    rows = run(files.measurement_set, tmp_path, files.sources, smearing="off")
    assert pytest.approx(np.array([[0.84, 1.16], [1.16, 0.84]]), abs=0.08) == np.array([rows["r11"], rows["r22"]]).T
    assert np.abs(rows["dhlr_dg1"] / rows["hlr"]).max() < 0.1


def test_the_report_is_one_file_in_which_names_are_text(runs):
    page = (runs[0] / "report.html").read_text()
    assert "&lt;img src=x" in page and "<img src=x" not in page and "<script" not in page
    assert {source[:10] for source in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:image"}
    assert page.count("<img ") >= 5
    assert re.search(r"Calibration +pass", CliRunner().invoke(main, ["report", str(runs[0])]).stdout)


def test_a_survey_s_report_needs_no_stores_and_spares_other_files(runs, tmp_path):
    summary, catalogue = json.loads((runs[1] / "summary.json").read_text()), Table.read(runs[1] / "catalogue.fits")
    summary["pointings"] = {f"p{number}": summary["pointings"]["pointing"] for number in range(4)}
    summary["failed"], catalogue["pointing"] = {NAME: NAME}, [f"p{row % 4}" for row in range(len(catalogue))]
    (tmp_path / "summary.json").write_text(json.dumps(summary))
    catalogue.write(tmp_path / "catalogue.fits")
    pipeline.report(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "in 4 pointings" in page and "1 pointings failed" in page and "<img src=x" not in page
    shutil.copy(tmp_path / "summary.json", tmp_path / "mine.html")
    with pytest.raises(InputError, match="is not a radshear report"):
        pipeline.report(tmp_path, tmp_path / "mine.html")


def test_phase_errors_fail_a_null_test(run, sky, observe, tmp_path):
    files = observe(sky, phase_error=10)
    run(files.measurement_set, tmp_path, files.sources, until="facets", smearing="off")
    test = pipeline.report(tmp_path)[-1]
    assert (test.name, test.verdict) == ("Calibration", "fail")
    assert test.points[0][1] == pytest.approx(100, rel=0.3)
