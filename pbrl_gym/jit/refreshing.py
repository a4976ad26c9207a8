"""Compiling callees again once their globals have changed.

numba freezes a function's globals when it first compiles it, and a notebook can then rebind them.
The old code would be linked into a new loop, and saved under the digest of the new values.
"""

import itertools
import secrets
from typing import Any

from numba.core.bytecode import FunctionIdentity
from numba.core.caching import NullCache
from numba.core.dispatcher import Dispatcher
from numba.np.ufunc.ufuncbuilder import UFuncDispatcher

from pbrl_gym.jit.digests import Reach
from pbrl_gym.jit.origins import is_ours
from pbrl_gym.jit.overloads import Overload

# The digest under which each callee was last compiled. An overload is filed under its template.
_compiled_as: dict[object, str] = {}


def refresh(reach: Reach, *, ours: bool) -> None:
    """Bring the users' callees in `reach` up to date, and with `ours` the package's as well."""
    stale = []
    key: object
    for callee in reach.compiled:
        if isinstance(callee, Overload):
            key, own, definition = callee.template, False, (callee.target, callee.implementation)
        else:
            key, own, definition = callee, is_ours(callee.py_func), (callee, None)
        if key is None or (own and not ours):
            continue
        now = Reach(definition)
        # A user's function may have been compiled, under other globals, before it came here.
        if _compiled_as.setdefault(key, now.digest if own else "") != now.digest:
            stale.append((callee, key, now))
    # Callees go first, and a caller reaches more than any of its callees does.
    stale.sort(key=lambda each: len(each[2].compiled))
    for callee, key, now in stale:
        use_new_symbols()
        _recompile(callee)
        _compiled_as[key] = now.digest


def use_new_symbols() -> None:
    """Give what is compiled from now on names that no other process has used.

    numba tells functions of one name apart by a counter that starts at 1 in every process. If two
    cached loops each hold a callee with the same name and number, both call the first one loaded.
    """
    FunctionIdentity._unique_ids = itertools.count(secrets.randbits(56))


def _recompile(callee: Dispatcher | UFuncDispatcher | Overload) -> None:
    if isinstance(callee, Overload):
        vars(callee.template)["_impl_cache"].clear()
    elif isinstance(callee, UFuncDispatcher):
        signatures = [result.signature for result in callee.overloads.values()]
        callee.overloads.clear()
        callee.cache = NullCache()  # numba's own cache would give the old code back
        for signature in signatures:
            callee.compile(signature)
    else:
        _recompile_dispatcher(callee)


def _recompile_dispatcher(dispatcher: Any) -> None:  # numba's stubs leave out these parts
    declared = [] if dispatcher._can_compile else dispatcher.nopython_signatures
    dispatcher._cache = NullCache()
    dispatcher.recompile()
    if declared:  # `recompile` drops their return types
        dispatcher._reset_overloads()
        dispatcher.disable_compile(False)
        for signature in declared:
            dispatcher.compile(signature)
        dispatcher.disable_compile()
