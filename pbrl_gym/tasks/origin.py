"""The id and keywords that rebuild the environment that a model trained on.

An environment's spec does not show a parameter that was set after it was made. So a digest of each
attribute is kept with the id, and is held against a new environment when the origin is asked for.
Saving a model thereby never builds a second environment, which may be an apparatus.
"""

import dis
import hashlib
import math
import pickle
from contextlib import suppress
from functools import cache
from types import CodeType, FunctionType
from typing import Any, TypedDict

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker

from pbrl_gym.adapters.layers import layers
from pbrl_gym.aliases import Env, Keywords
from pbrl_gym.tasks.access import make_env

_MOST_ITEMS = 100_000
_MOST_BYTES = 2**22  # of one attribute: a data set is known well enough by its start
_UNRELATED = frozenset(
    {"env", "spec", "render_mode", "metadata", "_metadata", "_cached_spec", "_saved_kwargs"}
    | {"_ezpickle_args", "_ezpickle_kwargs", "_np_random", "_np_random_seed"}
)
_MOVES = "step", "reset", "render", "close"
_GROWERS = frozenset({"append", "appendleft", "extend", "add", "update", "clear", "pop", "fill"})


class Origin(TypedDict):
    """The arguments of `gym.make`."""

    id: str
    kwargs: Keywords


class Record(Origin, total=False):
    """An origin as a model file holds it, not yet checked."""

    layers: list[tuple[str, dict[str, str]]]
    """Each wrapper's and the environment's class, with a digest of each of its parameters."""


class Snapshot:
    """An environment's attributes at one moment. It is quick to take, as it copies no value."""

    def __init__(self, env: Env) -> None:
        self._env = env
        self._layers = [
            (type(layer), vars(layer).copy())
            for layer in layers(env)
            if type(layer) not in (OrderEnforcing, PassiveEnvChecker)
        ]

    def digests(self) -> list[tuple[str, dict[str, str]]]:
        """`Record.layers`."""
        return [(kind.__name__, _parameters(kind, found)) for kind, found in self._layers]

    def record(self) -> Record | None:
        """The environment's record, or None if its spec already shows that no id rebuilds it."""
        spec = self._env.spec
        registered = gym.registry.get(spec.id) if spec is not None else None
        if spec is None or registered is None:
            return None
        if spec.additional_wrappers != registered.additional_wrappers:
            return None
        kwargs = {name: value for name, value in spec.kwargs.items() if name != "render_mode"}
        kwargs["max_episode_steps"] = spec.max_episode_steps
        if spec.max_episode_steps is None and registered.max_episode_steps is not None:
            kwargs["max_episode_steps"] = -1  # None would bring the registered limit back
        if _items(kwargs) > _MOST_ITEMS:
            return None
        return {"id": spec.id, "kwargs": kwargs, "layers": self.digests()}


def differences(record: Record, env: Env) -> list[str]:
    """The parameters in which `env` is not the environment of `record`."""
    if "layers" not in record:
        return []
    found = Snapshot(env).digests()
    if [name for name, _ in found] != [name for name, _ in record["layers"]]:
        return ["wrappers"]
    changed = []
    for (_, then), (_, now) in zip(record["layers"], found, strict=True):
        changed += [name for name, digest in then.items() if now.get(name, digest) != digest]
        # An attribute that hides one of the class, such as a constant or a method.
        changed += [name[1:] for name in then.keys() - now.keys() if name.startswith("^")]
    return sorted(name.lstrip("^") for name in changed)


def verified(record: Record | None) -> Origin | None:
    """The record's origin if it rebuilds the environment, which is made once to find out."""
    # Only a registered id: `module:Id` would let a file import a module.
    if record is None or record["id"] not in gym.registry:
        return None
    try:
        env = make_env(record["id"], **record["kwargs"])
    except (TypeError, ValueError):
        return None
    with env:
        changed = differences(record, env)
    return None if changed else {"id": record["id"], "kwargs": record["kwargs"]}


def _parameters(kind: type, attributes: dict[str, object]) -> dict[str, str]:
    """A digest of each attribute that running the environment does not change."""
    digests = {}
    for name in attributes.keys() - _UNRELATED - _state_names(kind):
        hides = hasattr(kind, name) and not hasattr(getattr(kind, name), "attrname")
        digests["^" * hides + name] = _digest(attributes[name])
    return digests


@cache
def _state_names(kind: type) -> frozenset[str]:
    """The attributes that `step`, `reset` and the methods that they name assign or add to."""
    names: set[str] = set()
    methods, seen = list(_MOVES), set(_MOVES)
    for method in methods:
        found = (vars(base).get(method) for base in kind.__mro__)
        codes = [each.__code__ for each in found if isinstance(each, FunctionType)]
        for code in codes:
            codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
            methods += set(code.co_names) - seen - {"__init__"}
            seen.update(code.co_names)
            before = None
            for instruction in dis.get_instructions(code):
                if instruction.opname == "STORE_ATTR":
                    names.add(instruction.argval)
                elif (
                    before and instruction.opname != "LOAD_CONST" and instruction.argval in _GROWERS
                ):
                    names.add(before)
                before = instruction.argval if instruction.opname == "LOAD_ATTR" else None
    return frozenset(names)


class _Digester(pickle.Pickler):
    """Hashes the pickle of a value, with stand-ins for what would differ between processes."""

    def __init__(self) -> None:
        self.hash, self._room = hashlib.sha256(), _MOST_BYTES
        super().__init__(self, protocol=4)
        self.fast = True  # no memo, which would tell shared objects from equal ones

    def write(self, data: bytes) -> None:
        self.hash.update(data)
        self._room -= len(data)
        if self._room < 0:
            raise OverflowError

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, gym.Space):
            return str, (repr(value),)
        if isinstance(value, FunctionType):
            return str, (value.__qualname__,)
        if isinstance(value, np.ndarray) and value.dtype.kind != "O":
            sample = value.flat[:: 1 + value.nbytes // _MOST_BYTES]
            return str, (f"{value.shape}{hashlib.sha256(sample.tobytes()).hexdigest()}",)
        if isinstance(value, np.random.Generator | np.random.RandomState | gym.Env):
            return str, (type(value).__name__,)
        return NotImplemented


def _digest(value: object) -> str:
    digester = _Digester()
    with suppress(Exception):  # what cannot be pickled is known by as much as could be
        digester.dump(sorted(map(repr, value)) if isinstance(value, set | frozenset) else value)
    return digester.hash.hexdigest()[:12]


def _items(value: object) -> float:
    """How many numbers and texts `value` holds, or infinity if a model file cannot hold it."""
    if isinstance(value, dict | list | tuple):
        return sum(map(_items, value.items() if isinstance(value, dict) else value))
    if isinstance(value, np.ndarray | np.generic):
        return value.size if value.dtype.kind in "biuf" else math.inf
    if isinstance(value, str):
        return 1 + len(value) / 100
    return 1 if value is None or isinstance(value, int | float) else math.inf
