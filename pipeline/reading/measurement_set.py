"""Read Stokes I with dask-ms. The Measurement Set is only ever opened read-only."""

from collections import Counter

import numpy as np
import xarray as xr

from radshear.catalogues.errors import InputError
from radshear.pipeline.reading import stokes
from radshear.pipeline.reading.pointings import Pointing, Window
from radshear.pipeline.visibilities import SPEED_OF_LIGHT, Visibilities

CHUNK_SAMPLES = 1_000_000


def open_stokes_i(window: Window) -> xr.Dataset:
    """A lazy dataset, chunked by row: `data`, `weight` and `flag` (row, chan), `uvw` in metres, `cross`."""
    from daskms import xds_from_table

    wanted = ["UVW", "ANTENNA1", "ANTENNA2", "FLAG", window.data_column, window.weight_column]
    (table,) = xds_from_table(
        str(window.path),
        columns=[*wanted, "FLAG_ROW"],
        taql_where=f"FIELD_ID == {window.field} AND DATA_DESC_ID == {window.description}",
        chunks={"row": max(CHUNK_SAMPLES // len(window.frequencies), 1)},
        table_schema=["MS", {window.data_column: {"dims": ("chan", "corr")}}],
    )
    # dask-ms drops a column that it cannot read, with only a line in its log.
    if missing := [name for name in wanted if name not in table]:
        raise InputError(f"{window.path}: the column {missing[0]} cannot be read. Copy or export the set again.")
    hands = table.isel(corr=list(window.correlations))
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
            "cross": hands["ANTENNA1"] != hands["ANTENNA2"],
        },
        coords={"frequency": ("chan", window.frequencies)},
    )


def read_visibilities(pointing: Pointing) -> tuple[Visibilities, dict[str, int]]:
    """A pointing's usable samples, and how many were dropped for each reason."""
    uvw = np.empty((pointing.samples, 3))
    data, weight = np.empty(pointing.samples, np.complex64), np.empty(pointing.samples, np.float32)
    dropped: Counter[str] = Counter()
    filled = 0
    for window in pointing.windows:
        try:
            dataset = open_stokes_i(window)
            edges = np.cumsum([0, *dataset.chunks["row"]])
            for rows in map(slice, edges[:-1], edges[1:]):
                chunk = dataset.isel(row=rows).compute(scheduler="synchronous")
                row, channel = np.nonzero(_usable(chunk, dropped))
                part = slice(filled, filled + len(row))
                uvw[part] = chunk["uvw"].values[row] * (window.frequencies / SPEED_OF_LIGHT)[channel, None]
                data[part], weight[part] = (chunk[name].values[row, channel] for name in ("data", "weight"))
                filled = part.stop
        except RuntimeError as error:
            raise InputError(f"{window.path} is damaged ({error}). Copy or export it again.") from None
    if not filled:
        reasons = ", ".join(f"{count} {reason}" for reason, count in dropped.items() if count)
        raise InputError(
            f"{pointing.windows[0].path} has no usable visibilities ({reasons}). Check its flags and weights."
        )
    return Visibilities(uvw, data, weight, pointing.centre).take(slice(filled)), dict(dropped)


def _usable(chunk: xr.Dataset, dropped: Counter[str]) -> np.ndarray:
    """(row, chan). Each sample that is not usable is counted under its first fault."""
    uvw = chunk["uvw"].values
    faults = {
        "autocorrelations": ~(chunk["cross"].values & uvw[:, :2].any(axis=1))[:, None],
        "flagged": chunk["flag"].values,
        "not finite": ~(np.isfinite(chunk["data"].values) & np.isfinite(uvw).all(axis=1)[:, None]),
        "without weight": ~(chunk["weight"].values > 0),
    }
    usable = np.ones(chunk["data"].shape, bool)
    for reason, fault in faults.items():
        dropped[reason] += int((usable & fault).sum())
        usable &= ~fault
    return usable
