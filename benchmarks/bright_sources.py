"""The harm done to a 0.3° `compact` field by unlisted sources of 1, 5, 20 and 100 mJy, and one of 50 mJy outside it."""

import numpy as np
from astropy.table import Table, vstack
from measuring import parser

from radshear import pipeline
from radshear.catalogues.populations import galaxy_table


def main() -> None:
    given = parser(__doc__, 9003).parse_args()
    quiet = pipeline.simulate(given.folder / "quiet", population="compact", field_size=0.3, seed=given.seed)
    rng = np.random.default_rng(given.seed)
    offsets = np.column_stack([rng.uniform(-0.14, 0.14, (2, 4)), (0.4, -0.3)])
    flux, hlr = np.array([1, 5, 20, 100, 50]) / 1e3, np.array([1.5, 0.6, 0.2, 0.001, 0.3])
    bright = galaxy_table(offsets, (56, -30), flux, hlr, 0.3 * np.exp(2j * np.pi * rng.random(5)), rng)
    vstack([Table.read(quiet.truth)[bright.colnames], bright]).write(given.folder / "sky.fits", overwrite=True)
    loud = pipeline.simulate(
        given.folder / "loud", catalogue=given.folder / "sky.fits", seed=given.seed, overwrite=True
    )
    scores = []
    for files in (quiet, loud):
        pipeline.run(files.measurement_set, files.truth.parent, quiet.sources, overwrite=True)
        scores.append(pipeline.evaluate(files.truth.parent, quiet.truth)["paper's sample"])
    print(f"usable: {scores[0]['usable']} without, {scores[1]['usable']} with, of {scores[0]['galaxies']}")
    for estimator in ("network", "fit"):
        before, after = (score[estimator]["rms"].value for score in scores)
        print(f"{estimator}: rms error {before:.4f} without, {after:.4f} with: {after / before:.3f} times")


if __name__ == "__main__":
    main()
