"""Array layouts, from CASA and RASCIL `.cfg` files."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from radshear.catalogues.errors import InputError
from radshear.catalogues.sphere import axes

BUILT_IN = {
    "ska-mid": Path(__file__).parent / "layouts" / "ska-mid-aa4.cfg",
    "meerkat-plus": Path(__file__).parent / "layouts" / "meerkat-plus.cfg",
}
EARTH_RADII = (6.3e6, 6.4e6)


@dataclass(frozen=True)
class Layout:
    """The dishes of an array."""

    name: str
    positions: np.ndarray
    """(dish, 3): Earth-centred X, Y, Z in metres."""
    diameters: np.ndarray
    """(dish,) in metres."""
    stations: list[str]

    @property
    def site(self) -> tuple[float, float]:
        """Geocentric longitude and latitude of the array, in degrees."""
        x, y, z = np.median(self.positions, axis=0)
        return float(np.degrees(np.arctan2(y, x))), float(np.degrees(np.arctan2(z, np.hypot(x, y))))


def read_layout(name: str) -> Layout:
    """A built-in layout, or a file whose lines are X, Y, Z, diameter and, optionally, a name.

    Positions are Earth-centred, or else east, north and up from a site that a comment gives as
    `# observatory (long,lat)= LONGITUDE LATITUDE`.
    """
    path = BUILT_IN.get(name.lower(), Path(name))
    if not path.is_file():
        raise InputError(f"Layout {name} does not exist. Give a .cfg file, or one of {', '.join(BUILT_IN)}.")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    rows = []
    stations: list[str] = []
    for number, line in enumerate(text.splitlines(), 1):
        words = re.findall(r"[^\s,;]+", line.partition("#")[0])
        if not words:
            continue
        try:
            rows.append([float(words[i]) for i in range(4)])
        except (ValueError, IndexError):
            raise InputError(
                f"{path}, line {number}: cannot read {line.strip()!r}. "
                "Give X, Y, Z and diameter in metres, and start comments with #."
            ) from None
        stations.append(words[4] if len(words) > 4 else f"A{len(stations):03d}")
    values = np.array(rows)
    if len(rows) < 2 or not np.isfinite(values).all():
        raise InputError(f"{path} has {len(rows)} dishes. Give at least two, with finite positions.")
    return Layout(path.stem, _earth_centred(values[:, :3], text, path), values[:, 3], stations)


def _earth_centred(positions: np.ndarray, text: str, path: Path) -> np.ndarray:
    distance = np.linalg.norm(positions, axis=1)
    if re.search(r"coordsys\s*=\s*UTM", text, re.IGNORECASE):
        raise InputError(f"{path} has coordsys=UTM. Convert it to Earth-centred X, Y, Z.")
    if np.all((distance > EARTH_RADII[0]) & (distance < EARTH_RADII[1])):
        return positions
    site = re.search(r"\(long,\s*lat\)\s*=\s*([-+.\d]+)[\s,]+([-+.\d]+)", text, re.IGNORECASE)
    if site is None or distance.max() > 1e6:
        raise InputError(
            f"{path}: a dish is {distance.min():.0f} m from the origin, so the positions are not "
            "Earth-centred. For east, north and up, add '# observatory (long,lat)= LONGITUDE LATITUDE'."
        )
    from astropy.coordinates import EarthLocation

    longitude, latitude = float(site[1]), float(site[2])
    origin = np.array([part.value for part in EarthLocation.from_geodetic(longitude, latitude).geocentric])
    return origin + positions @ axes(longitude, latitude)
