"""A table of Measurement Sets and, optionally, their source lists."""

from pathlib import Path

from radshear.catalogues.errors import InputError
from radshear.catalogues.tables import as_text, read_table


def read_manifest(path: Path) -> tuple[list[Path], list[Path]]:
    """The paths in the column `ms`, and the distinct ones in `sources`. Relative paths start at the manifest."""
    wanted = "It needs a column named ms, and may have one named sources."
    table = read_table(path, lambda names: "ms" in map(str.lower, names), wanted)
    columns = {name.lower(): [str(cell) for cell in as_text(column)] for name, column in table.items()}
    if "ms" not in columns:
        raise InputError(f"{path} has the columns {', '.join(table.colnames)}. {wanted}")
    for name in columns.keys() - {"ms", "sources"}:
        if "source" in name or "list" in name:
            raise InputError(f"{path} has a column named {name}. If it holds the source lists, name it sources.")
    lists = columns.get("sources", [])
    for name, cells in (("ms", columns["ms"]), ("sources", lists if any(lists) else [])):
        if "" in cells:
            raise InputError(f"{path}, row {cells.index('') + 1}: {name} is blank. Fill it in every row.")
    return [path.parent / cell for cell in columns["ms"]], [path.parent / cell for cell in dict.fromkeys(lists) if cell]
