"""The bits of a catalogue's `flags` column. Zero means usable. A bit never changes its meaning."""

from enum import IntFlag


class Flag(IntFlag):
    """Why a source's shape should not be used."""

    OUTSIDE_FIELD = 1
    NO_POSITION = 2
    NOT_MEASURED = 4
    NOT_DETECTED = 8
    UNCONSTRAINED = 16
    UNRESOLVED = 32
    BLENDED = 64
    MULTIPLE = 128
    BAD_FIT = 256
    DIVERGED = 512
    TOO_LARGE = 1024
    UNFAMILIAR_PSF = 2048
    DUPLICATE = 4096


MEANINGS = {
    Flag.OUTSIDE_FIELD: "outside the field of every pointing",
    Flag.NO_POSITION: "the list gives no position",
    Flag.NOT_MEASURED: "no shape: the run stopped earlier, or it failed",
    Flag.NOT_DETECTED: "signal-to-noise ratio under 5",
    Flag.UNCONSTRAINED: "the data barely constrain the shape",
    Flag.UNRESOLVED: "too small to tell from a point",
    Flag.BLENDED: "much of its light is a neighbour's",
    Flag.MULTIPLE: "probably one of several components",
    Flag.BAD_FIT: "no profile fits, or it is not where listed",
    Flag.DIVERGED: "its model changed in a cycle that diverged",
    Flag.TOO_LARGE: "too large for its facet",
    Flag.UNFAMILIAR_PSF: "the PSF is unlike those trained on",
    Flag.DUPLICATE: "an earlier row has the same position",
}


def describe(flags: int) -> str:
    """The names of the bits that are set, such as 'BLENDED|BAD_FIT', or '' for none."""
    return "|".join(str(flag.name) for flag in Flag(int(flags)))
