"""Read Stokes I with dask-ms. The Measurement Set is only ever opened read-only."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import xarray as xr

from radshear.catalogues.errors import InputError
from radshear.pipeline.config import Input
from radshear.pipeline.errors import DamagedError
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
        chunks={"row": max(CHUNK_SAMPLES // window.channel_count, 1)},
        table_schema=["MS", {window.data_column: {"dims": ("chan", "corr")}}],
    )
    # dask-ms drops a column that it cannot read, with only a line in its log.
    if missing := [name for name in wanted if name not in table]:
        raise DamagedError(f"{window.path}: the column {missing[0]} cannot be read. Copy or export the set again.")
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


def stream(pointing: Pointing, selection: Input, reference: float, dropped: dict[str, int]) -> Iterator[Visibilities]:
    """A pointing's usable samples, a chunk at a time, with colours about the frequency `reference`.

    The others are counted in `dropped`, by reason.
    """
    for window in pointing.windows:
        try:
            for chunk in _chunks(window):
                row, channel = np.nonzero(_usable(chunk, selection, dropped))
                yield Visibilities(
                    pointing.centre,
                    chunk["uvw"].values[row] * (window.frequencies / SPEED_OF_LIGHT)[channel, None],
                    np.log(window.frequencies / reference).astype(np.float32)[channel],
                    (window.widths / window.frequencies).astype(np.float32)[channel],
                    (EARTH_RATE * np.nan_to_num(chunk["interval"].values).clip(0, 86_400)).astype(np.float32)[row],
                    chunk["data"].values[row, channel],
                    chunk["weight"].values[row, channel],
                )
        except RuntimeError as error:
            raise DamagedError(f"{window.path} is damaged ({error}). Copy or export it again.") from None


def read_visibilities(pointing: Pointing, selection: Input, most: float = np.inf) -> Reading:
    """A pointing's usable samples or, if it has more than `most` in all, a random share of about that size."""
    rng, share = np.random.default_rng(0), most / pointing.samples
    dropped: dict[str, int] = {}
    parts, count, colour = [], 0, 0.0
    for chunk in stream(pointing, selection, pointing.frequency, dropped):
        count, colour = count + len(chunk), colour + chunk.colour.sum(dtype=float)
        # Every chunk's first sample is kept, so that the share is never empty.
        kept = (rng.random(len(chunk)) < share) | (np.arange(len(chunk)) == 0)
        parts.append(chunk.records()[kept])
    if not count:
        reasons = ", ".join(f"{number} {reason}" for reason, number in dropped.items() if number)
        flagged = dropped["flagged"] and dropped["flagged"] + dropped["autocorrelations"] == pointing.samples
        raise InputError(
            f"{pointing.windows[0].path} has no usable visibilities: "
            f"{'everything is flagged' if flagged else 'nothing is left'} ({reasons}). "
            "Check its flags and weights, and the selection."
        )
    visibilities = Visibilities.of(pointing.centre, np.concatenate(parts))
    visibilities.colour[:] -= colour / count
    return Reading(visibilities, pointing.frequency * float(np.exp(colour / count)), count, dropped)


def _chunks(window: Window) -> Iterator[xr.Dataset]:
    dataset = open_stokes_i(window)
    edges = np.cumsum([0, *dataset.chunks["row"]])
    chunks = [dataset.isel(row=rows) for rows in map(slice, edges[:-1], edges[1:])]
    # Some programs add WEIGHT_SPECTRUM and leave it as zeros.
    if window.weight_column != "WEIGHT" and not any(c["weight"].any().compute(scheduler="synchronous") for c in chunks):
        yield from _chunks(replace(window, weight_column="WEIGHT"))
    else:
        yield from (chunk.compute(scheduler="synchronous") for chunk in chunks)


def _usable(chunk: xr.Dataset, selection: Input, dropped: dict[str, int]) -> np.ndarray:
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
        dropped[reason] = dropped.get(reason, 0) + int((usable & fault).sum())
        usable &= ~fault
    return usable
