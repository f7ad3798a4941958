"""Training's files, which an interruption must not leave half written."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the name `path` only once it is whole."""
    draft = path.with_suffix(".part")
    yield draft
    draft.replace(path)
