"""What every output records about how it was made."""

from importlib.metadata import version
from typing import Any

from radshear.pipeline.config import Config


def provenance(config: Config, *sections: str) -> dict[str, Any]:
    """The package's version, and the resolved settings of some sections."""
    return {"radshear_version": version("radshear"), "config": config.dump(*sections)}
