"""Whose code an object is: a library's, this package's or a user's."""

import os
import sys
from functools import cache
from types import ModuleType

_LIBRARIES = {"llvmlite", "numba", "numpy", "scipy"}
_STANDARD_FOLDER = os.path.dirname(os.__file__)


def _module_name(item: object) -> str:
    if isinstance(item, ModuleType):
        return item.__name__
    return str(getattr(item, "__module__", type(item).__module__))


def is_library(item: object) -> bool:
    """Whether `item` belongs to Python or the compiler, and so changes only with a release."""
    return _is_library_module(_module_name(item))


def is_ours(item: object) -> bool:
    """Whether `item` was defined in this package."""
    return _module_name(item).startswith("pbrl_gym.")


@cache
def _is_library_module(name: str) -> bool:
    package = name.partition(".")[0]
    if package in _LIBRARIES or name.startswith("pbrl_gym.jit"):
        return True
    if package not in sys.stdlib_module_names:
        return False
    # A user's statistics.py or trace.py hides the standard module of that name.
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return not file.endswith(".py") or file.startswith(_STANDARD_FOLDER)
