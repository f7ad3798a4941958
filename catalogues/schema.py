"""The columns of `catalogue.fits`, and how pointings' measurements become its rows."""

import json
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.table import Column, Table

from radshear.catalogues.flags import MEANINGS, Flag
from radshear.catalogues.sources import SourceList
from radshear.catalogues.tables import as_text

FORMAT_VERSION = 2
DERIVED = {"weight": None, "snr": None, "flux": "Jy", "hlr": "arcsec"}
"""The columns on which a selection can be made, since their response to shear is stored."""
RESPONSES = {
    **dict.fromkeys(("weight", "r11", "r22")),
    **{name.format(column): unit for column, unit in DERIVED.items() for name in ("d{}_dg1", "d{}_dg2", "probe_{}")},
    **dict.fromkeys(("probe_e1", "probe_e2", "probe_g1", "probe_g2")),
}
UNITS = {
    **dict.fromkeys(("ra", "dec"), "deg"),
    **dict.fromkeys(("e1", "e2", "e_err", "fit_e1", "fit_e2", "fit_e_err")),
    **dict.fromkeys(("fit_ra", "fit_dec"), "deg"),
    **dict.fromkeys(("flux", "flux_err", "flux_corrected"), "Jy"),
    "hlr": "arcsec",
    **dict.fromkeys(("sersic_index", "spectral_index", "spectral_index_err", "snr", "blendedness", "psf_e1", "psf_e2")),
    "psf_fwhm": "arcsec",
    **RESPONSES,
}
"""The measured columns, in order."""
ROW = np.dtype([("row", "i8"), *((name, "f8") for name in UNITS), ("flags", "i4")])


def blank_rows(count: int) -> np.ndarray:
    """Rows with nothing measured."""
    rows = np.zeros(count, ROW)
    for name in UNITS:
        rows[name] = np.nan
    return rows


def assemble(rows: np.ndarray, pointings: np.ndarray, sources: SourceList | None) -> Table:
    """The catalogue, from at most one measurement of each source and the names of their pointings."""
    if sources is None:
        order = np.argsort(rows["row"])
        rows, pointings = rows[order], pointings[order]
        ids = rows["row"]
    else:
        measured, names = rows, pointings
        rows, pointings, ids = (blank_rows(len(sources.ra)), np.zeros(len(sources.ra), names.dtype), sources.ids)
        rows["flags"] = np.where(sources.flags, sources.flags, Flag.OUTSIDE_FIELD)
        rows[measured["row"]], pointings[measured["row"]] = measured, names
        rows["ra"], rows["dec"] = sources.ra, sources.dec
    table = Table({"id": ids} | {name: rows[name] for name in (*UNITS, "flags")}, units=UNITS)
    table.add_column(pointings, name="pointing", index=3)
    for column in sources.others.itercols() if sources else ():
        name = re.sub(r"[^ -~]|'", "_", column.name).strip()[:56] or "column"
        while name.lower() in (taken.lower() for taken in table.colnames):
            name = f"list_{name}"
        table[name] = column
    return table


def write_table(table: Table, path: Path, provenance: dict[str, Any]) -> None:
    """Write FITS. The header holds the flags' names and the `provenance_header`."""
    encoded = Table(table, copy=False, meta={})
    for column in table.itercols():
        if column.dtype.kind in "UO":
            encoded[column.name] = Column(np.strings.encode(as_text(column), "utf-8"))
        encoded[column.name].meta, encoded[column.name].description = {}, None
    with warnings.catch_warnings(action="ignore"):  # of the list's own units and column names
        extension = fits.table_to_hdu(encoded, character_as_bytes=True)
        header = extension.header
        header.extend(provenance_header(provenance))
        for flag, meaning in MEANINGS.items() if "flags" in table.colnames else ():
            header[f"FLAG{flag.bit_length() - 1}"] = flag.name, meaning
        extension.writeto(path)


def provenance_header(provenance: dict[str, Any]) -> fits.Header:
    """The format, the conventions and, as JSON, each entry of `provenance`."""
    header = fits.Header()
    header["FORMAT"] = FORMAT_VERSION, "radshear table format"
    header["VERSION"] = provenance["radshear_version"], "radshear version"
    header["RADESYS"] = "ICRS"
    header["ELLIP"] = "(a-b)/(a+b)", "x west, y north at each galaxy"
    for key in sorted(provenance.keys() - {"radshear_version"}):
        header[key[:8]] = json.dumps(provenance[key], sort_keys=True).replace("'", r"\u0027").replace("&", r"\u0026")
    return header
