"""Compiling with numba, under a disk cache that cannot go stale.

numba does not cache a function that takes other functions, and does not notice when a callee in
another file changes. So a loop is written as a *template*: a plain function that calls globals.
`bind` copies it with those globals filled in, and names the copy after a digest of everything it
can reach. A changed kernel gives a new name, and so a new cache entry.
"""

import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.registry import CPUDispatcher
from numba.extending import is_jitted

F = TypeVar("F", bound=Callable[..., Any])

# Without numba's runtime (`_nrt`) arrays carry no reference counts, which doubles a rule's speed.
# Fast-math stays off: results must not depend on how the compiler vectorises a loop.
_OPTIONS = {"error_model": "numpy", "fastmath": False, "_nrt": False, "no_cfunc_wrapper": True}
_LIBRARIES = {"numba", "numpy", "llvmlite", *sys.stdlib_module_names}
_LAYOUT_FLAGS = 0x503  # NumPy's bits for C order, Fortran order, aligned and writeable
_bound: dict[tuple[Any, ...], Callable[..., Any]] = {}
_known: dict[Any, str] = {}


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
    return cast(F, _Kernel(function, {}, {"nopython": True, "forceinline": True, **_OPTIONS}))


def routine(function: F) -> F:
    """Like `kernel`, but called rather than inlined: for long functions with several callers."""
    return cast(F, _Kernel(function, {}, {"nopython": True, **_OPTIONS}))


def bind(template: Any, example: tuple[Any, ...], /, **parts: Any) -> Callable[..., Any]:
    """Compile `template` with `parts` as its globals, for arguments typed like `example`.

    The result skips numba's type dispatch: arrays passed to it must have the dtype, dimensions
    and layout of the example's.
    """
    foreign = [part for part in parts.values() if is_jitted(part) and not _is_ours(part)]
    key = (template, _kind(example), *parts.items(), _refreshed(foreign) if foreign else None)
    if key not in _bound:
        signature = tuple(numba.typeof(argument) for argument in example)
        function = fill(template, parts, kernel)
        function.__qualname__ += "_" + digest(function, str(signature), repr(_OPTIONS))
        compiled = numba.njit(nogil=True, **_OPTIONS)(function)
        with suppress(RuntimeError):  # nowhere to write: run uncached
            compiled.enable_caching()
        try:
            _bound[key] = compiled.compile(signature)
        except numba.core.errors.NumbaError as error:
            raise TypeError(
                "numba could not compile the rule, and says why above. A kernel may call only "
                "other kernels and may not allocate: write max(row), not row.max()"
            ) from error
    return _bound[key]


def _is_ours(item: Any) -> bool:
    return str(item.__module__).startswith("pbrl_gym.")


def _refreshed(kernels: list[Any]) -> str:
    """The digest of users' kernels, after compiling again those whose globals have changed.

    numba freezes a kernel's globals when it first compiles it, and a notebook can then rebind them.
    """
    reached: dict[int, Any] = {}
    for _ in _describe(kernels, reached):
        pass
    for each in reached.values():  # callees come before their callers
        if is_jitted(each) and not _is_ours(each) and _known.get(each) != (now := digest(each)):
            each.recompile()
            _known[each] = now
    return digest(*kernels)


def _kind(value: Any) -> Any:
    """What decides a value's numba type, found far sooner than that type."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num & _LAYOUT_FLAGS
    return (type(value), *map(_kind, value)) if isinstance(value, tuple) else type(value)


def fill(template: Any, parts: dict[str, Any], wrap: Callable[[Any], Any] | None = None) -> Any:
    """Copy `template`, and the plain functions it calls, with `parts` among their globals."""
    copies: dict[FunctionType, Any] = {}

    def copy(function: FunctionType) -> FunctionType:
        scope = function.__globals__ | parts
        for name in _names(function.__code__):
            callee = function.__globals__.get(name)
            if name not in parts and isinstance(callee, FunctionType) and not _is_library(callee):
                if callee not in copies:
                    copies[callee] = wrap(copy(callee)) if wrap else copy(callee)
                scope[name] = copies[callee]
        return FunctionType(function.__code__, scope, function.__name__, function.__defaults__)

    return copy(template)


def digest(*items: Any) -> str:
    """A hash of functions: their code, constants, compile options and all that they refer to."""
    seen: dict[int, Any] = {}
    text = "\0".join(word for item in items for word in _describe(item, seen))
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _names(code: CodeType) -> list[str]:
    inner = [name for const in code.co_consts if type(const) is CodeType for name in _names(const)]
    return [*code.co_names, *inner]


def _is_library(item: Any) -> bool:
    module = item.__name__ if isinstance(item, ModuleType) else item.__module__
    return module == __name__ or str(module).partition(".")[0] in _LIBRARIES


def _referred(scope: dict[str, Any], names: list[str], visited: set[str]) -> Iterator[Any]:
    """The objects that `names` reach in `scope`, also through attributes of users' modules."""
    for name in names:
        item = scope.get(name)
        if not isinstance(item, ModuleType) or _is_library(item):
            yield item
        elif item.__name__ not in visited:
            visited.add(item.__name__)
            yield from _referred(vars(item), names, visited)


def _describe(item: Any, seen: dict[int, Any]) -> Iterator[str]:
    inner: Any = ()
    if is_jitted(item):
        inner = (sorted(item.targetoptions.items()), repr(item.locals), item.py_func)
    elif isinstance(item, FunctionType):
        yield f"{item.__module__}.{item.__name__}"  # loading from the cache imports that module
        if id(item) not in seen and not _is_library(item):
            seen[id(item)] = item
            cells = [cell.cell_contents for cell in item.__closure__ or ()]
            scope = item.__globals__ | dict(zip(item.__code__.co_freevars, cells, strict=True))
            names = [*_names(item.__code__), *item.__code__.co_freevars]
            inner = (item.__code__, item.__defaults__, *_referred(scope, names, set()))
    elif isinstance(item, CodeType):
        inner = (item.co_code, item.co_consts, item.co_names, item.co_varnames)
    elif isinstance(item, type):
        inner = (item.__name__, getattr(item, "_fields", ()), getattr(item, "_field_defaults", ()))
    elif isinstance(item, dict):
        inner = item.items()
    elif isinstance(item, tuple | list):
        yield f"{getattr(item, '_fields', '')}{len(item)}"
        inner = item
    elif isinstance(item, set | frozenset):
        inner = sorted(item, key=repr)
    elif isinstance(item, np.ndarray):
        inner = (item.dtype.str, item.shape, hashlib.sha256(item.tobytes()).hexdigest())
    elif isinstance(item, ModuleType):
        yield item.__name__
    elif hasattr(item, "__wrapped__"):  # numba intrinsics
        inner = (item.__wrapped__,)
    else:
        yield repr(item)
    for part in inner:
        yield from _describe(part, seen)
    if is_jitted(item):
        seen.setdefault(id(item), item)
