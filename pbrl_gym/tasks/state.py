"""Where an environment has got to: enough to resume it, and to notice that it has been moved."""

from collections.abc import Callable, Mapping
from typing import Protocol, TypedDict, cast

from pbrl_gym.adapters.layers import layers
from pbrl_gym.aliases import Env, Keywords
from pbrl_gym.tasks.access import EnvOrVector, members


class _Counting(Protocol):
    def saved_counters(self) -> Keywords: ...

    def restore_counters(self, counters: Keywords) -> None: ...


class EnvState(TypedDict):
    """An environment's generator, and the counters of our own environments and wrappers."""

    generator: Mapping[str, object] | None
    counters: dict[str, Keywords]


def _counting(env: Env) -> dict[str, _Counting]:
    found = (layer for layer in layers(env) if hasattr(type(layer), "saved_counters"))
    return {type(layer).__name__: cast(_Counting, layer) for layer in found}


def saved_state(env: Env) -> EnvState:
    """The state of `env` between two episodes."""
    bits = getattr(env.unwrapped._np_random, "bit_generator", None)
    return {
        "generator": None if bits is None else bits.state,
        "counters": {name: layer.saved_counters() for name, layer in _counting(env).items()},
    }


def restore_state(env: Env, state: EnvState) -> None:
    """Put `env` where `saved_state` found another."""
    try:
        if (generator := state["generator"]) is not None:
            bits = env.unwrapped.np_random.bit_generator
            if type(bits).__name__ != generator["bit_generator"]:
                raise ValueError(f"it used a {generator['bit_generator']} generator")
            bits.state = generator
        for name, layer in _counting(env).items():
            if name in state["counters"]:
                layer.restore_counters(state["counters"][name])
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"cannot resume the saved model's environment: {error}") from error


def step_counts(env: EnvOrVector) -> Callable[[], list[int]]:
    """A quick function that reads the first environment's time limits and monitors."""
    counters = [
        (vars(layer), name)
        for first in members(env)[:1]
        for layer in layers(first)
        for name in ("_elapsed_steps", "total_steps")
        if isinstance(vars(layer).get(name, ()), int | None)
    ]
    return lambda: [attributes[name] for attributes, name in counters]


def progress_marker(env: EnvOrVector) -> str:
    """Text that changes whenever the environment is reset or stepped, as far as can be seen."""
    return f"{[saved_state(first) for first in members(env)[:1]]}{step_counts(env)()}"
