"""A run's catalogue, read back."""

from pathlib import Path

import numpy as np
from astropy.table import Table

from radshear.catalogues import schema
from radshear.catalogues.errors import InputError
from radshear.catalogues.tables import as_floats, read_table, split_unit

ESSENTIAL = ("ra", "dec", "e1", "e2", "flux", "flags")


def catalogue_path(given: str | Path) -> Path:
    """The file, given it or its run's folder."""
    return Path(given) / "catalogue.fits" if Path(given).is_dir() else Path(given)


def read_catalogue(path: Path) -> Table:
    """With our own columns in lower case, in their usual units. Those that an earlier format lacks are NaN."""
    own, wanted = (
        {"id", "pointing", "flags", *schema.UNITS},
        f"Give a catalogue from `radshear run`: it has {', '.join(ESSENTIAL)}.",
    )
    table = read_table(path, lambda names: set(ESSENTIAL) <= {split_unit(name)[0].lower() for name in names}, wanted)
    for name in table.colnames:
        if (plain := split_unit(name)[0].lower()) in own and plain not in table.colnames:
            table.rename_column(name, plain)
    if not set(ESSENTIAL) <= set(table.colnames):
        raise InputError(f"{path} has the columns {', '.join(table.colnames)}. {wanted}")
    for name, unit in (schema.UNITS | {"flags": None}).items():
        if name not in table.colnames:
            table[name] = np.full(len(table), np.nan)
        elif table[name].dtype.kind not in "iuf" and not np.ma.getmaskarray(table[name]).all():
            raise InputError(f"{path}: the column {name} holds text, such as {str(table[name][0])!r}. Give numbers.")
        elif name != "flags":
            given = table[name].unit
            if unit and given and not given.is_equivalent(unit):
                raise InputError(f"{path}: {name} is in {given}. Give it in {unit}.")
            table[name] = as_floats(table[name]) * (given.to(unit) if unit and given else 1)
        table[name].unit = unit
    return table
