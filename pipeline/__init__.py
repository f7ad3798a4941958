"""From Measurement Sets to a shape catalogue.

Each command is a function here. They are imported on first use, so that importing the package is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from radshear.pipeline.commands.demo import demo
    from radshear.pipeline.commands.evaluate import evaluate
    from radshear.pipeline.commands.inspect import inspect
    from radshear.pipeline.commands.report import report
    from radshear.pipeline.commands.run import run
    from radshear.pipeline.commands.shear import shear
    from radshear.pipeline.commands.simulate import simulate
    from radshear.pipeline.commands.train import train
    from radshear.pipeline.commands.tune import tune

__all__ = ["demo", "evaluate", "inspect", "report", "run", "shear", "simulate", "train", "tune"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.commands.{name}"), name)
