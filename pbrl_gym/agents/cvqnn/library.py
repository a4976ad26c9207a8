"""Importing Strawberry Fields 0.23 beside current scipy and setuptools."""

import importlib.util
import sys
import warnings
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from pbrl_gym import checks

_PURPOSE = "Strawberry Fields"


def _resource_filename(package: str, name: str) -> str:
    return str(Path(sys.modules[package].__path__[0], name))


def _simps(y: ArrayLike, x: ArrayLike) -> float | np.ndarray:
    from scipy.integrate import simpson

    return simpson(y, x=x)


def import_strawberryfields() -> ModuleType:
    """The `strawberryfields` module. After this call, a plain `import` of it works too.

    It asks for `scipy.integrate.simps` and `pkg_resources`, which no longer exist. They are lent to
    it for the length of the import, so no other library finds them afterwards.
    """
    if "strawberryfields" in sys.modules:
        return checks.extra("strawberryfields", "quantum", _PURPOSE)
    from scipy import integrate

    with ExitStack() as lent:
        if not hasattr(integrate, "simps"):
            integrate.simps = _simps
            lent.callback(delattr, integrate, "simps")
        if "pkg_resources" not in sys.modules and not importlib.util.find_spec("pkg_resources"):
            sys.modules["pkg_resources"] = stand_in = ModuleType("pkg_resources")
            vars(stand_in)["resource_filename"] = _resource_filename
            lent.callback(sys.modules.pop, "pkg_resources")
        # The library replaces the format of everyone's warnings.
        lent.callback(setattr, warnings, "formatwarning", warnings.formatwarning)
        return checks.extra("strawberryfields", "quantum", _PURPOSE)


def import_tensorflow() -> ModuleType:
    """The `tensorflow` module, with Strawberry Fields' backend for it loaded."""
    import_strawberryfields()
    tensorflow = checks.extra("tensorflow", "quantum", 'backend="strawberryfields"')
    with ExitStack() as lent:
        lent.callback(setattr, warnings, "formatwarning", warnings.formatwarning)
        importlib.import_module("strawberryfields.backends.tfbackend")
    return tensorflow
