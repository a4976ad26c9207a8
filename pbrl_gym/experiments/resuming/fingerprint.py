"""A digest of a job's inputs, which is the same in another process only if they are.

A pickle will not do: it names classes without their code, and varies from process to process.
"""

import copyreg
import dis
import hashlib
import os
import random
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Literal

import gymnasium as gym
import numpy as np

from pbrl_gym.experiments.resuming.code_version import code_version, file_digest, is_library
from pbrl_gym.sources import Source

Place = Literal["argument", "script", "module"]
"""Where a value was met: among the arguments, or in the code of a script or of a user's module."""

_ENTRY_POINT = re.compile(r"([A-Za-z_][\w.]*):([\w./-]+)")
# Python's own entries in a class, which vary between processes and do not affect what it does.
_BOOKKEEPING = {
    "__doc__",
    "__dict__",
    "__weakref__",
    "__slotnames__",
    "_abc_impl",
    "__firstlineno__",
}
# These differ in every process, and a module's source says how it sets them up.
_PROCESS_STATE = (np.random.Generator, np.random.RandomState, random.Random, type(os.environ))


class UnidentifiableError(TypeError):
    """An input's content cannot be read, so nothing shows that a later one is the same."""


def fingerprint(value: object) -> str:
    """A digest of `value`'s content, with the code it holds and the files that it names."""
    try:
        return _Reader().digest(value, "argument").hex()
    except (RecursionError, OSError) as error:
        raise UnidentifiableError(f"an input cannot be read ({error})") from error


class _Reader:
    def __init__(self) -> None:
        # Each value is held, so that no other takes its id.
        self._seen: dict[tuple[int, Place], tuple[object, bytes]] = {}
        self._depth = 0
        self._version = cache(code_version)
        self._is_library = cache(is_library)

    def digest(self, value: object, place: Place) -> bytes:
        if value is None or value is ... or type(value) in (bool, int, float, complex, bytes):
            return hashlib.sha256(repr(value).encode()).digest()
        if type(value) is str:  # whether equal strings are one object varies, so they are not held
            named = self._named_by(value, place)
            tail = self.digest(named, place) if named else b""
            return hashlib.sha256(ascii(value).encode() + tail).digest()
        key = id(value), place
        if key not in self._seen:
            self._seen[key] = value, b"cycle to depth %d" % self._depth
            self._depth += 1
            parts, inner = self._parts(value, place)
            total = hashlib.sha256(type(value).__qualname__.encode())
            for part in parts:
                total.update(self.digest(part, inner))
            self._depth -= 1
            self._seen[key] = value, total.digest()
        return self._seen[key][1]

    def _named_by(self, text: str, place: Place) -> list[object]:
        """The registered environment, the code or the file that a string stands for."""
        named: list[object] = []
        if text in gym.registry:
            named.append(gym.registry[text])
        if match := _ENTRY_POINT.fullmatch(text):
            module, name = match.groups()
            named.append(self._version(module))
            if not self._is_library(module):
                named.append(getattr(sys.modules.get(module), name, None))
        # A file that code names may as well be its log, which would never match again.
        if place == "argument" and os.path.isfile(text):
            named.append(bytes.fromhex(file_digest(Path(text))))
        return named

    def _parts(self, value: object, place: Place) -> tuple[list[object], Place]:
        if isinstance(value, ModuleType):
            return self._module(value), "module"
        if isinstance(value, type):
            return self._class(value), self._place_of(value.__module__)
        if isinstance(value, FunctionType):
            module = value.__globals__.get("__name__") or "__main__"
            return self._function(value, module), self._place_of(module)
        if isinstance(value, set | frozenset):
            return [*sorted(self.digest(member, place) for member in value)], place
        if place == "module" and isinstance(value, _PROCESS_STATE):
            return [], place
        try:
            return _content(value), place
        except Exception as error:  # `__reduce__` may raise anything
            if place == "module":  # a lock or an open file, which the module's source accounts for
                return [type(value)], place
            raise UnidentifiableError(
                f"the content of a {type(value).__name__} among the inputs cannot be read"
            ) from error

    def _place_of(self, module: str) -> Place:
        has_source = not self._is_library(module) and self._version(module)
        return "module" if has_source else "script"

    def _module(self, module: ModuleType) -> list[object]:
        parts: list[object] = [module.__name__, self._version(module.__name__)]
        if not self._is_library(module.__name__):
            parts.append({k: v for k, v in vars(module).items() if not k.startswith("__")})
        return parts

    def _class(self, kind: type) -> list[object]:
        parts: list[object] = [kind.__module__, kind.__qualname__, self._version(kind.__module__)]
        # The source is not enough: a script may have set an attribute, or imported an older text.
        if not self._is_library(kind.__module__):
            members = {k: v for k, v in vars(kind).items() if k not in _BOOKKEEPING}
            parts += [kind.__bases__, members]
        return parts

    def _function(self, function: FunctionType, module: str) -> list[object]:
        code = function.__code__
        parts: list[object] = [module, function.__qualname__, self._version(module)]
        if self._is_library(module) and "<" not in code.co_qualname:  # neither local nor a lambda
            return parts
        parts += [code, function.__defaults__, function.__kwdefaults__]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # a variable that has no value yet
                parts.append(cell.cell_contents)
        if not self._is_library(module):
            for step in _instructions(code):
                if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                    parts.append(function.__globals__.get(step.argval))
                elif step.opname == "IMPORT_NAME":
                    parts.append(self._version(step.argval))
        return parts


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _content(value: object) -> list[object]:
    """The simpler values that `value` is made of."""
    if isinstance(value, list | tuple) and type(value) in (list, tuple):
        return list(value)
    if isinstance(value, dict | MappingProxyType) and type(value) in (dict, MappingProxyType):
        return [part for pair in value.items() for part in pair]
    if type(value) is np.ndarray and not value.dtype.hasobject:
        data = np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
        return [str(value.dtype), value.shape, hashlib.sha256(data).digest()]
    if isinstance(value, CodeType):
        names = value.co_names, value.co_varnames, value.co_freevars
        return [value.co_code, value.co_exceptiontable, value.co_consts, names]
    if isinstance(value, os.PathLike):
        return [os.fspath(value)]
    if isinstance(value, Source):  # its private attributes are caches, filled by use
        public = {k: v for k, v in vars(value).items() if not k.startswith("_")}
        return [type(value), value.arguments(), public]
    if isinstance(value, gym.utils.EzPickle):  # its pickle leaves out a parameter set afterwards
        numbers = {k: v for k, v in vars(value).items() if isinstance(v, int | float | str)}
        return [type(value), value.__getstate__(), numbers]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, cached_property):
        return [value.func]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if callable(value) and hasattr(value, "py_func"):  # numba's pickle holds a random id
        return [value.py_func]
    return _as_pickled(value)


def _as_pickled(value: object) -> list[object]:
    """What a pickle would hold. None is written."""
    reducer = copyreg.dispatch_table.get(type(value))
    recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(recipe, str):  # a global, such as a built-in or a cached function
        return [getattr(value, "__module__", None), recipe, getattr(value, "__wrapped__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]
