"""The catalogue as Parquet and as DS9 regions."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from radshear.catalogues.flags import describe
from radshear.catalogues.schema import FORMAT_VERSION
from radshear.catalogues.tables import as_text


def write_parquet(table: Table, path: Path, provenance: dict[str, Any]) -> None:
    """Plain Arrow columns. Each field's metadata holds its unit, and the schema's holds the provenance as JSON."""
    import pyarrow as pa
    from pyarrow import parquet

    arrays = {}
    for column in table.itercols():
        values = as_text(column) if column.dtype.kind in "SUOc" else np.asarray(column)
        values = values.astype(values.dtype.newbyteorder("="))
        arrays[column.name] = (
            pa.array(values, mask=np.ma.getmaskarray(column)) if values.ndim == 1 else pa.array(values.tolist())
        )
    fields = [
        pa.field(name, array.type, metadata={"unit": str(table[name].unit or "")}) for name, array in arrays.items()
    ]
    metadata = {"radshear": json.dumps(provenance | {"format_version": FORMAT_VERSION})}
    parquet.write_table(pa.table(arrays, schema=pa.schema(fields, metadata)), path)


def write_regions(table: Table, path: Path, provenance: dict[str, Any]) -> None:
    """Half-light ellipses, green if usable and red if flagged, or a point where there is no shape."""
    record = json.dumps(provenance | {"format_version": FORMAT_VERSION}).replace(";", r"\u003b")
    lines = ["# Region file format: DS9 version 4.1", f"# radshear {record}", "icrs"]
    e = np.where(np.isfinite(table["e1"]), table["e1"] + 1j * table["e2"], table["fit_e1"] + 1j * table["fit_e2"])
    modulus = np.minimum(np.abs(e), 0.95)
    columns = (np.asarray(table[name]).tolist() for name in ("ra", "dec", "hlr", "flags"))
    # DS9 measures angles anticlockwise from west, as the catalogue does.
    shapes = zip(np.sqrt((1 + modulus) / (1 - modulus)).tolist(), (np.angle(e, deg=True) / 2).tolist(), strict=True)
    for label, ra, dec, hlr, flags, (stretch, angle) in zip(as_text(table["id"]), *columns, shapes, strict=True):
        if np.isfinite(ra + dec):
            region = f"point({ra:.8f},{dec:.8f})"
            if np.isfinite(hlr * stretch):
                region = f'ellipse({ra:.8f},{dec:.8f},{hlr * stretch:.4f}",{hlr / stretch:.4f}",{angle:.2f})'
            text = re.sub(r"[^\w .+:=()-]", "_", label)
            tags = "".join(f" tag={{{name}}}" for name in describe(flags).split("|") if name)
            lines.append(f"{region} # color={'red' if flags else 'green'} text={{{text}}}{tags}")
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
