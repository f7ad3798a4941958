"""The user's list of sources."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from astropy.table import Table, vstack
from scipy import spatial

from radshear.catalogues import sphere
from radshear.catalogues.angles import to_degrees
from radshear.catalogues.errors import InputError
from radshear.catalogues.flags import Flag
from radshear.catalogues.tables import as_text, read_table, split_unit

_ENDING = r"(j?2000|icrs)?(deg(rees)?|rad(ians)?|hours?)?(j?2000)?"
NAMES = {
    "ra": (rf"(ra|rightascension|alpha){_ENDING}", r"ra(str|hms)"),
    "dec": (rf"(dec?|decl|declination|delta){_ENDING}", r"dec(str|dms)"),
    "id": (r"id", r"(source|src|object|obj|galaxy)id", r"(source|src|object)?name", r"uuid"),
}
"""Patterns for each column's name, in lower case and without punctuation. Earlier ones win."""
SAME_POSITION = 0.01 * sphere.ARCSEC


@dataclass(frozen=True)
class SourceList:
    """One entry for each row, in the file's order."""

    ids: np.ndarray
    ra: np.ndarray
    """Degrees, or NaN."""
    dec: np.ndarray
    others: Table
    """The remaining columns."""

    @cached_property
    def _placed(self) -> tuple[np.ndarray, spatial.KDTree]:
        rows = np.flatnonzero(np.isfinite(self.ra + self.dec))
        return rows, spatial.KDTree(sphere.unit_vectors(self.ra[rows], self.dec[rows]))

    @cached_property
    def flags(self) -> np.ndarray:
        """What is wrong with a row's position, if anything."""
        rows, tree = self._placed
        flags = np.full(len(self.ra), Flag.NO_POSITION, np.int32)
        flags[rows] = Flag.DUPLICATE
        # Exact repeats go first, so that a column of identical positions cannot make the pairs quadratic.
        distinct = np.sort(np.unique(np.rint(tree.data * 4 / SAME_POSITION), axis=0, return_index=True)[1])
        pairs = spatial.KDTree(tree.data[distinct]).query_pairs(SAME_POSITION, output_type="ndarray")
        flags[rows[np.delete(distinct, pairs[:, 1])]] = 0
        return flags

    def near(self, centre: sphere.Direction, radius: float) -> np.ndarray:
        """The usable rows within about `radius` radians of a direction."""
        rows, tree = self._placed
        found = rows[tree.query_ball_point(sphere.unit_vectors(*centre), radius, return_sorted=True)]
        return found[self.flags[found] == 0]


def read_sources(
    path: Path,
    ra_column: str | None = None,
    dec_column: str | None = None,
    id_column: str | None = None,
    centre: sphere.Direction | None = None,
) -> SourceList:
    """Read a list. Its columns are found by their usual names, in any case, unless they are named.

    A T-RECS catalogue has only offsets, which count east and north from `centre`.
    """
    chosen = {"ra": ra_column, "dec": dec_column, "id": id_column}
    table = read_table(
        path,
        lambda names: all(_candidates(names, role, chosen[role]) for role in ("ra", "dec")) or bool(_offsets(names)),
        f"It needs columns named {ra_column or 'ra'} and {dec_column or 'dec'}, or --ra-column and --dec-column.",
    )
    if not (ra_column or dec_column or _candidates(table.colnames, "ra", None)) and _offsets(table.colnames):
        table["ra"], table["dec"] = _trecs_positions(table, centre, path)
    found = {}
    for role, name in chosen.items():
        candidates = _candidates(table.colnames, role, name)
        if len(candidates) > 1:
            raise InputError(
                f"{path}: {' and '.join(candidates)} could each be the {role}. Choose with --{role}-column."
            )
        if candidates:
            found[role] = candidates[0]
        elif name or role != "id":
            raise InputError(
                f"{path} has no column {name or role}. Its columns are {', '.join(table.colnames)}; "
                f"choose one with --{role}-column."
            )
    ids = np.arange(len(table))
    if "id" in found:
        column = table[found["id"]]
        ids = np.asarray(column) if column.dtype.kind in "iuf" and not np.ma.is_masked(column) else as_text(column)
        ids = ids.astype(ids.dtype.newbyteorder("="))
    ra, dec = (to_degrees(table[found[role]], role == "ra", path) for role in ("ra", "dec"))
    table.remove_columns(set(found.values()))
    return SourceList(ids, np.where(ra < 0, ra + 360, ra), dec, table)


def join_lists(lists: list[SourceList], radius: float) -> SourceList:
    """The lists end to end, without each source that an earlier list has within `radius` radians."""
    if len(lists) == 1:
        return lists[0]
    ra, dec = np.concatenate([part.ra for part in lists]), np.concatenate([part.dec for part in lists])
    origin = np.repeat(np.arange(len(lists)), [len(part.ra) for part in lists])
    placed = np.flatnonzero(np.isfinite(ra + dec))
    pairs = placed[
        spatial.KDTree(sphere.unit_vectors(ra[placed], dec[placed])).query_pairs(radius, output_type="ndarray")
    ]
    kept = np.delete(np.arange(len(ra)), pairs[origin[pairs[:, 0]] != origin[pairs[:, 1]], 1])
    try:
        tables = [Table({"_row": np.arange(len(part.ra)), **part.others.columns}) for part in lists]
        others = vstack(tables, metadata_conflicts="silent")[kept]
    except ValueError as error:
        raise InputError(f"The source lists cannot be joined: {error}. Give a column one type in them all.") from None
    del others["_row"]
    return SourceList(np.concatenate([part.ids for part in lists])[kept], ra[kept], dec[kept], others)


def _offsets(names: list[str]) -> list[str]:
    found = [name for wanted in ("x_coord", "y_coord") for name in _candidates(names, "ra", wanted)]
    return found if len(found) == 2 else []


def _trecs_positions(table: Table, centre: sphere.Direction | None, path: Path) -> tuple[np.ndarray, np.ndarray]:
    """T-RECS's own longitude and latitude if they were made for this field, or else its offsets from the centre."""
    own = [name for wanted in ("longitude", "latitude") for name in _candidates(table.colnames, "ra", wanted)]
    if len(own) == 2:
        ra, dec = to_degrees(table[own[0]], True, path), to_degrees(table[own[1]], False, path)
        if centre is None or (sphere.separation(ra, dec, centre) < 1).any():
            return ra, dec
    if centre is None:
        raise InputError(f"{path} has offsets (x_coord, y_coord), and there are several pointings. Add ra and dec.")
    east, north = (np.radians(to_degrees(table[name], False, path)) for name in _offsets(table.colnames))
    return sphere.from_plane(east, north, centre)


def _candidates(names: list[str], role: str, chosen: str | None) -> list[str]:
    if chosen:
        exact = [name for name in names if name == chosen]
        return exact or [name for name in names if chosen.lower() in (name.lower(), split_unit(name)[0].lower())]
    for pattern in NAMES[role]:
        if found := [
            name for name in names if re.fullmatch(pattern, re.sub(r"[\W_]", "", split_unit(name)[0].lower()))
        ]:
            return found
    return []
