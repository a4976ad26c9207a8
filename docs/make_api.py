"""Write api.md from the public names' docstrings."""

import importlib
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

MODULES = ("agents", "sources", "wrappers", "envs", "experiments", "engine")
PAGE = Path(__file__).with_name("api.md")


def _signature(item: Any) -> str:
    found = inspect.signature(item).parameters.values()
    bare = [
        each.replace(annotation=each.empty)
        for each in found
        if each.name not in ("self", "refused")
    ]
    return str(inspect.Signature(bare))


def _entry(level: int, name: str, item: Any) -> Iterator[str]:
    item = getattr(item, "py_func", item)
    yield f"{'#' * level} `{name}`"
    called = f"{name}{_signature(item)}\n\n" if callable(item) else ""
    yield f"```text\n{called}{inspect.getdoc(item)}\n```"


def _members(name: str, kind: type) -> Iterator[str]:
    # `Agent` is put together from a class for each of its jobs.
    parts = [base for base in kind.__mro__[::-1] if base.__module__.startswith("pbrl_gym.")]
    declared = parts if name == "Agent" else [kind]
    for member, item in (each for part in declared for each in vars(part).items()):
        own = isinstance(item, property | classmethod) or inspect.isfunction(item)
        if own and not member.startswith("_") and item.__doc__:
            yield from _entry(4, f"{name}.{member}", getattr(kind, member))
    if "Settings" in vars(kind) and name != "Agent":
        yield from _entry(4, f"{name}.Settings", vars(kind)["Settings"])


def render() -> str:
    """The page's text."""
    parts = ["# API reference", "Made from the docstrings by `docs/make_api.py`."]
    for path in MODULES:
        module = importlib.import_module(f"pbrl_gym.{path}")
        parts += [f"## `{module.__name__}`", str(module.__doc__)]
        for name in module.__all__:
            if callable(item := getattr(module, name)):
                parts += _entry(3, name, item)
                parts += _members(name, item) if isinstance(item, type) else ()
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
