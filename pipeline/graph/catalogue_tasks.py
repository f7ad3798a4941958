"""The task that gathers a pointing's rows of the catalogue."""

import numpy as np

from radshear.catalogues import schema, sphere
from radshear.catalogues.ellipticity import to_local_axes
from radshear.catalogues.flags import Flag
from radshear.pipeline.config import Until
from radshear.pipeline.graph import store
from radshear.pipeline.graph.facet_tasks import Pass, tiles_of
from radshear.pipeline.graph.layout import Layout
from radshear.pipeline.graph.workspace import Workspace
from radshear.pipeline.imaging.psf import main_lobe
from radshear.pipeline.imaging.tiling import Batch
from radshear.pipeline.sky.verdicts import LARGEST_ERROR

WEAKEST_BEAM = 0.02
"""Below this no model of the primary beam can be trusted to correct a flux."""


def gather(
    space: Workspace, layout: Layout, chosen: Pass, batches: list[Batch], until: Until, response: bool, *_: object
) -> None:
    """Store the pointing's measurements, in the store's order."""
    rows = _fit_rows(space.load(f"targets-{chosen.name}"), layout)
    local = np.zeros(len(rows), complex)
    for batch in batches:
        tiles = zip(tiles_of(batch, rows[batch.rows]), tiles_of(batch, local[batch.rows]), strict=True)
        for number, ((tile, part), (_tile, turn)) in enumerate(tiles, batch.first_tile):
            turn[:] = to_local_axes(np.ones(len(part)), part["ra"], part["dec"], tile.centre)
            psf_e, fwhm = main_lobe(store.array(space.store, "psf")[number])
            part["psf_e1"], part["psf_e2"] = (psf_e * turn).real, (psf_e * turn).imag
            part["psf_fwhm"] = fwhm * tile.pixel / sphere.ARCSEC
    if until == "shapes" and batches:
        shapes = np.concatenate([space.load(f"shapes-{batch.first_row}") for batch in batches])
        rows["e1"], rows["e2"], rows["e_err"] = (shapes["e"] * local).real, (shapes["e"] * local).imag, shapes["e_err"]
        rows["flags"][~shapes["familiar"]] |= Flag.UNFAMILIAR_PSF
    if until == "shapes" and batches and response:
        responses = np.concatenate([space.load(f"response-{batch.first_row}") for batch in batches])
        for column, values in zip(schema.RESPONSES, responses.T, strict=True):
            rows[column] = values * next(
                (rows[name] for name in schema.DERIVED if name in column and name != column), 1
            )

    failed = ~np.isfinite(rows["e1"] + rows["e2"] + rows["e_err"])
    rows["flags"][failed] |= Flag.NOT_MEASURED
    rows["flags"][np.fmax(rows["e_err"], rows["fit_e_err"]) > LARGEST_ERROR] |= Flag.UNCONSTRAINED
    # The networks' error means nothing here, so no shape is given that could look confident.
    unknown = failed | (rows["flags"] & (Flag.UNFAMILIAR_PSF | Flag.UNRESOLVED) != 0)
    for column in ("e1", "e2", "e_err"):
        rows[column][unknown] = np.nan
    rows["weight"][(rows["flags"] != 0) & (rows["weight"] > 0)] = 0
    for column in list(schema.RESPONSES)[1:]:
        rows[column][rows["weight"] == 0] = 0
    space.save(f"rows-{until}", rows)


def _fit_rows(targets: np.ndarray, layout: Layout) -> np.ndarray:
    rows = schema.blank_rows(len(targets))
    for column in ("row", "flags", "ra", "dec"):
        rows[column] = targets[column]
    east, north, _ = sphere.to_plane(targets["ra"], targets["dec"], layout.centre)
    beam = layout.beam.power(east, north, layout.frequency)
    slope_error = np.where(targets["slope_precision"] > 0, targets["slope_precision"], np.nan) ** -0.5
    columns = {name: targets[name] for name in ("flux", "flux_err", "hlr", "snr", "blendedness")} | {
        "fit_ra": targets["ra"],
        "fit_dec": targets["dec"],
        "fit_e1": targets["free_e"].real,
        "fit_e2": targets["free_e"].imag,
        "fit_e_err": targets["e_err"],
        "sersic_index": targets["index"],
        "flux_corrected": targets["flux"] / np.where(beam > WEAKEST_BEAM, beam, np.nan),
        "spectral_index": np.where(slope_error > 0, targets["free_slope"] - layout.beam_spectra(targets)[0], np.nan),
        "spectral_index_err": slope_error,
    }
    for column, values in columns.items():
        rows[column] = np.where(targets["flux"] != 0, values, np.nan)
    return rows
