"""Two-point statistics of calibrated shears, by TreeCorr."""

from typing import Any, NamedTuple

import numpy as np
from astropy.table import Table

from radshear.catalogues.tables import as_floats


class Separations(NamedTuple):
    """Logarithmic bins, in arcminutes."""

    least: float
    most: float
    bins: int

    def options(self) -> dict[str, Any]:
        return {
            "min_sep": self.least,
            "max_sep": self.most,
            "nbins": self.bins,
            "sep_units": "arcmin",
            "bin_slop": 0.3,
        }


def _catalogue(table: Table, *names: str) -> Any:
    import treecorr

    return treecorr.Catalog(
        **{name: as_floats(table[name]) for name in ("ra", "dec", *names)}, ra_units="deg", dec_units="deg"
    )


def _shear_shear(shears: Table, bins: Separations) -> Any:
    import treecorr

    pairs = treecorr.GGCorrelation(**bins.options())
    pairs.process(_catalogue(shears, "g1", "g2", "w"))
    return pairs


def _table(pairs: Any, columns: dict[str, np.ndarray]) -> Table:
    filled = {name: np.where(pairs.npairs > 0, values, np.nan) for name, values in columns.items()}
    return Table({"theta": pairs.meanr, **filled, "pairs": pairs.npairs}, units={"theta": "arcmin"})


def correlation_function(shears: Table, bins: Separations) -> Table:
    """ξ+ and ξ-, with their shape noise. `shears` has ra, dec, g1, g2 and w."""
    pairs = _shear_shear(shears, bins)
    return _table(pairs, {"xi_plus": pairs.xip, "xi_minus": pairs.xim, "xi_err": np.sqrt(pairs.varxip)})


def tangential_profile(shears: Table, centres: Table, bins: Separations) -> Table:
    """The tangential and cross shear about all the `centres` together. A mass gives a positive `g_t`."""
    import treecorr

    pairs = treecorr.NGCorrelation(**bins.options())
    pairs.process(_catalogue(centres), _catalogue(shears, "g1", "g2", "w"))
    return _table(pairs, {"g_t": pairs.xi, "g_x": pairs.xi_im, "g_err": np.sqrt(pairs.varxi)})


def aperture_masses(shears: Table, radii: np.ndarray) -> Table:
    """The variance of the aperture mass at radii in arcminutes, in E and in B modes, with its shape noise."""
    pairs = _shear_shear(shears, Separations(radii.min() / 20, 6 * radii.max(), 40))
    e_mode, _, b_mode, _, variance = pairs.calculateMapSq(R=radii)
    return Table({"radius": radii, "e_mode": e_mode, "b_mode": b_mode, "error": np.sqrt(variance)})
