"""What users have taught numba, with `@overload`, `@register_jitable` and their like.

Such code is in no kernel's globals: numba finds it in its registries, by the function or the
attribute that it implements.
"""

from typing import NamedTuple

from numba.core import imputils
from numba.core.typing import templates

from pbrl_gym.jit.origins import is_library


class Overload(NamedTuple):
    """One implementation of a function, or of an attribute with the name `target`."""

    target: object
    implementation: object
    options: object
    template: type | None = None
    """The class in which numba keeps what it has compiled of it."""


_found: list[Overload] = []
_read_so_far: dict[int, int] = {}


def users_overloads() -> list[Overload]:
    """All that are registered now, oldest first within each registry."""
    typing, lowering = templates.builtin_registry, imputils.builtin_registry
    for registry in (typing.functions, typing.attributes, lowering.functions, lowering.getattrs):
        # Registries only grow, and hold thousands of numba's own entries.
        unread = registry[_read_so_far.get(id(registry), 0) :]
        _read_so_far[id(registry)] = _read_so_far.get(id(registry), 0) + len(unread)
        _found.extend(each for each in map(_overload, unread) if each and _is_users(each))
    return _found


def is_overloaded(function: object) -> bool:
    """Whether numba has been told how to compile calls to this plain function."""
    return any(each.target is function for each in users_overloads())


def _overload(entry: type | tuple[object, object, object]) -> Overload | None:
    if isinstance(entry, tuple):
        implementation, target, signature = entry
        return Overload(target, implementation, signature)
    fields = vars(entry)
    if "_overload_func" not in fields:
        return None
    target = fields.get("_attr", fields["key"])
    options = fields.get("_jit_options"), fields.get("prefer_literal")
    return Overload(target, fields["_overload_func"].__func__, options, entry)


def _is_users(overload: Overload) -> bool:
    if not is_library(overload.implementation):
        return True
    # `register_jitable` implements a user's function with a wrapper of numba's.
    return overload.template is not None and not is_library(overload.target)
