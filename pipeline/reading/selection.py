"""Selection by field, spectral window, channel and baseline length, in CASA's and WSClean's terms."""

import fnmatch
import re

import numpy as np

from radshear.catalogues.errors import InputError
from radshear.pipeline.config import Input

NUMBER = r"(\d+\.?\d*(?:e[+-]?\d+)?|\.\d+)"
UNITS = {
    "": (1, False),
    "m": (1, False),
    "km": (1e3, False),
    "lambda": (1, True),
    "klambda": (1e3, True),
    "mlambda": (1e6, True),
}
"""Each unit's size, and whether it is in wavelengths."""


def _numbers(text: str) -> range | None:
    match = re.fullmatch(r"(\d+)(?:\s*~\s*(\d+))?", text.strip())
    return match and range(int(match[1]), int(match[2] or match[1]) + 1)


def wants_field(selection: Input, number: int, name: str) -> bool:
    """Whether `field`, which holds numbers, ranges such as 0~2, or names with wildcards, includes one."""
    if selection.field is None or selection.field.lower() == "all":
        return True
    parts = [part.strip() for part in selection.field.split(",")]
    return any(number in (_numbers(part) or ()) or fnmatch.fnmatchcase(name.lower(), part.lower()) for part in parts)


def wanted_channels(selection: Input, window: int, count: int) -> np.ndarray:
    """The selected channels of a spectral window that has `count`."""
    channels = np.arange(count)
    wanted = np.full(count, selection.spw is None)
    for part in (selection.spw or "*:").split(","):
        windows, _, ranges = (text.strip() for text in part.partition(":"))
        spans = [_numbers(text) for text in ranges.split(";")] if ranges else [range(count)]
        numbers = (window,) if windows == "*" else _numbers(windows)
        if numbers is None or None in spans:
            raise InputError(f"--spw is {selection.spw!r}. Give windows and channels such as 0,2~3 or 0:5~20;30~40.")
        for span in spans if window in numbers else ():
            assert span is not None
            wanted[span.start : span.stop] = True
    first, last = selection.channel_range or (0, count)
    return channels[wanted & (channels >= first) & (channels < last)]


def baseline_limits(selection: Input) -> tuple[tuple[float, float], tuple[float, float]]:
    """The shortest and longest projected baseline in metres, and in wavelengths."""
    metres, wavelengths = (0.0, np.inf), (selection.minuv_l or 0.0, selection.maxuv_l or np.inf)
    if selection.uvrange is None:
        return metres, wavelengths
    text = selection.uvrange.lower().replace(" ", "").replace("λ", "lambda")
    between = re.fullmatch(rf"{NUMBER}([a-z]*)~{NUMBER}([a-z]*)", text)
    beyond = re.fullmatch(rf"([<>]){NUMBER}([a-z]*)", text)
    if between and between[2] in ("", between[4]) and between[4] in UNITS:
        low, high, unit = float(between[1]), float(between[3]), between[4]
    elif beyond and beyond[3] in UNITS:
        low, high = (0.0, float(beyond[2])) if beyond[1] == "<" else (float(beyond[2]), np.inf)
        unit = beyond[3]
    else:
        raise InputError(f"--uvrange is {selection.uvrange!r}. Give a form such as 1~100klambda, >500m or <20km.")
    size, in_wavelengths = UNITS[unit]
    if in_wavelengths:
        return metres, (max(low * size, wavelengths[0]), min(high * size, wavelengths[1]))
    return (low * size, high * size), wavelengths
