"""Output folders. A command goes on with its own earlier work, and removes only what radshear wrote."""

import fcntl
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from radshear.catalogues.errors import InputError
from radshear.pipeline.graph.workspace import atomic

FORMAT_VERSION = 1


def fingerprint(path: Path) -> list[Any]:
    """A file's or a folder's place, size and latest change. casacore's lock files are left out."""
    files = [path] if path.is_file() else [file for file in path.rglob("*") if file.is_file()]
    stats = [file.stat() for file in files if file.name != "table.lock"]
    return [str(path.resolve()), sum(stat.st_size for stat in stats), max(stat.st_mtime_ns for stat in stats)]


@contextmanager
def claim(
    out: Path, command: str, identity: dict[str, Any], outputs: list[str], inputs: Iterable[Path], overwrite: bool
) -> Iterator[None]:
    """Lock `out` for one command, which will write `outputs` there.

    `<command>.json` records the `identity` of the work. A folder that holds other work is refused, or with
    `overwrite` cleared of that work's outputs.
    """
    record_path = out / f"{command}.json"
    _protect([path.resolve() for path in inputs], out.resolve(), outputs)
    try:
        out.mkdir(parents=True, exist_ok=True)
        lock = os.open(out / ".radshear.lock", os.O_CREAT | os.O_RDWR, 0o666)
    except OSError as error:
        raise InputError(f"Cannot write to the folder {out}: {error.strerror}. Choose another --out.") from None
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another radshear is at work in {out}. Wait for it, or choose another --out.") from None
        identity = json.loads(json.dumps(identity))
        record = _read_record(record_path)
        owned = dict.fromkeys(record["outputs"] if record else [])
        if foreign := [name for name in outputs if name not in owned and (out / name).exists()]:
            raise InputError(
                f"{out / foreign[0]} exists, and no `radshear {command}` recorded it. Move it, or choose another --out."
            )
        if record and overwrite:
            _protect([path.resolve() for path in inputs], out.resolve(), list(owned))
            for name in owned:
                _remove(out / name, out)
            owned = {}
        elif record and record["identity"] != identity:
            raise InputError(
                f"{out} holds another {command}, which differs in {_difference(record['identity'], identity)}. "
                "Choose another --out, or replace it with --overwrite."
            )
        with atomic(record_path) as draft:
            record = {
                "format_version": FORMAT_VERSION,
                "identity": identity,
                "outputs": list(owned | dict.fromkeys(outputs)),
            }
            draft.write_text(json.dumps(record, indent=1))
        yield
    finally:
        os.close(lock)


def _read_record(path: Path) -> dict[str, Any] | None:
    if not path.exists():
        return None
    try:
        record = json.loads(path.read_text())
        return {"identity": dict(record["identity"]), "outputs": list(record["outputs"])}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is not radshear's record of this folder. Move it, or choose another --out.") from None


def _protect(inputs: list[Path], out: Path, outputs: list[str]) -> None:
    within, holding = set(inputs), {parent: path for path in inputs for parent in path.parents}
    for target in (out / name for name in outputs):
        if path := holding.get(target) or next((place for place in (target, *target.parents) if place in within), None):
            raise InputError(f"Writing {target} would change the input {path}. Choose another --out.")


def _remove(path: Path, out: Path) -> None:
    if out.resolve() not in path.resolve().parents:
        return
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
    if path.parent != out and path.parent.is_dir() and not any(path.parent.iterdir()):
        path.parent.rmdir()


def _difference(old: dict[str, Any], new: dict[str, Any]) -> str:
    key = next(key for key in (*new, *old) if old.get(key) != new.get(key))
    before, after = old.get(key), new.get(key)
    if isinstance(before, dict) and isinstance(after, dict):
        return f"{key}.{_difference(before, after)}"
    return f"its {key}" if isinstance(after, list) else f"{key} ({before} then, {after} now)"
