"""A hash of functions and of all that numba would freeze into their machine code."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import cached_property, partial
from importlib import import_module
from importlib.util import resolve_name
from types import CodeType, FunctionType, MethodType, ModuleType

import numba
import numpy as np
from numba.core.ccallback import CFunc
from numba.core.dispatcher import Dispatcher
from numba.core.typing.ctypes_utils import is_ctypes_funcptr
from numba.np.ufunc.dufunc import DUFunc
from numba.np.ufunc.gufunc import GUFunc
from numba.np.ufunc.ufuncbuilder import UFuncDispatcher

from pbrl_gym.jit.bytecode import names_in
from pbrl_gym.jit.origins import is_library
from pbrl_gym.jit.overloads import Overload, users_overloads

_LITERALS = {type(None), bool, int, float, complex, str, bytes}
_IMPLICIT_METHODS = ("__new__", "__init__", "__call__", "__getitem__", "__getattr__")
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_MISSING = object()


def digest(*items: object) -> str:
    """A hash of functions: their code, constants, compile options and all that they refer to."""
    return Reach(*items).digest


class Reach:
    """A walk over everything that some objects refer to.

    Attributes:
        digest: The hash of it all, the same in every process.
        compiled: What was reached that keeps machine code of its own.
    """

    def __init__(self, *items: object) -> None:
        self.compiled: list[Dispatcher | UFuncDispatcher | Overload] = []
        self._words: list[str] = []
        # Holding each object keeps its id from being used again.
        self._visited: dict[int, tuple[int, object]] = {}
        self._attributes = set(_IMPLICIT_METHODS)
        self._namespaces: list[tuple[ModuleType | type, set[str]]] = []
        self._overloads = list(users_overloads())
        self._visit(items)
        while self._visit_attributes() or self._visit_overloads():
            pass
        self.digest = hashlib.sha256(ascii(self._words).encode()).hexdigest()[:20]

    def _visit(self, item: object) -> None:
        if type(item) in _LITERALS:
            self._words.append(repr(item))
            return
        if id(item) in self._visited:
            self._words.append(f"<again {self._visited[id(item)][0]}>")
            return
        # Whether equal constants are one object depends on how their module was loaded.
        if not isinstance(item, tuple | frozenset | CodeType | np.generic | np.dtype):
            self._visited[id(item)] = len(self._visited), item
        self._words.append(f"<{type(item).__name__}")
        for part in self._parts(item):
            self._visit(part)
        self._words.append(">")
        if isinstance(item, Dispatcher | UFuncDispatcher):
            self.compiled.append(item)

    def _parts(self, item: object) -> Iterator[object]:
        if isinstance(item, FunctionType):
            yield from self._function_parts(item)
        elif isinstance(item, CodeType):
            yield item.co_code, item.co_consts, item.co_names, item.co_exceptiontable
            yield item.co_varnames, item.co_argcount, item.co_kwonlyargcount, item.co_flags
        elif isinstance(item, ModuleType | type):
            yield from _class_parts(item) if isinstance(item, type) else [item.__name__]
            if not is_library(item):
                self._namespaces.append((item, set()))
        else:
            if not is_library(type(item)):
                yield type(item)
            yield from _numba_parts(item) or _value_parts(item)

    def _function_parts(self, function: FunctionType) -> Iterator[object]:
        yield function.__module__  # loading from the cache imports that module
        yield function.__name__
        if is_library(function):
            return
        yield function.__code__
        names = names_in(function.__code__)
        self._attributes.update(names.attributes)
        yield function.__defaults__, function.__kwdefaults__
        for item in _free_values(function):
            yield item
            if isinstance(item, ModuleType):
                yield from _module_values(item, names.attributes, set())

    def _visit_attributes(self) -> bool:
        """Visit what any code seen so far could read from users' modules and classes.

        One function may pass a module to another, so every name is tried on every namespace.
        """
        before = len(self._words)
        for number, (namespace, tried) in enumerate(self._namespaces):
            names = self._attributes - tried
            tried |= names
            for owner in namespace.__mro__ if isinstance(namespace, type) else [namespace]:
                if not is_library(owner):
                    for name in sorted(names & vars(owner).keys()):
                        self._visit((number, name, vars(owner)[name]))
        return len(self._words) > before

    def _visit_overloads(self) -> bool:
        """Visit the overloads that any code seen so far could call."""
        called = [each for each in self._overloads if self._may_call(each.target)]
        self._overloads = [each for each in self._overloads if not self._may_call(each.target)]
        for overload in called:
            self._visit((overload.target, overload.implementation, overload.options))
            self.compiled.append(overload)
        return bool(called)

    def _may_call(self, target: object) -> bool:
        if id(target) in self._visited:
            return True
        if isinstance(target, str):
            return target in self._attributes
        is_operator = getattr(target, "__module__", None) == "_operator"  # called without a name
        is_named = getattr(target, "__name__", None) in self._attributes
        return is_operator or (is_named and is_library(target))


def _free_values(function: FunctionType) -> Iterator[object]:
    """The function's globals, the variables that it closes over, and the modules it imports."""
    names = names_in(function.__code__)
    for name in names.globals:
        yield function.__globals__.get(name)
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            yield cell.cell_contents
    for written in names.imports:
        # An overload runs as Python when it is compiled, and would import the module then.
        with suppress(ImportError):
            name = resolve_name(written, function.__globals__.get("__package__"))
            package = import_module(name.partition(".")[0])
            if not is_library(package):
                yield import_module(name)
                yield package


def _module_values(module: ModuleType, names: tuple[str, ...], seen: set[str]) -> Iterator[object]:
    """What `names` give that the walk over users' namespaces would miss.

    That is a library's constants, and whatever a user's module computes when it is asked.
    """
    seen.add(module.__name__)
    library = is_library(module)
    for name in names:
        value = vars(module).get(name, _MISSING)
        if value is _MISSING and not library:
            value = getattr(module, name, _MISSING)
            if value is not _MISSING:
                yield name, value
        if isinstance(value, ModuleType) and value.__name__ not in seen:
            yield from _module_values(value, names, seen)
        elif library and isinstance(value, int | float | np.generic | np.ndarray):
            yield name, value


def _class_parts(kind: type) -> Iterator[object]:
    yield kind.__module__, kind.__name__
    if issubclass(kind, Enum):
        yield [(name, member.value) for name, member in kind.__members__.items()]
    elif issubclass(kind, tuple):
        yield getattr(kind, "_fields", None)
    elif isinstance(jitclass := vars(kind).get("class_type"), numba.types.ClassType):
        yield jitclass.struct, jitclass.jit_methods, jitclass.jit_static_methods, jitclass.jit_props


def _numba_parts(item: object) -> list[object]:
    """What defines one of numba's objects. Empty for any other."""
    if isinstance(item, Dispatcher | UFuncDispatcher):
        # Signatures given to the decorator decide how arguments are cast. Others are incidental.
        declared = None if getattr(item, "_can_compile", True) else item.nopython_signatures
        return [sorted(item.targetoptions.items()), item.locals, repr(declared), item.py_func]
    if isinstance(item, DUFunc):
        return [item._dispatcher, item.identity, item.types if item._frozen else None]
    if isinstance(item, GUFunc):
        builder = item.gufunc_builder
        return [builder.nb_func, builder.signature, item.types if item._frozen else None]
    if isinstance(item, CFunc) or is_ctypes_funcptr(item):
        # Called by address, so numba saves no code that uses one.
        return [id(item)]
    if isinstance(item, numba.types.Type):
        return [item.name, getattr(item, "instance_class", None)]
    return []


def _value_parts(item: object) -> list[object]:
    """What defines a value. `repr` comes last, since it may round or leave things out."""
    if isinstance(item, Enum):
        return [item.name, item.value]
    if isinstance(item, np.ndarray | np.generic):
        layout = item.shape, item.flags.c_contiguous, item.flags.f_contiguous
        if item.dtype.hasobject:
            return [layout, item.tolist()]
        return [layout, item.dtype, hashlib.sha256(item.tobytes()).hexdigest()]
    if isinstance(item, np.dtype):
        return [str(item)]  # with a record's names, types and offsets
    if isinstance(item, tuple | list):
        return list(item)
    if isinstance(item, Mapping):
        return list(item.items())
    if isinstance(item, set | frozenset):
        return sorted(item, key=repr)
    if isinstance(item, partial):
        return [item.func, item.args, item.keywords]
    if isinstance(item, MethodType):
        return [item.__func__, item.__self__]
    if isinstance(item, property):
        return [item.fget]
    if isinstance(item, cached_property):
        return [item.func]
    if is_library(type(item)) and hasattr(item, "__wrapped__"):  # intrinsics, static methods
        return [item.__wrapped__]
    if is_library(type(item)) and type(item).__name__ != "SimpleNamespace":
        return [_ADDRESS.sub("", repr(item))]
    # The state as pickle sees it includes slots, and the number in a subclass of float.
    return [object.__getstate__(item), getattr(item, "__getnewargs__", tuple)()]
