"""Filling in a template's globals, and compiling the copy."""

from collections.abc import Callable, Hashable, Mapping
from types import FunctionType
from typing import Any, cast

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import is_jitted

from pbrl_gym.jit.bytecode import names_in
from pbrl_gym.jit.digests import Reach
from pbrl_gym.jit.disk_cache import cache_for
from pbrl_gym.jit.held import Held
from pbrl_gym.jit.kernels import DISABLED, OPTIONS, kernel
from pbrl_gym.jit.machine import machine
from pbrl_gym.jit.origins import is_library, is_ours
from pbrl_gym.jit.overloads import is_overloaded
from pbrl_gym.jit.refreshing import refresh, use_new_symbols

_LAYOUT_FLAGS = 0x503  # NumPy's bits for C order, Fortran order, aligned and writeable
Compiled = Callable[..., Any]
"""A template with its globals filled in. Its arguments are not checked."""
UNBOUND: Any = None
"""The value of a template's global until `bind` fills it in."""
_bound: dict[Hashable, Compiled] = {}


def bind(
    template: Callable[..., object], example: tuple[object, ...], /, **parts: object
) -> Compiled:
    """Compile `template` with `parts` as its globals, for arguments typed like `example`.

    The result skips numba's type dispatch: arrays passed to it must have the dtype, dimensions
    and layout of the example's.
    """
    if DISABLED:  # random streams wrap around, which NumPy would warn of
        return np.errstate(all="ignore")(fill(template, parts))
    functions = [each for each in (template, *parts.values()) if _is_function(each)]
    foreign = [function for function in functions if not is_ours(function)]
    kinds = _kind(example), _kind(tuple(parts.values()))  # as keys, 1, 1.0 and True are equal
    try:
        key = (template, kinds, *parts.items(), _refreshed(foreign) if foreign else None)
        if key not in _bound:
            _bound[key] = _compile(fill(template, parts, kernel), example)
    except numba.core.errors.NumbaError as error:
        raise TypeError(
            "numba could not compile the rule, and says why above. A kernel may call only "
            "other kernels and may not allocate: write max(row), not row.max()"
        ) from error
    return _bound[key]


def _is_function(item: object) -> bool:
    return isinstance(item, FunctionType) or is_jitted(item)


@global_compiler_lock
def _refreshed(functions: list[object]) -> str:
    """The digest of users' functions, whose globals may differ from one call to the next."""
    reach = Reach(*functions)
    refresh(reach, ours=False)
    return reach.digest


@global_compiler_lock
def _compile(function: FunctionType, example: tuple[object, ...]) -> Compiled:
    signature = tuple(numba.typeof(argument) for argument in example)
    # A signature names an argument's class, but does not give an enum's values.
    reach = Reach(function, str(signature), _kind(example), OPTIONS, machine())
    function.__qualname__ += "_" + reach.digest
    dispatcher = numba.njit(nogil=True, **OPTIONS)(function)
    dispatcher._cache = cache = cache_for(function)
    if cache.read() is None:  # a warm start is spared the digest of each kernel
        refresh(reach, ours=True)
    use_new_symbols()
    return dispatcher.compile(signature)


def _kind(value: object) -> object:
    """What decides a value's numba type, found far sooner than that type."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num & _LAYOUT_FLAGS
    if isinstance(value, Held):
        return Held, _kind(value.items)
    if isinstance(value, tuple):
        return type(value), *map(_kind, value)
    return value.dtype if isinstance(value, np.generic) else type(value)


def fill(
    template: Callable[..., object],
    parts: Mapping[str, object],
    wrap: Callable[[FunctionType], object] | None = None,
) -> FunctionType:
    """Copy `template`, and the plain functions it calls, with `parts` among their globals."""
    copies: dict[FunctionType, object] = {}

    def copy(function: FunctionType) -> FunctionType:
        scope = {**function.__globals__, **parts}
        for name in names_in(function.__code__).globals:
            callee = function.__globals__.get(name)
            if name in parts or not isinstance(callee, FunctionType):
                continue
            if is_library(callee) or is_overloaded(callee):
                continue
            if callee not in copies:
                copies[callee] = wrap(copy(callee)) if wrap else copy(callee)
            scope[name] = copies[callee]
        copied = FunctionType(
            function.__code__, scope, function.__name__, function.__defaults__, function.__closure__
        )
        copied.__kwdefaults__ = function.__kwdefaults__
        return copied

    return copy(cast(FunctionType, template))
