"""Galaxies to simulate, from a T-RECS catalogue or a truth table; and truth tables to score against."""

from pathlib import Path

import numpy as np
from astropy.table import Table

from radshear.catalogues import ellipticity
from radshear.catalogues.errors import InputError
from radshear.catalogues.populations import galaxy_table
from radshear.catalogues.sphere import Direction
from radshear.catalogues.tables import as_floats, read_table, split_unit

GALAXY_COLUMNS = ("ra", "dec", "flux", "hlr", "sersic_index", "e1", "e2")
EXTRA_COLUMNS = ("spectral_index", "lobe_offset", "clump_share", "nucleus_share")
SCALE_TO_HALF_LIGHT = 1.678
"""A T-RECS `size` is an exponential disc's scale length."""
LARGEST_SIZE = 6.0


def read_lower_case(path: Path, *choices: tuple[str, ...]) -> Table:
    """A table with its column names in lower case, which has all the columns of one of `choices`."""

    def plain(name: str) -> str:
        return split_unit(name)[0].lower()

    def suffices(names: list[str]) -> bool:
        return any(set(choice) <= set(map(plain, names)) for choice in choices)

    wanted = f"It needs the columns {'; or else '.join(', '.join(choice) for choice in choices)}."
    table = read_table(path, suffices, wanted)
    if not suffices(table.colnames):
        raise InputError(f"{path} has the columns {', '.join(table.colnames)}. {wanted}")
    result = Table({plain(name): table[name] for name in table.colnames}, meta=table.meta)
    for name in {name for choice in choices for name in choice} & set(result.colnames):
        if result[name].dtype.kind not in "iuf":
            raise InputError(f"{path}: the column {name} holds text, such as {result[name][0]!r}. Give numbers.")
    return result


def read_galaxies(
    path: Path, centre: Direction, field: float, fluxes: tuple[float, float], rng: np.random.Generator
) -> Table:
    """A truth table as it stands, or the T-RECS galaxies within `field` degrees and the flux limits in Jy."""
    place = ("i1400", "x_coord", "y_coord")
    table = read_lower_case(path, (*place, "size", "e1", "e2"), (*place, "bmaj", "bmin", "pa"), GALAXY_COLUMNS)
    if "i1400" not in table.colnames:
        return _checked(table, path)
    values = {name: as_floats(column) for name, column in table.items() if column.dtype.kind in "iuf"}
    absent = np.full(len(table), np.nan)
    size, major, minor, angle = (values.get(name, absent) for name in ("size", "bmaj", "bmin", "pa"))
    chi = values.get("e1", absent) + 1j * values.get("e2", absent)
    # T-RECS writes -100 where a column does not apply.
    with np.errstate(invalid="ignore", divide="ignore"):
        by_axes = np.where((minor > 0) & (angle != -100), ellipticity.from_axes(major, minor, angle), np.nan)
        e = np.where(np.abs(chi) < 1, ellipticity.from_distortion(chi), by_axes)
        # bmaj and bmin are the half-light ellipse's diameters.
        hlr = np.where(size > 0, SCALE_TO_HALF_LIGHT * size, np.sqrt(major * minor) / 2)
    flux, offsets = values["i1400"] / 1e3, np.array([values["x_coord"], values["y_coord"]])
    kept = (flux >= fluxes[0]) & (flux < fluxes[1]) & (np.abs(offsets) <= field / 2).all(axis=0)
    kept &= (np.abs(e) < 1) & (hlr > 0) & (hlr <= SCALE_TO_HALF_LIGHT * LARGEST_SIZE)
    if not kept.any():
        raise InputError(
            f"None of the {len(table)} rows of {path} is a galaxy of {fluxes[0]:g} to {fluxes[1]:g} Jy within "
            f"{field / 2:g}° of x_coord = y_coord = 0. Change --field, --min-flux or --max-flux."
        )
    return galaxy_table(offsets[:, kept], centre, flux[kept], hlr[kept], e[kept], rng)


def _checked(table: Table, path: Path) -> Table:
    truth = Table({"id": table["id"] if "id" in table.colnames else np.arange(len(table))})
    for name, unit in zip(GALAXY_COLUMNS, ("deg", "deg", "Jy", "arcsec", "", "", ""), strict=True):
        if unit and table[name].unit and not table[name].unit.is_equivalent(unit):
            raise InputError(f"{path}: {name} is in {table[name].unit}. Give it in {unit}.")
        truth[name] = as_floats(table[name]) * (table[name].unit.to(unit) if unit and table[name].unit else 1)
        truth[name].unit = unit or None
    for name in (name for name in EXTRA_COLUMNS if name in table.colnames):
        truth[name] = np.nan_to_num(as_floats(table[name]))
    rules = {
        "a finite position and flux": np.isfinite(truth["ra"] + truth["dec"] + truth["flux"]),
        "hlr above 0": truth["hlr"] > 0,
        "sersic_index from 0.5 to 4": (truth["sersic_index"] >= 0.5) & (truth["sersic_index"] <= 4),
        "|e| below 1": np.hypot(truth["e1"], truth["e2"]) < 1,
    }
    for rule, holds in rules.items():
        if not holds.all():
            row = int(np.argmin(holds))
            values = ", ".join(f"{name} = {truth[name][row]:g}" for name in GALAXY_COLUMNS)
            raise InputError(f"{path}, row {row + 1} has {values}. A galaxy needs {rule}.")
    return truth
