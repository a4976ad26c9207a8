"""Keeping runs apart where an environment draws from generators that `reset(seed=...)` misses."""

import gc
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from pbrl_gym.adapters.layers import layers
from pbrl_gym.aliases import Env

GENERATORS = np.random.Generator, np.random.BitGenerator, np.random.RandomState, random.Random
_DEPTH = 8
_MOST_PARTS = 1000  # a container with more holds data
_ATOMS = int, float, str, bytes, type(None), np.ndarray, np.generic, type, ModuleType


@contextmanager
def private_randomness(seed: int) -> Iterator[None]:
    """Seed the global generators, which SB3 and some environments use, and then put them back."""
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state(legacy=False))  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed % 2**32)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(seed)
        yield


def reseed_generators(env: Env, *keys: int) -> None:
    """Give each generator that a new `env` holds a stream of its own, which `keys` pick.

    Copies of an environment, and those made with one fixed seed, would all draw the same numbers.
    """
    for number, generator in enumerate(_generators(env)):
        seed = int(np.random.SeedSequence([*keys, number]).generate_state(1)[0])
        if isinstance(generator, np.random.Generator):
            generator = generator.bit_generator
        if isinstance(generator, np.random.BitGenerator):
            generator.state = type(generator)(seed).state
        elif isinstance(generator, np.random.RandomState | random.Random):
            generator.seed(seed)
        else:
            generator.manual_seed(seed)


def _generators(env: Env) -> Iterator[Any]:
    """The generators within reach of the environment and its wrappers, but not the global ones."""
    torch = sys.modules.get("torch")
    kinds = (*GENERATORS, torch.Generator) if torch else GENERATORS
    shared = np.random.mtrand._rand, random.random.__self__, torch and torch.default_generator  # type: ignore[attr-defined]
    found: list[object] = list(layers(env))
    seen = {id(each): each for each in (*found, *shared)}
    for _ in range(_DEPTH):
        owners, found = found, []
        for part in (part for owner in owners for part in _parts(owner)):
            if id(part) not in seen and not isinstance(part, _ATOMS):
                seen[id(part)] = part
                if isinstance(part, kinds):
                    yield part
                else:
                    found.append(part)


def _parts(owner: object) -> list[object]:
    if isinstance(owner, FunctionType):  # without its module's globals
        return [owner.__closure__, owner.__defaults__]
    if isinstance(owner, list | tuple | dict | set) and len(owner) > _MOST_PARTS:
        return []
    if isinstance(attributes := getattr(owner, "__dict__", None), dict):
        return [*attributes.values(), *gc.get_referents(owner)]
    return gc.get_referents(owner)
