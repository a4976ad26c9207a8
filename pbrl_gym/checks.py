"""Checks on arguments, made once where they enter the package."""

import importlib
import math
from collections.abc import Collection
from numbers import Real
from types import ModuleType
from typing import SupportsInt, cast


def number(
    name: str,
    value: object,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    strict: bool = False,
) -> float:
    """Return `value` as a finite float in [low, high], or in (low, high] if `strict`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    result = float(value)
    if not (math.isfinite(result) and low <= result <= high) or (strict and result == low):
        opening = "(" if strict or low == -math.inf else "["
        closing = ")" if high == math.inf else "]"
        raise ValueError(f"{name} must be in {opening}{low:g}, {high:g}{closing}, not {value!r}")
    return result


def count(name: str, value: object, low: int = 0, high: float = math.inf) -> int:
    """Return `value` as an int in [low, high]. Whole floats such as 1e4 are accepted."""
    if not number(name, value).is_integer():
        raise ValueError(f"{name} must be a whole number, not {value!r}")
    whole = int(cast(SupportsInt, value))  # a large integer would not survive as a float
    if whole < low:
        raise ValueError(f"{name} must be at least {low:,}, not {value!r}")
    if whole > high:
        raise ValueError(f"{name} is {whole:,}, past the limit of {int(high):,}")
    return whole


def choice(name: str, value: object, options: Collection[str]) -> str:
    """Return `value` if it is one of `options`."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value


def extra(module: str, name: str, purpose: str) -> ModuleType:
    """Import `module`, or say in one line how to install the extra that holds it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f'{purpose} needs the {name} extra: run pip install ".[{name}]" in a clone of pbrl-gym'
        ) from error
