"""Read Stokes I with dask-ms. The Measurement Set is only ever opened read-only."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import xarray as xr

from radshear.catalogues.errors import InputError
from radshear.pipeline.config import Input
from radshear.pipeline.reading import stokes
from radshear.pipeline.reading.pointings import Pointing, Reading, Window
from radshear.pipeline.reading.selection import baseline_limits
from radshear.pipeline.visibilities import EARTH_RATE, SPEED_OF_LIGHT, Visibilities, uv_radius

CHUNK_SAMPLES = 1_000_000


def open_stokes_i(window: Window) -> xr.Dataset:
    """A lazy dataset, chunked by row: `data`, `weight`, `flag` (row, chan); `uvw`, `interval`, `cross` (row)."""
    from daskms import xds_from_table

    wanted = ["UVW", "ANTENNA1", "ANTENNA2", "INTERVAL", "FLAG", window.data_column, window.weight_column]
    (table,) = xds_from_table(
        str(window.path),
        columns=[*wanted, "FLAG_ROW"],
        group_cols=["FIELD_ID", "DATA_DESC_ID"],
        taql_where=f"FIELD_ID == {window.field} AND DATA_DESC_ID == {window.description}",
        chunks={"row": max(CHUNK_SAMPLES // (window.channels[-1] + 1), 1)},
        table_schema=["MS", {window.data_column: {"dims": ("chan", "corr")}}],
    )
    # dask-ms drops a column that it cannot read, with only a line in its log.
    if missing := [name for name in wanted if name not in table]:
        raise InputError(f"{window.path}: the column {missing[0]} cannot be read. Copy or export the set again.")
    hands = table.isel(corr=list(window.correlations), chan=window.channels)
    data, weight = (
        xr.apply_ufunc(function, hands[column], input_core_dims=[["corr"]], dask="parallelized", output_dtypes=[kind])
        for function, column, kind in (
            (stokes.mean_of_hands, window.data_column, np.complex64),
            (stokes.weight_of_mean, window.weight_column, np.float32),
        )
    )
    return xr.Dataset(
        {
            "data": data,
            "weight": weight.broadcast_like(data),
            "flag": hands["FLAG"].any("corr") | hands.get("FLAG_ROW", False),
            "uvw": hands["UVW"].rename(uvw="axis"),
            "interval": hands["INTERVAL"],
            "cross": hands["ANTENNA1"] != hands["ANTENNA2"],
        },
        coords={"frequency": ("chan", window.frequencies)},
    )


def read_visibilities(pointing: Pointing, selection: Input) -> Reading:
    """A pointing's usable samples."""
    count = pointing.samples
    colour, band, sweep, weight = (np.empty(count, np.float32) for _ in range(4))
    samples = Visibilities(
        pointing.centre, np.empty((count, 3)), colour, band, sweep, np.empty(count, np.complex64), weight
    )
    dropped: Counter[str] = Counter()
    filled = 0
    for window in pointing.windows:
        try:
            for chunk in _chunks(window):
                row, channel = np.nonzero(_usable(chunk, selection, dropped))
                part = samples.take(slice(filled, filled + len(row)))
                part.uvw[:] = chunk["uvw"].values[row] * (window.frequencies / SPEED_OF_LIGHT)[channel, None]
                part.colour[:] = np.log(window.frequencies / pointing.frequency)[channel]
                part.band[:] = (window.widths / window.frequencies)[channel]
                part.sweep[:] = EARTH_RATE * np.nan_to_num(chunk["interval"].values).clip(0, 86_400)[row]
                part.data[:], part.weight[:] = (chunk[name].values[row, channel] for name in ("data", "weight"))
                filled += len(row)
        except RuntimeError as error:
            raise InputError(f"{window.path} is damaged ({error}). Copy or export it again.") from None
    if not filled:
        reasons = ", ".join(f"{count} {reason}" for reason, count in dropped.items() if count)
        cause = (
            "everything is flagged"
            if dropped["flagged"] + dropped["autocorrelations"] == count and dropped["flagged"]
            else "nothing is left"
        )
        raise InputError(
            f"{pointing.windows[0].path} has no usable visibilities: {cause} ({reasons}). "
            "Check its flags and weights, and the selection."
        )
    middle = np.float32(colour[:filled].mean(dtype=float))
    colour[:filled] -= middle
    return Reading(samples.take(slice(filled)), pointing.frequency * float(np.exp(float(middle))), dict(dropped))


def _chunks(window: Window) -> Iterator[xr.Dataset]:
    dataset = open_stokes_i(window)
    edges = np.cumsum([0, *dataset.chunks["row"]])
    chunks = [dataset.isel(row=rows) for rows in map(slice, edges[:-1], edges[1:])]
    # Some programs add WEIGHT_SPECTRUM and leave it as zeros.
    if window.weight_column != "WEIGHT" and not any(c["weight"].any().compute(scheduler="synchronous") for c in chunks):
        yield from _chunks(replace(window, weight_column="WEIGHT"))
    else:
        yield from (chunk.compute(scheduler="synchronous") for chunk in chunks)


def _usable(chunk: xr.Dataset, selection: Input, dropped: Counter[str]) -> np.ndarray:
    """(row, chan). Each sample that is not usable is counted under its first fault."""
    uvw, (metres, wavelengths) = chunk["uvw"].values, baseline_limits(selection)
    length = uv_radius(uvw)[:, None]
    waves = length * (chunk["frequency"].values / SPEED_OF_LIGHT)
    faults = {
        "autocorrelations": ~chunk["cross"].values[:, None] | (length == 0),
        "flagged": chunk["flag"].values,
        "not finite": ~(np.isfinite(chunk["data"].values) & np.isfinite(uvw).all(axis=1)[:, None]),
        "without weight": ~(chunk["weight"].values > 0),
        "outside the uv range": (length < metres[0])
        | (length > metres[1])
        | (waves < wavelengths[0])
        | (waves > wavelengths[1]),
    }
    usable = np.ones(chunk["data"].shape, bool)
    for reason, fault in faults.items():
        dropped[reason] += int((usable & fault).sum())
        usable &= ~fault
    return usable
