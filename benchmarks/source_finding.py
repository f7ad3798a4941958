"""Completeness, purity and time without a list, against WSClean and PyBDSF (`pip install bdsf`), and on pure noise."""

import os
import sys

import numpy as np
from astropy.table import Table
from dask.system import CPU_COUNT
from measuring import parser, radshear_run, timed
from scipy import spatial

from radshear import pipeline
from radshear.catalogues import sphere

WSCLEAN = "-scale 0.2asec -weight briggs -0.5 -taper-gaussian 0.7asec -minuv-l 5000 -use-wgridder -niter 100000"
WSCLEAN += " -mgain 0.8 -auto-threshold 4 -no-update-model-required -quiet"
PYBDSF = """import bdsf
image = bdsf.process_image('wsclean-image.fits', quiet=True, ncores={cores})
image.write_catalog(outfile='pybdsf.fits', format='fits', catalog_type='srl', clobber=True)"""


def share_near(first: Table, second: Table) -> float:
    """The share of `first` that has one of `second` within 1″."""
    vectors = [sphere.unit_vectors(table["ra"], table["dec"]) for table in (first, second)]
    return float(np.mean(spatial.KDTree(vectors[1]).query(vectors[0])[0] < sphere.ARCSEC))


def main() -> None:
    options = parser(__doc__, 9004)
    options.add_argument("--field-size", type=float, default=0.25)
    options.add_argument("--noise-size", type=float, default=1.0)
    given = options.parse_args()
    folder, size = given.folder.resolve(), given.field_size
    files = pipeline.simulate(folder, population="compact", field_size=size, seed=given.seed)
    truth = Table.read(files.truth)
    ours = radshear_run(files.measurement_set, folder / "run", "--field-size", size, "--until", "facets").seconds

    pixels = 2 * round(size * 3600 / 0.4)
    command = "wsclean", "-size", pixels, pixels, *WSCLEAN.split(), files.measurement_set
    imaging = timed(*command, cwd=folder, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}).seconds
    finding = timed(sys.executable, "-c", PYBDSF.format(cores=CPU_COUNT), cwd=folder).seconds
    theirs = Table(Table.read(folder / "pybdsf.fits")["RA", "DEC", "Total_flux"], names=["ra", "dec", "flux"])
    for name, found in (("radshear", Table.read(folder / "run" / "catalogue.fits")), ("PyBDSF", theirs)):
        complete = [share_near(truth[truth["flux"] > limit], found) for limit in (50e-6, 10e-6)]
        pure = share_near(found[found["flux"] > 20e-6], truth[truth["flux"] > 5e-6])
        print(f"{name}: complete above 50 µJy {complete[0]:.1%}, above 10 {complete[1]:.1%}; pure above 20 {pure:.1%}")
    print(f"time over radshear's: WSClean {imaging / ours:.2f}, PyBDSF {finding / ours:.2f}", flush=True)

    blank = pipeline.simulate(folder / "noise", field_size=1e-5, seed=given.seed)
    radshear_run(blank.measurement_set, folder / "noise", "--field-size", given.noise_size, "--smearing", "off")
    print(f"pure noise: {len(Table.read(folder / 'noise' / 'catalogue.fits'))} sources in {given.noise_size**2:g} deg²")


if __name__ == "__main__":
    main()
