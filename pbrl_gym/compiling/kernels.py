"""Functions that are compiled into the loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.registry import CPUDispatcher

F = TypeVar("F", bound=Callable[..., Any])

# Without numba's runtime (`_nrt`) arrays carry no reference counts, which doubles a rule's speed.
# Fast-math stays off: results must not depend on how the compiler vectorises a loop.
OPTIONS = {"error_model": "numpy", "fastmath": False, "_nrt": False, "no_cfunc_wrapper": True}


class _Callee(CPUDispatcher):
    """A kernel as compiled code calls it: compiled once, not again for each literal argument."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), kws)


class _Kernel(CPUDispatcher):
    """Callable from Python. Compiled callers get a copy without the wrapper that this needs.

    Those wrappers and the copies for literals would be a third of the time spent compiling.
    """

    def __init__(self, function: Any, locals: Any, targetoptions: dict[str, Any]) -> None:
        super().__init__(function, locals, targetoptions)
        self._callee = _Callee(function, locals, targetoptions | {"no_cpython_wrapper": True})

    @property
    def _numba_type_(self) -> Any:
        return self._callee._numba_type_

    def recompile(self) -> None:
        super().recompile()
        self._callee.recompile()


def kernel(function: F) -> F:
    """Mark a small function for compiling into the loops. It may not allocate arrays."""
    return cast(F, _Kernel(function, {}, {"nopython": True, "forceinline": True, **OPTIONS}))


def routine(function: F) -> F:
    """Like `kernel`, but called rather than inlined: for long functions with several callers."""
    return cast(F, _Kernel(function, {}, {"nopython": True, **OPTIONS}))
