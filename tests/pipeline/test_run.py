import hashlib
import shutil

import galsim
import numpy as np
import pytest
import xarray as xr
from astropy.table import Table
from astropy.wcs import WCS
from casacore import tables

from radshear import pipeline
from radshear.catalogues import sphere
from radshear.catalogues.errors import InputError
from radshear.catalogues.flags import Flag
from radshear.pipeline import folders
from radshear.pipeline.errors import PointingsFailed

CENTRE = (56.0, -30.0)


def shapes(catalogue, prefix=""):
    return np.column_stack([catalogue[f"{prefix}e1"], catalogue[f"{prefix}e2"]])


@pytest.mark.parametrize("spread", [0, 250], ids=["a lone facet", "a tile"])
def test_facets_at_the_corner_of_a_square_degree_match_a_direct_sum(run, galaxies, observe, tmp_path, spread):
    offsets = np.random.default_rng(0).uniform(0, spread, (100 if spread else 1, 2))
    offsets[0] = 0
    files = observe(
        galaxies([(1800 - x, 1800 - y, 200, 0.15, 0.2j, 1) for x, y in offsets]), layout="ska-mid", dumps=24
    )
    run(files.measurement_set, tmp_path, files.sources, until="dirty", weighting="natural")
    facets = xr.open_zarr(tmp_path / "pointing" / "facets.zarr")
    assert (facets.sizes["tile"] < facets.sizes["source"] / 10) == bool(spread)
    facet = facets.isel(source=int(np.flatnonzero(facets["id"].values == 0)[0]))
    tile = facet.isel(tile=int(facet["tile_index"]))

    with tables.table(str(files.measurement_set), ack=False) as table:
        uvw, data = table.getcol("UVW") * 1.4e9 / 299_792_458, table.getcol("DATA").ravel()
    centre, pixel = (float(tile["tile_ra"]), float(tile["tile_dec"])), facets.attrs["pixel_arcsec"] * sphere.ARCSEC
    east, north, _ = sphere.to_plane(float(facet["ra"]), float(facet["dec"]), centre)
    for y, x in [(64, 64), (63, 66), (65, 62), (0, 0), (127, 127), (0, 127), (127, 0), (30, 90)]:
        offset = (float(facet["source_x"]) - x) * pixel, (y - float(facet["source_y"])) * pixel
        cosines = sphere.to_plane(*sphere.from_plane(east + offset[0], north + offset[1], centre), CENTRE)
        expected = np.mean(data * np.exp(-2j * np.pi * uvw @ (cosines - (0, 0, 1)))).real
        assert abs(float(facet["dirty"][y, x]) - expected) < 0.02 * 1.2e-4 / np.sqrt(len(data))


@pytest.mark.parametrize("options", [{}, {"weighting": "natural"}, {"weighting": "uniform"}, {"preset": "paper"}])
def test_rascil_s_two_points_have_their_fluxes(run, real_set, tmp_path, options):
    (tmp_path / "list.csv").write_text("id,ra,dec\nbright,56.30,-29.80\nfaint,55.95,-30.35\n")
    run(real_set("rascil"), tmp_path, tmp_path / "list.csv", until="dirty", **options)
    facets = xr.open_zarr(tmp_path / "rascil" / "facets.zarr")
    peaks = dict(zip(facets["id"].values, facets["dirty"].values[:, 64, 64], strict=True))
    assert peaks == pytest.approx({"bright": 1.0, "faint": 0.5}, abs=0.015)
    assert facets.attrs["dropped"]["autocorrelations"] == 960


def test_wsclean_sees_the_galaxies_where_they_were_put_and_with_our_signs(run, wsclean, trio, tmp_path):
    catalogue = run(trio.ms, tmp_path / "run", trio.sources)
    image, header = wsclean(trio.ms, "-size 800 800 -scale 0.1asec -weight uniform -taper-gaussian 1asec")
    assert header["CDELT1"] < 0 < header["CDELT2"]
    for row, true in zip(catalogue, trio.truth, strict=True):
        x, y = WCS(header, fix=False).celestial.world_to_pixel_values(true["ra"], true["dec"])
        left, bottom = round(float(x)) - 40, round(float(y)) - 40
        moments = galsim.Image(
            image[bottom : bottom + 80, left : left + 80].astype(float), xmin=left, ymin=bottom
        ).FindAdaptiveMom()
        assert (moments.moments_centroid.x, moments.moments_centroid.y) == pytest.approx((float(x), float(y)), abs=1)
        seen = moments.observed_shape.shear
        for prefix in ("", "fit_"):
            assert abs(np.angle(complex(row[f"{prefix}e1"], row[f"{prefix}e2"]) / seen, deg=True)) < 25


def test_sources_that_cannot_be_measured_keep_their_rows(run, trio, tmp_path):
    lines = [f"g{row['id']},{row['ra']},{row['dec']},{row['id'] / 2}" for row in trio.truth]
    lines[1:1] = ["far,66,-30,9", "antipode,236,30,9", "empty,56.0,-30.0,9"]
    (tmp_path / "list.csv").write_text("\n".join(["id,ra,dec,z", *lines]))
    catalogue = run(trio.ms, tmp_path / "out", tmp_path / "list.csv")
    assert list(catalogue["id"]) == ["g0", "far", "antipode", "empty", "g1", "g2"]
    assert list(catalogue["z"]) == [0, 9, 9, 9, 0.5, 1]
    assert list(catalogue["flags"][1:3]) == [Flag.OUTSIDE_FIELD] * 2 and np.isnan(catalogue["e1"][1:3]).all()
    assert catalogue["flags"][3] & Flag.NOT_DETECTED
    assert shapes(catalogue[[0, 4, 5]]) == pytest.approx(shapes(trio.truth), abs=0.04)


def test_the_measurement_set_is_not_changed(run, trio, tmp_path):
    def contents():
        files = (path for path in trio.ms.rglob("*") if path.is_file() and path.name != "table.lock")
        return {path: (path.stat().st_mtime_ns, hashlib.md5(path.read_bytes()).digest()) for path in files}

    before = contents()
    run(trio.ms, tmp_path, trio.sources, until="dirty")
    with pytest.raises(InputError, match="would change the input"):
        run(trio.ms, trio.ms / "out", trio.sources)
    assert contents() == before


def test_a_folder_goes_on_with_its_own_run_and_refuses_another(run, trio, tmp_path):
    out, inputs = tmp_path / "out", {"measurement_sets": trio.ms, "sources": trio.sources}
    assert (run(out=out, until="dirty", **inputs)["flags"] == Flag.NOT_MEASURED).all()
    run(out=out, until="facets", **inputs)
    chunk = out / "pointing" / "facets.zarr" / "dirty" / "0.0.0"
    written = chunk.stat().st_mtime_ns
    staged = run(out=out, **inputs)
    assert chunk.stat().st_mtime_ns == written
    assert shapes(staged) == pytest.approx(shapes(run(out=tmp_path / "direct", **inputs)), abs=1e-6)

    (out / "notes.txt").write_text("mine")
    with pytest.raises(
        InputError, match=r"differs in config.imaging.weighting \(optimal then, natural now\).*--overwrite"
    ):
        run(out=out, weighting="natural", **inputs)
    with pytest.raises(InputError, match="went beyond --until dirty"):
        run(out=out, until="dirty", **inputs)
    with pytest.raises(InputError, match="would change the input"):
        run(trio.ms, out, out / "catalogue.fits", overwrite=True)
    assert shapes(Table.read(out / "catalogue.fits")) == pytest.approx(shapes(staged))
    assert np.isnan(run(out=out, until="dirty", overwrite=True, **inputs)["e1"]).all()
    assert (out / "notes.txt").read_text() == "mine"


def test_other_people_s_files_and_busy_folders_are_left_alone(trio, tmp_path):
    (tmp_path / "catalogue.fits").write_text("mine")
    with pytest.raises(InputError, match=r"catalogue\.fits exists"):
        pipeline.run(trio.ms, tmp_path, trio.sources, overwrite=True)
    with (
        folders.claim(tmp_path / "busy", "run", {}, [], [], False),
        pytest.raises(InputError, match="Another radshear"),
    ):
        pipeline.run(trio.ms, tmp_path / "busy", trio.sources)


def test_overlapping_pointings_give_one_row_each_and_a_bad_one_fails_alone(run, trio, observe, tmp_path):
    for name, dec in (("north", -29.99), ("flagged", -30.3)):
        shutil.copytree(observe(trio.truth, dec=dec).measurement_set, tmp_path / f"{name}.ms")
    tables.taql(f"update '{tmp_path / 'flagged.ms'}' set FLAG = T")
    sets = [trio.ms, tmp_path / "flagged.ms", tmp_path / "north.ms"]
    with pytest.raises(
        PointingsFailed, match=r"1 of 3 (.|\n)*flagged.ms has no usable visibilities: everything is flagged"
    ):
        run(sets, tmp_path / "listed", trio.sources, until="facets")
    catalogue = Table.read(tmp_path / "listed" / "catalogue.fits")
    assert list(catalogue["pointing"]) == ["pointing", "north", "pointing"]
    assert shapes(catalogue, "fit_") == pytest.approx(shapes(trio.truth), abs=0.02)
    blind = run(sets[::2], tmp_path / "blind", until="facets", field_size=0.04)
    assert sorted(blind["pointing"]) == ["north", "pointing", "pointing"] and len(set(blind["id"])) == 3


@pytest.mark.parametrize(("text", "rows"), [("id,ra,dec\n", 0), ("id,ra,dec\nx,,\nx,,\n", 2)])
def test_a_list_without_positions_gives_a_valid_catalogue(run, trio, tmp_path, text, rows):
    (tmp_path / "list.csv").write_text(text)
    run(trio.ms, tmp_path, tmp_path / "list.csv")
    assert list(Table.read(tmp_path / "catalogue.fits")["flags"]) == [Flag.NO_POSITION] * rows
    assert ("ids repeat" in (tmp_path / "run.log").read_text()) == bool(rows)
