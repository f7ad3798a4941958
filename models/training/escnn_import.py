"""Import escnn without lie-learn, which needs numpy 1 and which planar groups never call."""

import sys
import warnings
from importlib.util import find_spec
from types import ModuleType

INSTALL_COMMAND = "pip install --no-deps escnn joblib"


def is_installed() -> bool:
    """Whether `import_escnn` can succeed."""
    return all(find_spec(name) for name in ("escnn", "joblib"))


def import_escnn() -> tuple[ModuleType, ModuleType]:
    """escnn's `gspaces` and `nn` modules."""
    name = "lie_learn.representations.SO3.wigner_d"
    if name not in sys.modules and find_spec("lie_learn") is None:
        stand_in = ModuleType(name)
        stand_in.__dict__["wigner_D_matrix"] = None
        sys.modules[name] = stand_in
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # py3nj, which SO(3) needs
        from escnn import group, gspaces, nn
    # escnn prefers scikit-learn's solver where that is installed, and hands it a matrix that it refuses.
    group._numerical.randomized_svd = None
    return gspaces, nn
