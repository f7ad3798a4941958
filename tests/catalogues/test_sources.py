import numpy as np
import pytest
from astropy.table import Table
from pyarrow import parquet

from radshear.catalogues import exports, schema
from radshear.catalogues.errors import InputError
from radshear.catalogues.flags import Flag, describe
from radshear.catalogues.sources import read_sources

RA, DEC = [56.25, 359.5], [-30.5, -0.25]


def listed(tmp_path, text, **columns):
    (tmp_path / "list.txt").write_bytes(text.encode())
    return read_sources(tmp_path / "list.txt", **columns)


@pytest.mark.parametrize(
    "text",
    [
        "id,ra,dec\n7,56.25,-30.5\n9,359.5,-0.25\n",
        "\ufeffID;RA;Dec\r\n7;56,25;-30,5\r\n;;\r\n\r\n9;-0,5;-0,25\r\n",
        "My targets, with RA and Dec\n\nId\tRAJ2000\tDEJ2000\n7\t56.25\t-30.5\n9\t359.5\t-0.25",
        "# ra dec from the survey\n# source_id ra_deg dec_deg\n 7  56.25  -30.5\n# a remark\n 9 359.5 -0.25\n",
        'id, "RA (rad)", "Dec [rad]",\n7, 0.981747704247, -0.532325421858,\n9, 6.274458660920, -0.004363323130,\n',
        "id,ra,dec\n7,03:45:00.0,-30:30:00\n9,23h58m00s,-00d15m00s\n",
        "id,ra,dec\n7,03 45 00.0,\u221230 30 00\n9,23 58 00,-00 15 00\n",
        "id|ra|dec\n |hours|deg\n--|--|--\n7|3.75|-30.5\n9|23.96666666667|-0.25\n",
    ],
)
def test_text_lists_read_alike_however_they_are_typed(tmp_path, text):
    sources = listed(tmp_path, text)
    assert sources.ids.tolist() == [7, 9]
    assert np.concatenate([sources.ra, sources.dec]) == pytest.approx(RA + DEC, abs=1e-8)


@pytest.mark.parametrize(("name", "kind"), [("a.fits", "fits"), ("a.ecsv", "ascii.ecsv"), ("a.vot", "votable")])
def test_tables_with_units_are_converted(tmp_path, name, kind):
    table = Table({"Name": ["a", "b"], "RA": np.radians(RA), "DEC": DEC, "z": [0.5, 1.5]}, units={"RA": "rad"})
    table.write(tmp_path / name, format=kind)
    sources = read_sources(tmp_path / name)
    assert sources.ra == pytest.approx(RA)
    assert sources.ids.tolist() == ["a", "b"]
    assert sources.others["z"].tolist() == [0.5, 1.5]


@pytest.mark.parametrize(
    ("name", "rows", "first"),
    [
        ("pybdsf.srl", 43, (258.249526, 64.158956)),
        ("pybdsf.srl.fits", 43, (258.249526, 64.158956)),
        ("aegean_comp.fits", 51, (293.15643, -65.26267)),
    ],
)
def test_source_finders_lists(shared, name, rows, first):
    sources = read_sources(shared / "source-lists" / name)
    assert len(set(sources.ids)) == rows
    assert (sources.ra[0], sources.dec[0]) == pytest.approx(first, abs=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ra,RAJ2000,dec\n1,2,3\n", "ra and RAJ2000 could each be the ra. Choose with --ra-column"),
        ("x,y\n1,2\n", "no header line.*--ra-column"),
        ("ra,dec\n1,2\n56,120\n", "row 2: dec is 120°"),
        ("ra,dec\n1,2\nabc,3\n", "row 2: ra is 'abc'"),
        ("ra,dec\n56,25,-30,5\n", "line 2: 4 values under 2 names"),
        ("RA (B1950),dec\n1,2\n", "is in 'b1950'"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        listed(tmp_path, text)


def test_unusual_columns_can_be_named(tmp_path):
    sources = listed(tmp_path, "tag,x,y\n007,1,2\n", ra_column="X", dec_column="y", id_column="tag")
    assert (sources.ids[0], sources.ra[0], sources.dec[0]) == ("007", 1, 2)


def test_every_row_survives_into_the_catalogue_with_its_own_columns(tmp_path):
    sources = listed(tmp_path, "name,ra,dec,z,FLUX\nα Cen,1,2,0.5,3\n=1+1,1,2,,4\nblank,,,1.5,5\nfar,9,9,2,6\n")
    measured = schema.blank_rows(1)
    measured["e1"] = 0.25
    provenance = {"radshear_version": "1", "config": {"name": "it's " * 40}}
    schema.write_table(schema.assemble(measured, np.array(["p"]), sources), tmp_path / "c.fits", provenance)
    table = Table.read(tmp_path / "c.fits", mask_invalid=False)
    assert [bytes(name).decode() for name in table["id"].data] == ["α Cen", "=1+1", "blank", "far"]
    assert [describe(flags) for flags in table["flags"]] == ["", "DUPLICATE", "NO_POSITION", "OUTSIDE_FIELD"]
    assert table["e1"] == pytest.approx([0.25, np.nan, np.nan, np.nan], nan_ok=True)
    assert table["list_FLUX"].tolist() == [3, 4, 5, 6]
    assert (table["flux"].unit, table["hlr"].unit, table["ra"].unit) == ("Jy", "arcsec", "deg")
    assert table.meta["FLAG0"] == Flag.OUTSIDE_FIELD.name


def test_a_trecs_list_is_placed_about_the_pointing(tmp_path):
    sources = listed(tmp_path, "I1400 x_coord y_coord latitude longitude\n0.05 0.1 -0.2 -0.2 0.1\n", centre=(56, -30))
    assert (sources.ra[0], sources.dec[0]) == pytest.approx((56.1157, -30.19995), abs=1e-4)


def test_parquet_and_regions_hold_the_catalogue_and_keep_text_as_text(tmp_path):
    sources = listed(tmp_path, 'id,ra,dec,n\n"a} ; circle(1,2,3)\n#",10,20,\nb,11,21,4\n')
    measured = schema.blank_rows(1)
    measured["e1"], measured["e2"], measured["hlr"] = 0, 0.6, 1.5
    table = schema.assemble(measured, np.array(["p"]), sources)
    exports.write_parquet(table, tmp_path / "c.parquet", {})
    stored = parquet.read_table(tmp_path / "c.parquet")
    assert (stored["id"].to_pylist(), stored["n"].to_pylist()) == (list(table["id"]), [None, 4])
    assert stored.schema.field("hlr").metadata[b"unit"] == b"arcsec"
    exports.write_regions(table, tmp_path / "c.reg", {})
    assert (tmp_path / "c.reg").read_text().splitlines()[2:] == [
        "icrs",
        'ellipse(10.00000000,20.00000000,3.0000",0.7500",45.00) # color=green text={a_ _ circle(1_2_3)__}',
        "point(11.00000000,21.00000000) # color=red text={b} tag={OUTSIDE_FIELD}",
    ]
