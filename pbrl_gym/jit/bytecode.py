"""The names that a function's bytecode uses."""

from dis import get_instructions, opmap
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

_EXTENDED_ARG, _LOAD_GLOBAL = opmap["EXTENDED_ARG"], opmap["LOAD_GLOBAL"]
_IMPORT_NAME = opmap["IMPORT_NAME"]


class Names(NamedTuple):
    """Names in the order of their first use, those of inner functions included."""

    globals: tuple[str, ...]
    imports: tuple[str, ...]
    """Modules, with the leading dots of a relative import."""
    attributes: tuple[str, ...]
    """Every name that may be an attribute's."""


def _imports(code: CodeType) -> list[str]:
    steps = [each for each in get_instructions(code) if each.opcode != _EXTENDED_ARG]
    # An import follows two constants: its number of dots, and the names that it takes.
    return [
        "." * dots.argval + step.argval
        for dots, step in zip(steps, steps[2:], strict=False)
        if step.opcode == _IMPORT_NAME
    ]


@lru_cache(1024)
def names_in(code: CodeType) -> Names:
    """What `code` looks up. The bytes are read directly: `get_instructions` is slow."""
    globals_, attributes = [], list(code.co_names)
    imports = _imports(code) if _IMPORT_NAME in code.co_code[::2] else []
    extension = 0
    for operation, low_byte in zip(code.co_code[::2], code.co_code[1::2], strict=True):
        argument = extension | low_byte
        extension = argument << 8 if operation == _EXTENDED_ARG else 0
        if operation == _LOAD_GLOBAL:
            globals_.append(code.co_names[argument >> 1])  # the lowest bit is a flag
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner = names_in(constant)
            globals_ += inner.globals
            imports += inner.imports
            attributes += inner.attributes
        elif isinstance(constant, str) and constant.isidentifier():  # as in getattr(x, "gain")
            attributes.append(constant)
    return Names(*(tuple(dict.fromkeys(names)) for names in (globals_, imports, attributes)))
