"""A pointing's folder: the arrays that pass between tasks, and the markers of finished work."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from radshear.catalogues.sphere import Direction
from radshear.pipeline.imaging.operator import Tile
from radshear.pipeline.sky.sources import Pixels
from radshear.pipeline.visibilities import Visibilities

SAMPLED = ("uvw", "colour", "band", "sweep", "weight")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A file to write, which takes the name `path` only once it is whole."""
    draft = path.with_name(f".{uuid.uuid4().hex}-{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@dataclass(frozen=True)
class Workspace:
    """Tasks pass this, not arrays, through the scheduler."""

    folder: Path
    centre: Direction
    smears: tuple[bool, bool] = (True, True)
    """Whether the channels smear the sky, and whether the dumps do."""

    @property
    def store(self) -> Path:
        return self.folder / "facets.zarr"

    @property
    def work(self) -> Path:
        return self.folder / "work"

    def save(self, name: str, array: np.ndarray) -> None:
        with atomic(self.work / f"{name}.npy") as draft:
            np.save(draft, array)

    def load(self, name: str) -> np.ndarray:
        """An array mapped into memory, so that workers on one machine share it."""
        return np.asarray(np.load(self.work / f"{name}.npy", mmap_mode="c"))

    def save_visibilities(self, visibilities: Visibilities) -> None:
        for name in SAMPLED:
            self.save(f"vis-{name}", getattr(visibilities, name))
        self.save("vis-data-0", visibilities.data)

    def visibilities(self, step: int = 0) -> Visibilities:
        """The data less the sky model of some step. Step 0 has no model."""
        arrays = {name: self.load(f"vis-{name}") for name in SAMPLED}
        for name, smears in zip(("band", "sweep"), self.smears, strict=True):
            if not smears:
                arrays[name] = np.zeros(len(arrays[name]), np.float32)
        return Visibilities(self.centre, data=self.load(f"vis-data-{step}"), **arrays)

    def variance(self, step: int) -> np.ndarray:
        """The effective variance of those visibilities."""
        return self.load(f"vis-variance-{step}")

    def save_sky(self, name: str, sources: np.ndarray, pixels: list[Pixels]) -> None:
        arrays: dict[str, Any] = {"sources": sources}
        arrays["tiles"] = [(*part.tile.centre, *part.tile.shape, part.tile.pixel) for part in pixels]
        for number, part in enumerate(pixels):
            arrays |= {f"index{number}": part.index, f"flux{number}": part.flux}
        with atomic(self.work / f"{name}.npz") as draft:
            np.savez(draft, **arrays)

    def load_sky(self, name: str) -> tuple[np.ndarray, list[Pixels]]:
        with np.load(self.work / f"{name}.npz") as file:
            return file["sources"], [
                Pixels(Tile((ra, dec), (int(ny), int(nx)), pixel), file[f"index{number}"], file[f"flux{number}"])
                for number, (ra, dec, ny, nx, pixel) in enumerate(file["tiles"].tolist())
            ]

    def discard(self, pattern: str) -> None:
        """Delete the working files whose names match."""
        for path in self.work.glob(pattern):
            path.unlink(missing_ok=True)

    def is_done(self, unit: str) -> bool:
        return self._marker(unit).exists()

    def once(self, unit: str, task: Callable[..., Any], *args: Any) -> Any:
        """`task(self, *args)`, unless its marker shows that it has finished. The marker holds its result."""
        kind = get_type_hints(task)["return"]
        result = TypeAdapter(tuple[kind], config=ConfigDict(ser_json_inf_nan="constants"))  # type: ignore[valid-type]
        if not self.is_done(unit):
            self.work.mkdir(parents=True, exist_ok=True)
            text = result.dump_json((task(self, *args),), warnings=False)
            with atomic(self._marker(unit)) as draft:
                draft.write_bytes(text)
        return result.validate_json(self._marker(unit).read_bytes())[0]

    def _marker(self, unit: str) -> Path:
        return self.work / f"{unit}.done"
