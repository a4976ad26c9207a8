"""Walking through nested `Tuple` and `Dict` spaces, and through their members."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from gymnasium import spaces

from pbrl_gym.aliases import Member, Space

Path = tuple[Hashable, ...]
"""The keys that lead to a part."""


def _children(space: Space) -> Iterable[tuple[Hashable, Space]]:
    if isinstance(space, spaces.Tuple):
        return enumerate(space.spaces)
    return space.items() if isinstance(space, spaces.Dict) else ()


def walk(space: Space, path: Path = ()) -> Iterator[tuple[Path, Space]]:
    """Each space at the bottom, with the keys to it."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, child in _children(space):
            yield from walk(child, (*path, key))
    else:
        yield path, space


def tuples(space: Space, path: Path = ()) -> Iterator[tuple[Path, int]]:
    """The keys to each `Tuple` space, with its length."""
    if isinstance(space, spaces.Tuple):
        yield path, len(space)
    for key, child in _children(space):
        yield from tuples(child, (*path, key))


def pick(member: Any, path: Path) -> Any:
    """The part of a nested member at `path`."""
    for key in path:
        member = member[key]
    return member


def assemble(space: Space, leaves: Iterator[Member]) -> Member:
    """The member of `space` whose parts, in `walk`'s order, are `leaves`."""
    if isinstance(space, spaces.Tuple):
        return tuple([assemble(child, leaves) for child in space.spaces])
    if isinstance(space, spaces.Dict):
        return {key: assemble(child, leaves) for key, child in space.spaces.items()}
    return next(leaves)
