"""What decides the machine code that a function compiles to, besides the function."""

import sys
from functools import cache

import llvmlite
import numba
import numpy as np
from numba.core.registry import cpu_target

_SETTINGS = (
    "BOUNDSCHECK",
    "DEBUGINFO_DEFAULT",
    "LOOP_VECTORIZE",
    "OPT",
    "SLP_VECTORIZE",
    "USING_SVML",
)


@cache
def machine() -> str:
    """The system, the processor's name and features, and the compiler's releases and settings.

    It is part of the name of every cached file, so machines that share a folder keep their own.
    """
    processor = cpu_target.target_context.codegen().magic_tuple()
    python = sys.implementation.cache_tag, getattr(sys, "abiflags", "")
    releases = [library.__version__ for library in (numba, llvmlite, np)]
    settings = [getattr(numba.config, name, None) for name in _SETTINGS]
    return repr((processor, python, releases, settings))
