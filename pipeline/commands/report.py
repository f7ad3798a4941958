"""`radshear report`."""

import json
from pathlib import Path

from radshear.catalogues.errors import InputError
from radshear.catalogues.null_tests import NullTest
from radshear.catalogues.reading import read_catalogue
from radshear.pipeline.names import CATALOGUE, REPORT, SUMMARY
from radshear.pipeline.reporting import page

SIGNATURE = b"<title>radshear report: "


def report(folder: str | Path, out: str | Path | None = None) -> list[NullTest]:
    """Write the report of the run in `folder`, by default to its `report.html`, and return the null tests."""
    folder = Path(folder)
    target = Path(out) if out else folder / REPORT
    try:
        summary = json.loads((folder / SUMMARY).read_text())
        if not summary["pointings"]:
            raise InputError(f"No pointing of the run in {folder} finished. See its run.log.")
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{folder} has no {SUMMARY} from a run. Give the folder that `radshear run` wrote.") from None
    if target.is_dir() or not target.parent.is_dir():
        raise InputError(f"Cannot write the report to {target}. Give --out a file's name, in a folder that exists.")
    if target.exists():
        with target.open("rb") as file:
            if SIGNATURE not in file.read(1000):
                raise InputError(f"{target} exists, and is not a radshear report. Move it, or choose another --out.")
    return page.write(target, folder, read_catalogue(folder / CATALOGUE), summary)
