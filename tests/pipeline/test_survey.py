import errno
import os
import shutil

import numpy as np
import pytest
import xarray as xr
from astropy.table import Table

from radshear.catalogues.errors import InputError
from radshear.pipeline.errors import PointingsFailed
from radshear.pipeline.graph.workspace import Workspace


def test_data_streamed_in_blocks_give_the_same_facets_and_shapes(run, trio, tmp_path):
    options = {"weighting": "briggs"}
    facets, catalogues = [], []
    for name, block in (("whole", 10**6), ("blocks", 50_000)):
        run(trio.ms, tmp_path / name, trio.sources, until="dirty", block_samples=block, **options)
        facets.append(xr.open_zarr(tmp_path / name / "pointing" / "facets.zarr")["dirty"].values)
        assert len(list((tmp_path / name).glob("*/work/vis-uvw-[0-9]*"))) == (3 if name == "blocks" else 1)
        catalogues.append(run(trio.ms, tmp_path / name, trio.sources, block_samples=block, **options))
    assert np.abs(facets[0] - facets[1]).max() < 1e-4 * facets[0].max()
    for column in ("e1", "e2", "fit_e1", "fit_e2"):
        assert list(catalogues[0][column]) == pytest.approx(list(catalogues[1][column]), abs=1e-4)


def test_a_damaged_set_fails_alone_and_is_done_once_mended(run, trio, observe, galaxies, tmp_path):
    other = observe(galaxies([(0, 30, 200, 0.7, 0.2j, 1)], (70, -30)), ra=70)
    for name, source in (("good", trio.ms), ("bad", other.measurement_set)):
        shutil.copytree(source, tmp_path / f"{name}.ms")
    (tmp_path / "bad.ms" / "table.dat").write_bytes(b"junk")
    Table.read(trio.sources)[:2].write(tmp_path / "overlap.csv")
    (tmp_path / "all.txt").write_text(
        f"MS Sources\ngood.ms {trio.sources}\nbad.ms {other.sources}\ngood.ms overlap.csv\n"
    )
    arguments = {"measurement_sets": [], "out": tmp_path / "out", "manifest": tmp_path / "all.txt", "until": "facets"}
    with pytest.raises(PointingsFailed, match=r"1 of 2 (.|\n)*bad.ms is damaged"):
        run(**arguments)
    assert np.isfinite(Table.read(tmp_path / "out" / "catalogue.fits", mask_invalid=False)["fit_e1"]).tolist() == [
        True
    ] * 3 + [False]

    shutil.copy(other.measurement_set / "table.dat", tmp_path / "bad.ms")
    assert list(run(**arguments)["pointing"]) == ["good"] * 3 + ["bad"]
    os.utime(tmp_path / "good.ms" / "table.dat")
    with pytest.raises(InputError, match=r"good\.ms changed after the run"):
        run(**arguments)


def test_a_full_disk_spoils_nothing_that_was_finished(tmp_path, monkeypatch):
    def task(space, value) -> int:
        space.save("result", np.full(3, value))
        return value

    def half_written(path, array):
        path.write_bytes(b"\x93NUM")
        raise OSError(errno.ENOSPC, "No space left on device")

    space = Workspace(tmp_path, (0, 0))
    space.once("first", task, 1)
    with monkeypatch.context() as patch:
        patch.setattr(np, "save", half_written)
        assert space.once("first", task, 5) == 1
        with pytest.raises(OSError, match="No space"):
            space.once("second", task, 2)
    assert sorted(path.name for path in space.work.iterdir()) == ["first.done", "result.npy"]
    assert (space.load("result")[0], space.once("second", task, 2)) == (1, 2)
