"""What a Measurement Set holds, from its headers alone. This is quick, and finds most faults."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from casacore import tables

from radshear.catalogues.errors import InputError
from radshear.catalogues.sphere import Direction, separation
from radshear.pipeline.config import Input
from radshear.pipeline.errors import DamagedError
from radshear.pipeline.names import RESERVED
from radshear.pipeline.reading.selection import baseline_limits, wanted_channels, wants_field
from radshear.pipeline.reading.stokes import correlations_of_stokes_i
from radshear.pipeline.visibilities import SPEED_OF_LIGHT, Visibilities

REQUIRED_COLUMNS = ("UVW", "ANTENNA1", "ANTENNA2", "FIELD_ID", "DATA_DESC_ID", "FLAG", "WEIGHT", "INTERVAL")
SAME_CENTRE = 1e-7
"""Degrees within which two phase centres are one: a hundredth of a turn on the longest SKA baseline."""


@dataclass(frozen=True)
class Window:
    """The rows of one Measurement Set that share a field and a spectral window."""

    path: Path
    field: int
    description: int
    """DATA_DESC_ID."""
    rows: int
    spw: int
    channel_count: int
    channels: np.ndarray
    """The selected ones."""
    frequencies: np.ndarray
    """Of those channels, in Hz."""
    widths: np.ndarray
    correlations: tuple[int, ...]
    """Positions of the correlations whose mean is Stokes I."""
    data_column: str
    weight_column: str
    dishes: tuple[float, ...]
    """The antennas' diameters in metres, where the set gives them."""


@dataclass(frozen=True)
class Pointing:
    """All the data that share a phase centre."""

    name: str
    centre: Direction
    windows: tuple[Window, ...]
    number: int = 0
    """A thousand times its first set's place among those given, plus its own place in that set."""

    @property
    def samples(self) -> int:
        """Rows times channels, before flagging."""
        return sum(window.rows * len(window.frequencies) for window in self.windows)

    @property
    def frequency(self) -> float:
        """The lowest of the windows' mean frequencies, in Hz."""
        return min(float(window.frequencies.mean()) for window in self.windows)

    def primary_beam(self, frequency: float) -> float:
        """1.22 λ/D in radians: about the beam's width at half power, and the radius of its first null."""
        return 1.22 * SPEED_OF_LIGHT / frequency / min(min(window.dishes, default=1) for window in self.windows)


class Reading(NamedTuple):
    """A pointing's data."""

    visibilities: Visibilities
    frequency: float
    """The reference frequency in Hz: the geometric mean over the usable samples."""
    samples: int
    """How many are usable. `visibilities` may hold only a share of them."""
    dropped: dict[str, int]
    """How many samples were not usable, by reason."""


def find_pointings(paths: list[Path], selection: Input, damaged: dict[str, Exception] | None = None) -> list[Pointing]:
    """The pointings in some Measurement Sets. Sets of the same field are joined.

    If `damaged` is given, a set that cannot be read is put there by its path, and the others go on.
    """
    baseline_limits(selection)
    pointings: list[Pointing] = []
    taken = set(RESERVED)
    for place, path in enumerate(dict.fromkeys(path.resolve() for path in paths)):
        try:
            fields = _describe(path, selection)
        except DamagedError as error:
            if damaged is None:
                raise
            fields, damaged[str(path)] = [], error
        for number, found in enumerate(fields, 1000 * place):
            ra, dec = np.array([pointing.centre for pointing in pointings]).reshape(-1, 2).T
            if len(same := np.flatnonzero(separation(ra, dec, found.centre) < SAME_CENTRE)):
                pointings[same[0]] = replace(pointings[same[0]], windows=pointings[same[0]].windows + found.windows)
                continue
            name = found.name
            while name.lower() in taken:
                name = f"{name}-{place + 1}"
            taken.add(name.lower())
            pointings.append(replace(found, name=name, number=number))
    return pointings


def _open(path: Path) -> tables.table:
    return tables.table(str(path), readonly=True, lockoptions="usernoread", ack=False)


def _describe(path: Path, selection: Input) -> list[Pointing]:
    if not path.exists():
        raise InputError(f"Measurement Set {path} does not exist. Check the path.")
    if not (path / "table.dat").is_file():
        error = DamagedError if path.is_dir() else InputError
        raise error(f"{path} is not a Measurement Set: it has no table.dat. Give the unpacked .ms folder.")
    try:
        with _open(path) as main:
            return _pointings_in(main, path, selection)
    except (RuntimeError, IndexError) as error:
        raise DamagedError(f"{path} is damaged or incomplete ({error}). Copy or export it again.") from None


def _data_column(main: tables.table, path: Path, selection: Input) -> str:
    """The chosen column's name, once the table is seen to have everything."""
    columns, data_column = main.colnames(), selection.data_column
    if data_column is None:
        data_column = "CORRECTED_DATA" if "CORRECTED_DATA" in columns else "DATA"
    names = {"CORRECTED": "CORRECTED_DATA", "MODEL": "MODEL_DATA"} | {name.upper(): name for name in columns}
    data_column = names.get(data_column.upper(), data_column)
    if data_column not in columns or "complex" not in main.getcoldesc(data_column)["valueType"]:
        choices = [name for name in columns if "complex" in main.getcoldesc(name)["valueType"]]
        raise InputError(
            f"{path} has no column of visibilities named {data_column}. "
            f"Choose one with --data-column; it has: {', '.join(choices) or 'none'}."
        )
    if missing := [name for name in REQUIRED_COLUMNS if name not in columns]:
        raise InputError(f"{path} lacks the column {', '.join(missing)}. Export a complete Measurement Set.")
    if not main.nrows():
        raise DamagedError(f"{path} has no rows. Give a Measurement Set that holds data.")
    return data_column


def _pointings_in(main: tables.table, path: Path, selection: Input) -> list[Pointing]:
    data_column = _data_column(main, path, selection)
    windows: dict[int, list[Window]] = {}
    present: dict[str, None] = {}
    with (
        _open(path / "DATA_DESCRIPTION") as descriptions,
        _open(path / "SPECTRAL_WINDOW") as bands,
        _open(path / "POLARIZATION") as feeds,
        _open(path / "ANTENNA") as antennas,
        _open(path / "FIELD") as fields,
    ):
        dishes = tuple(float(diameter) for diameter in antennas.getcol("DISH_DIAMETER") if diameter > 0)
        names = fields.getcol("NAME")
        for field, description, first, rows in _groups(main, fields.nrows(), descriptions.nrows()):
            spw = descriptions.getcell("SPECTRAL_WINDOW_ID", description)
            frequencies = bands.getcell("CHAN_FREQ", spw)
            present |= dict.fromkeys(
                [f"field {field} ({names[field]})", f"window {spw} of {len(frequencies)} channels"]
            )
            channels = wanted_channels(selection, spw, len(frequencies))
            if not (len(channels) and wants_field(selection, field, names[field])):
                continue
            if not _is_filled(main, data_column, first):
                raise InputError(f"{path}: the column {data_column} is empty. Choose another with --data-column.")
            if not (frequencies[channels] > 0).all():
                raise InputError(f"{path} has a channel at {frequencies.min()} Hz. Correct its CHAN_FREQ.")
            types = feeds.getcell("CORR_TYPE", descriptions.getcell("POLARIZATION_ID", description))
            window = Window(
                path,
                field,
                description,
                rows,
                spw,
                len(frequencies),
                channels,
                frequencies[channels],
                np.abs(bands.getcell("CHAN_WIDTH", spw))[channels],
                correlations_of_stokes_i(types.tolist(), path),
                data_column,
                "WEIGHT_SPECTRUM" if _is_filled(main, "WEIGHT_SPECTRUM", first) else "WEIGHT",
                dishes,
            )
            windows.setdefault(field, []).append(window)
        if not windows:
            raise InputError(
                f"The selection leaves nothing of {path}, which has {', '.join(sorted(present))}. "
                "Change --field, --spw or --channel-range."
            )
        stem = re.sub(r"\.ms$", "", path.name, flags=re.IGNORECASE)
        return [
            Pointing(
                _folder_name(stem if len(windows) == 1 else f"{stem}-{names[field] or field}"),
                _phase_centre(fields, field, path),
                tuple(parts),
            )
            for field, parts in windows.items()
        ]


def _groups(main: tables.table, fields: int, descriptions: int) -> list[tuple[int, int, int, int]]:
    """Each FIELD_ID and DATA_DESC_ID that occurs, with its first row and its number of rows."""
    keys = np.zeros(1, np.int64)
    for column, choices, scale in (("FIELD_ID", fields, 2**20), ("DATA_DESC_ID", descriptions, 1)):
        if choices > 1:  # reading a column is most of the time that planning takes
            keys = keys + scale * main.getcol(column).astype(np.int64)
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    groups, firsts, runs = np.unique(keys[starts], return_index=True, return_inverse=True)
    counts = np.bincount(runs, np.diff(starts, append=main.nrows()))
    return [
        (*divmod(int(key), 2**20), int(row), int(n)) for key, row, n in zip(groups, starts[firsts], counts, strict=True)
    ]


def _is_filled(main: tables.table, column: str, row: int) -> bool:
    return column in main.colnames() and main.iscelldefined(column, row) and main.getcell(column, row).size > 0


def _folder_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.+-]", "_", text).strip(".")[:64] or "pointing"


def _phase_centre(fields: tables.table, field: int, path: Path) -> Direction:
    measure = fields.getcolkeywords("PHASE_DIR").get("MEASINFO", {})
    frame = measure.get("Ref", "J2000")
    if "VarRefCol" in measure:
        frame = fields.getcell(measure["VarRefCol"], field)
        if not isinstance(frame, str):
            codes = measure.get("TabRefCodes", [0, 21])
            frame = dict(zip(codes, measure.get("TabRefTypes", ["J2000", "ICRS"]), strict=True)).get(frame, frame)
    # Radio positions labelled J2000 are tied to calibrators whose positions are ICRS.
    if frame not in ("J2000", "ICRS"):
        raise InputError(
            f"{path}: the phase centre of field {field} is in the {frame} frame. "
            "Shift it to J2000 or ICRS, for example with CASA's phaseshift."
        )
    ra, dec = np.degrees(fields.getcell("PHASE_DIR", field).reshape(-1, 2)[0])
    return float(ra % 360), float(dec)
