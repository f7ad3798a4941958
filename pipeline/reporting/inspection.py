"""The result of `inspect` as text."""

from typing import Any


def format_inspection(report: dict[str, Any]) -> str:
    """One pointing."""
    dropped = ", ".join(f"{count} {reason}" for reason, count in report["dropped"].items() if count) or "none"
    facets = "" if report["tiles"] is None else f"; {report['tiles']} for the facets of {report['listed']} sources"
    lines = [
        ("pointing", "{} at RA {:.6f}°, Dec {:.6f}°".format(report["pointing"], *report["centre_deg"])),
        *(
            (
                "selection",
                "{path}: field {field}, window {spw}, {rows} rows × {channels} channels, ".format(**window)
                + "{:.6g} to {:.6g} MHz, ".format(*(hertz / 1e6 for hertz in window["frequencies_hz"]))
                + "{data_column} and {weight_column}".format(**window),
            )
            for window in report["selection"]
        ),
        ("visibilities", f"{report['samples']} used; dropped: {dropped}"),
        ("flagged", f"{100 * report['flagged_share']:.1f} % of the cross-correlations"),
        (
            "noise",
            "{visibility_noise_jy:.3g} Jy a visibility; in the image {thermal_noise_jy_per_beam:.3g} Jy/beam thermal, "
            "{noise_jy_per_beam:.3g} before the sky is subtracted".format(**report),
        ),
        (
            "beam",
            "{:.3g}″ FWHM, e = ({:+.3f}, {:+.3f}), under the first weights".format(
                report["psf_fwhm_arcsec"], *report["psf_e"]
            ),
        ),
        ("primary beam", f"{report['primary_beam_deg']:.3g}° across"),
        ("pixel", f"{report['pixel_arcsec']:.4g}″"),
        ("field", "{:.3g}° × {:.3g}°".format(*report["field_deg"])),
        ("tiles", f"{report['regions']} in each major cycle{facets}"),
        ("time", f"about {report['core_seconds'] / 60:.2g} core-minutes, to within a factor of three"),
        ("memory", f"about {report['worker_bytes'] / 1e9:.1f} GB a worker"),
    ]
    return "\n".join(f"{title:<14}{text}" for title, text in lines)
