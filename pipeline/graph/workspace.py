"""A pointing's folder: the arrays that pass between tasks, and the markers of finished work."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from radshear.catalogues.sphere import Direction
from radshear.pipeline.imaging.operator import Tile
from radshear.pipeline.sky.sources import Pixels
from radshear.pipeline.visibilities import SAMPLED, Visibilities

TYPICAL = -1
"""The block that holds a thin sample of all the data, from which work is planned."""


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
        self.work.mkdir(parents=True, exist_ok=True)
        with atomic(self.work / f"{name}.npy") as draft:
            np.save(draft, array)

    def load(self, name: str) -> np.ndarray:
        """An array mapped into memory, so that workers on one machine share it."""
        return np.asarray(np.load(self.work / f"{name}.npy", mmap_mode="c"))

    def save_visibilities(self, block: int, visibilities: Visibilities) -> None:
        for name in SAMPLED:
            self.save(f"vis-data-0-{block}" if name == "data" else f"vis-{name}-{block}", getattr(visibilities, name))

    def visibilities(self, block: int, step: int = 0) -> Visibilities:
        """A block of the data less the sky model of some step. Step 0 has no model."""
        arrays = {
            name: self.load(f"vis-data-{step}-{block}" if name == "data" else f"vis-{name}-{block}") for name in SAMPLED
        }
        for name, smears in zip(("band", "sweep"), self.smears, strict=True):
            if not smears:
                arrays[name] = np.zeros(len(arrays[name]), np.float32)
        return Visibilities(self.centre, **arrays)

    def residuals(self, blocks: int, step: int) -> Iterator[tuple[Visibilities, np.ndarray]]:
        """Each block of a step's residual in turn, with its effective variance."""
        for block in range(blocks):
            yield self.visibilities(block, step), self.load(f"vis-variance-{step}-{block}")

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

    def discard(self, *patterns: str) -> None:
        """Delete the working files whose names match."""
        for path in self.work.glob("*"):
            if any(fnmatchcase(path.name, pattern) for pattern in patterns):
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
