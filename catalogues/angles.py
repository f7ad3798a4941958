"""Columns of right ascension and declination, in degrees."""

import re
from pathlib import Path

import numpy as np
from astropy.table import Column

from radshear.catalogues.errors import InputError
from radshear.catalogues.tables import MISSING, as_floats, as_text, split_unit

DEGREES_IN = {
    **dict.fromkeys(("deg", "degree", "degrees", "d", "°", "dms", "d:m:s"), 1.0),
    **dict.fromkeys(("rad", "radian", "radians"), 180 / np.pi),
    **dict.fromkeys(("h", "hr", "hour", "hours", "hourangle", "hms", "h:m:s"), 15.0),
    "arcmin": 1 / 60,
    "arcsec": 1 / 3600,
}
FRAMES = ("j2000", "icrs", "fk5", "2000")
SEXAGESIMAL = re.compile(r"([+-]?)\s*(\d+)\s*([:hd°. ])\s*(\d+)\s*[:m'′. ]\s*(\d+(?:[.,]\d*)?)\s*(?:[s\"″]|'')?")


def to_degrees(column: Column, is_ra: bool, path: Path) -> np.ndarray:
    """Degrees, with NaN for blanks. Numbers are degrees unless a unit says otherwise; h:m:s is hours."""
    unit = _unit(column, path)
    if column.ndim > 1:
        raise InputError(f"{path}: {column.name} holds an array in each row. Give one number.")
    if column.dtype.kind in "iuf":
        degrees = as_floats(column) * DEGREES_IN[unit or "deg"]
    else:
        cells = enumerate(as_text(column), 1)
        degrees = np.array(
            [_parse(text, unit, is_ra, f"{path}, row {row}: {column.name}") for row, text in cells], float
        )
    limit = 360 if is_ra else 90
    if (wrong := np.flatnonzero(np.abs(degrees) > limit)).size:
        raise InputError(
            f"{path}, row {wrong[0] + 1}: {column.name} is {degrees[wrong[0]]:g}°, beyond ±{limit}°. "
            "Check the column and its unit."
        )
    return degrees


def _unit(column: Column, path: Path) -> str | None:
    name, bracket = split_unit(column.name)
    suffix = re.search(r"(deg|rad|hours?)(rees|ians)?$", name, re.IGNORECASE)
    stated = str(column.unit or column.meta.get("unit") or bracket or "").lower().strip('"')
    words = [word for word in re.split(r"[\s,]+", stated) if word not in ("", *FRAMES)]
    if not words:
        return suffix[1].lower() if suffix else None
    if len(words) > 1 or words[0] not in DEGREES_IN:
        raise InputError(f"{path}: {column.name} is in {stated!r}. Give ICRS positions in deg, rad or hours.")
    return words[0]


def _parse(text: str, unit: str | None, is_ra: bool, place: str) -> float:
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    if text.lower() in MISSING:
        return np.nan
    if match := SEXAGESIMAL.fullmatch(text):
        sign, whole, mark, minutes, seconds = match.groups()
        parts = int(whole), int(minutes), float(seconds.replace(",", "."))
        if max(parts[1:]) <= 60:
            hours = mark == "h" or (is_ra and mark not in "d°")
            return (-1 if sign == "-" else 1) * (15 if hours else 1) * float(np.dot(parts, (1, 1 / 60, 1 / 3600)))
    try:
        return float(text.removesuffix("°").replace(",", ".")) * DEGREES_IN[unit or "deg"]
    except ValueError:
        raise InputError(f"{place} is {text!r}. Give degrees, or a form such as 03:44:00.0 or -30:00:00.") from None
