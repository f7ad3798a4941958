"""Read a table as astronomers' programs and spreadsheets save it."""

import csv
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Column, MaskedColumn, Table

from radshear.catalogues.errors import InputError

LARGEST_FILE = 8 * 2**30
HEADER_LINES = 1000
"""The header must be among a text file's first lines."""
SIGNATURES = {b"SIMPLE  =": "fits", b"\x1f\x8b": "fits", b"# %ECSV": "ascii.ecsv", b"<": "votable"}
MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none", "--", "-"}
UNIT_WORDS = {"deg", "degree", "degrees", "rad", "radian", "radians", "h", "hour", "hours", "h:m:s", "hms"}
NAME_AND_UNIT = re.compile(r"(.*?)\s*[(\[]\s*([^()\[\]]*?)\s*[)\]]")


def read_table(path: Path, is_header: Callable[[list[str]], bool], wanted: str) -> Table:
    """A FITS, ECSV, VOTable or text table.

    A text file's header is the first line, commented or not, whose names satisfy `is_header` and
    which is followed by data. `wanted` says what to do if there is none.
    """
    if not path.is_file():
        raise InputError(f"The table {path} {'is not a file' if path.exists() else 'does not exist'}. Check the path.")
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(
            f"{path} has {path.stat().st_size / 2**30:.0f} GiB, over the limit of 8. Split it by sky area."
        )
    try:
        with path.open("rb") as file:
            start = file.read(64).lstrip(b"\xef\xbb\xbf \r\n")
        kind = next((kind for signature, kind in SIGNATURES.items() if start.startswith(signature)), None)
        with warnings.catch_warnings(action="ignore"):  # of non-standard units, which are read as text
            if kind:
                return Table.read(path, format=kind)
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise InputError(f"{path} is neither FITS nor UTF-8 text. Save it as FITS or as 'CSV UTF-8'.") from None
    except (OSError, ValueError, TypeError, fits.VerifyError) as error:
        raise InputError(f"Cannot read a table from {path} ({error}). Save it again as FITS or CSV.") from None
    try:
        return _parse_text(lines, path, is_header, wanted)
    except csv.Error as error:
        raise InputError(f"Cannot read a table from {path} ({error}). Check its quotation marks.") from None


def _parse_text(lines: list[str], path: Path, is_header: Callable[[list[str]], bool], wanted: str) -> Table:
    for start, line in enumerate(lines[:HEADER_LINES]):
        for separator in "\t;,| ":
            names = next(_rows([line.lstrip("#% ")], separator), (0, []))[1]
            if not is_header(names) or (separator == " " and re.search("[,;]", line)):
                continue
            rows = [(start + 1 + number, row) for number, row in _rows(lines[start + 1 :], separator)]
            if rows and not any(map(_has_digit, rows[0][1])) and is_header(rows[0][1]) and rows[0][1] != names:
                continue  # a title that mentions the columns
            if rows and line.startswith("#") and len(rows[0][1]) != len(names):
                continue  # likewise a comment
            return _columns(names, [row for row in rows if row[1] != names], separator, path)
    first = next((line.strip() for line in lines if line.strip() and not line.startswith("#")), "")
    raise InputError(f"{path} has no header line that can be recognised; it starts {first[:80]!r}. {wanted}")


def _has_digit(text: str) -> bool:
    return any(character.isdigit() for character in text)


def _rows(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, a comment or a rule, with the number of its last line."""
    if separator == " ":
        lines = [line.strip().replace("\t", " ") for line in lines]
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        comment = (
            cells
            and cells[0].startswith("#")
            and not (len(cells) > 2 and re.fullmatch(r"#\w+", cells[0]) and separator != " ")
        )
        if any(cell.strip("-=+`") for cell in cells) and not comment:
            yield reader.line_num, cells


def _columns(names: list[str], rows: list[tuple[int, list[str]]], separator: str, path: Path) -> Table:
    while not names[-1]:
        names.pop()
    units: list[str | None] = [None] * len(names)
    if (
        rows
        and not any(map(_has_digit, rows[0][1]))
        and any(cell.strip("()[]").lower() in UNIT_WORDS for cell in rows[0][1])
    ):
        units = [cell.strip("()[]") or None for cell in rows.pop(0)[1]] + units
    for number, row in rows:
        if any(row[len(names) :]) or (len(row) < len(names) and separator == " "):
            raise InputError(
                f"{path}, line {number}: {len(row)} values under {len(names)} names in {separator.join(row)[:80]!r}. "
                "Quote values that hold the separator, and start other lines with #."
            )
    table = Table()
    for position, (name, unit) in enumerate(zip(names, units, strict=False)):
        cells = [row[position] if position < len(row) else "" for _, row in rows]
        if name in table.colnames:
            raise InputError(f"{path} has two columns named {name}. Rename one.")
        if name or any(cells):
            column = _typed(cells, separator)
            column.meta["unit"] = unit
            table[name or f"column_{position + 1}"] = column
    return table


def _typed(cells: list[str], separator: str) -> Column:
    """Integers, floats or text. Numbers with leading zeros are labels, and stay text."""
    missing = np.array([cell.lower() in MISSING for cell in cells], bool)
    present = [cell.replace("\N{MINUS SIGN}", "-") for cell, absent in zip(cells, missing, strict=True) if not absent]
    if (present or not cells) and all(re.fullmatch(r"[+-]?\d+", cell) for cell in present):
        if any(re.match(r"0\d", cell) or abs(int(cell)) >= 2**63 for cell in present):
            return Column(cells, dtype=str)
        values = np.zeros(len(cells), np.int64)
        values[~missing] = [int(cell) for cell in present]
        return (
            MaskedColumn(values, mask=missing, fill_value=np.iinfo(np.int64).min) if missing.any() else Column(values)
        )
    if any("_" in cell for cell in present):  # Python reads 1_2 as twelve
        return Column(cells, dtype=str)
    numbers = np.full(len(cells), np.nan)
    try:
        numbers[~missing] = [float(cell if separator == "," else cell.replace(",", ".")) for cell in present]
    except ValueError:
        return Column(cells, dtype=str)
    return Column(numbers)


def split_unit(name: str) -> tuple[str, str | None]:
    """'RA (deg)' as ('RA', 'deg'). A name without brackets has no unit."""
    match = NAME_AND_UNIT.fullmatch(name)
    return (match[1], match[2]) if match else (name, None)


def as_text(column: Column) -> np.ndarray:
    """A column as an array of str, with '' where it is masked."""
    values = np.asarray(column)
    text = np.strings.decode(values, "utf-8", "replace") if values.dtype.kind == "S" else values.astype(str)
    return np.where(np.ma.getmaskarray(column), "", text)


def as_floats(column: Column) -> np.ndarray:
    """A numeric column as float64, with NaN where it is masked."""
    return np.where(np.ma.getmaskarray(column), np.nan, np.asarray(column, float))
