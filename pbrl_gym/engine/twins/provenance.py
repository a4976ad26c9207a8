"""Proof that the code an environment runs is the code that its twin was checked against.

The proof is a hash of the syntax of that code, without docstrings or annotations. A Gymnasium
release that changes it runs in Python until the twin tests pass on it and its hash is added here.
"""

import ast
import hashlib
import inspect
import sys
import textwrap
from collections.abc import Iterator
from functools import cache
from types import CodeType

from pbrl_gym.engine.twins.base import NoTwin
from pbrl_gym.engine.twins.releases import is_gymnasiums

_TOY_TEXT = ("step", "reset", "categorical_sample")
# For each class: the methods and module-level functions behind its steps, and their hashes in
# Gymnasium 1.2 to 1.4.
KNOWN: dict[str, tuple[tuple[str, ...], set[str]]] = {
    "CartPoleEnv": (("step", "reset"), {"d8a848b55114"}),
    "MountainCarEnv": (("step", "reset"), {"6ddf8c4de292"}),
    "Continuous_MountainCarEnv": (("step", "reset"), {"62d9fba6b459"}),
    "PendulumEnv": (("step", "reset", "_get_obs", "angle_normalize"), {"8586ed2b76b6"}),
    "AcrobotEnv": (
        ("step", "reset", "_get_ob", "_terminal", "_dsdt", "wrap", "bound", "rk4"),
        {"71a470a2f25b"},
    ),
    "FrozenLakeEnv": (_TOY_TEXT, {"8d7b18c05f0c"}),
    "CliffWalkingEnv": (_TOY_TEXT, {"8d7b18c05f0c"}),
    "TaxiEnv": (_TOY_TEXT, {"14b3a46b068d", "a7cf1c8682cb"}),
    "TimeLimit": (("step", "reset"), {"3f824e3dfe0f"}),
    "OrderEnforcing": (("step", "reset"), {"1bb44219eb58"}),
    "PassiveEnvChecker": (("step", "reset"), {"efc748869a4c", "881103438f66"}),
}
_OWN_METHODS = ("step", "reset", "observation")
_IGNORED = {"annotation", "returns", "type_comment", "type_params", "ctx", "kind"}
_UNREADABLE = "unreadable"


def is_checked(layer: object) -> bool:
    """Whether this environment or wrapper runs the code that its twin was checked against.

    False means that Gymnasium's own code differs. A user's change raises `NoTwin`.
    """
    kind: type = type(layer)
    ours = kind.__module__.startswith("pbrl_gym.")
    names = _OWN_METHODS if ours else KNOWN[kind.__name__][0]
    if any(name in vars(layer) for name in names):
        raise NoTwin(f"a method of its {kind.__name__} has been replaced")
    if ours:
        codes = [_code(kind, name) for name in names if hasattr(kind, name)]
        if all(code is not None and code.co_filename in _files(kind) for code in codes):
            return True
    elif (found := fingerprint(kind)) in KNOWN[kind.__name__][1]:
        return True
    elif not any(_is_patched(kind, name) for name in names):
        removed = any(_function(kind, name) is None for name in names)
        if removed or found != _UNREADABLE:  # an install without source files is no new release
            return False
    raise NoTwin(f"the code of {kind.__name__} is not what its twin was checked against")


def fingerprint(kind: type) -> str:
    """The hash of the code behind a Gymnasium class's steps."""
    return _hash(tuple(_code(kind, name) for name in KNOWN[kind.__name__][0]))


@cache
def _files(kind: type) -> set[str]:
    return {inspect.getfile(base) for base in kind.__mro__ if base is not object}


def _function(kind: type, name: str) -> object:
    return getattr(kind, name, None) or getattr(sys.modules[kind.__module__], name, None)


def _code(kind: type, name: str) -> CodeType | None:
    return getattr(_function(kind, name), "__code__", None)


def _is_patched(kind: type, name: str) -> bool:
    function = _function(kind, name)
    # `functools.wraps` copies `__module__`, but a function's globals show where it was written.
    written_in = getattr(function, "__globals__", {}).get("__name__", "")
    return function is not None and not is_gymnasiums(written_in)


@cache
def _hash(codes: tuple[CodeType | None, ...]) -> str:
    if None in codes:
        return _UNREADABLE
    try:
        trees = [ast.parse(textwrap.dedent(inspect.getsource(code))) for code in codes if code]
    except (OSError, TypeError, SyntaxError):
        return _UNREADABLE
    return hashlib.sha256(" ".join(_words(trees)).encode()).hexdigest()[:12]


def _words(node: object) -> Iterator[str]:
    if isinstance(node, list):
        yield "["
        for item in node:
            if not (isinstance(item, ast.Expr) and isinstance(item.value, ast.Constant)):
                yield from _words(item)
        yield "]"
    elif isinstance(node, ast.JoinedStr):  # a message, parsed differently by each Python
        yield "text"
    elif isinstance(node, ast.AST):
        yield type(node).__name__
        for name, value in ast.iter_fields(node):
            if name not in _IGNORED:
                yield from _words(value)
    else:
        yield repr(node)
