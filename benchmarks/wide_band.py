"""The radial ellipticity that a 30 % band, spectra, the primary beam and smearing leave, corrected and not."""

from itertools import pairwise

import numpy as np
from astropy.table import Table
from measuring import parser

from radshear import pipeline
from radshear.catalogues import ellipticity, sphere
from radshear.pipeline.config import Input
from radshear.pipeline.imaging.response import response
from radshear.pipeline.imaging.weights import Weighting
from radshear.pipeline.reading.measurement_set import read_visibilities
from radshear.pipeline.reading.pointings import find_pointings

CENTRE, SIZE = (56.0, -30.0), 0.5
# Four narrow channels and 24 short dumps stand for the thousands that would fill the band and the track.
OBSERVATION = {"channels": 4, "channel_width": 4.6e5, "dumps": 24, "integration": 2.0, "noise": 556e-6}
SKY = {"population": "compact", "field_size": SIZE, "min_flux": 4e-6}
EFFECTS = {"spectral_index": -0.7, "spectral_scatter": 0.2, "beam": "dish", "smearing": True}
UNCORRECTED = {"smearing": "off", "spectra": False, "beam": "none"}


def radial(catalogue: Table, prefix: str) -> np.ndarray:
    """The ellipticity along the line to the phase centre."""
    ra, dec = np.asarray(catalogue["ra"]), np.asarray(catalogue["dec"])
    east, north, _ = sphere.to_plane(ra, dec, CENTRE)
    e = ellipticity.to_image_axes(np.asarray(catalogue[f"{prefix}e1"] + 1j * catalogue[f"{prefix}e2"]), ra, dec, CENTRE)
    return (e * np.exp(-2j * np.arctan2(north, -east))).real


def main() -> None:
    given = parser(__doc__, 9005).parse_args()
    plain = pipeline.simulate(given.folder / "plain", seed=given.seed, **SKY, **OBSERVATION)
    real = pipeline.simulate(given.folder / "real", seed=given.seed, **SKY, **OBSERVATION, **EFFECTS)
    data = read_visibilities(find_pointings([real.measurement_set], Input())[0], Input()).visibilities
    weight = Weighting("briggs", 128 * 6.93e-07).normalised(data.uvw, data.weight, data.weight)
    print(f"a point at the field's edge loses {1 - weight @ response(data, (56, -30 + SIZE / 2), 0):.1%} of its peak")

    reference = pipeline.run(plain.measurement_set, given.folder / "plain", plain.sources, overwrite=True)
    truth = Table.read(plain.truth)[reference["id"]]
    distance = sphere.separation(truth["ra"], truth["dec"], CENTRE)
    for name, options in (("corrected", {}), ("uncorrected", UNCORRECTED)):
        catalogue = pipeline.run(real.measurement_set, given.folder / name, plain.sources, overwrite=True, **options)
        sample = (truth["flux"] > 50e-6) & (catalogue["flags"] == 0) & (reference["flags"] == 0)
        for prefix in ("", "fit_"):
            change = radial(catalogue, prefix) - radial(reference, prefix)
            edges = np.quantile(distance, [0, 1 / 3, 2 / 3, 1])
            annuli = [change[sample & (distance >= low) & (distance <= high)] for low, high in pairwise(edges)]
            print(name, f"{prefix}e:", *(f"{part.mean():+.4f}±{part.std() / len(part) ** 0.5:.4f}" for part in annuli))


if __name__ == "__main__":
    main()
