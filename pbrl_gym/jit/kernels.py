"""Functions that are compiled into the loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic, is_jitted

from pbrl_gym.jit.linking import LinkOnlyCompiler

F = TypeVar("F", bound=Callable[..., object])

DISABLED = bool(numba.config.DISABLE_JIT)
"""Whether NUMBA_DISABLE_JIT is set, so that every kernel runs as plain Python."""

# Without numba's runtime (`_nrt`) arrays carry no reference counts, which doubles a rule's speed.
# Fast-math stays off: results must not depend on how the compiler vectorises a loop.
OPTIONS = {"error_model": "numpy", "fastmath": False, "_nrt": False, "no_cfunc_wrapper": True}


class _Callee(CPUDispatcher):
    """A kernel as compiled code calls it: compiled once, not again for each literal argument."""

    def get_call_template(self, args: tuple[numba.types.Type, ...], kws: object) -> Any:
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), kws)


class _Kernel(CPUDispatcher):
    """Callable from Python. Compiled callers get a copy without the wrapper that this needs.

    Those wrappers and the copies for literals would be a third of the time spent compiling.
    """

    def __init__(
        self,
        function: Callable[..., object],
        locals: dict[str, object],
        targetoptions: dict[str, object],
    ) -> None:
        super().__init__(function, locals, targetoptions)
        options = targetoptions | {"no_cpython_wrapper": True}
        self._callee = _Callee(function, locals, options, LinkOnlyCompiler)

    @property
    def _numba_type_(self) -> numba.types.Dispatcher:
        return self._callee._numba_type_

    def recompile(self) -> None:
        super().recompile()
        self._callee.recompile()


def kernel(function: F) -> F:
    """Mark a small function for compiling into the loops. It may not allocate arrays."""
    return _marked(function, forceinline=True)


def routine(function: F) -> F:
    """Like `kernel`, but called rather than inlined: for long functions with several callers."""
    return _marked(function)


def _marked(function: F, **options: object) -> F:
    if DISABLED:
        return function
    return cast(F, _Kernel(function, {}, {"nopython": True, **options, **OPTIONS}))


def is_kernel(function: object) -> bool:
    """Whether a compiled loop can call `function`."""
    return is_jitted(function) or (DISABLED and callable(function))


def plain(function: F) -> F:
    """A kernel as plain Python, which needs no compiling."""
    return cast(F, getattr(function, "py_func", function))


def instruction(typer: Callable[..., object]) -> Callable[[F], F]:
    """Replace the decorated function by the LLVM code that `typer`, a numba intrinsic, writes.

    The function says in Python what that code does, and runs in its place under NUMBA_DISABLE_JIT.
    """

    def replace(function: F) -> F:
        return function if DISABLED else cast(F, intrinsic(typer))

    return replace
