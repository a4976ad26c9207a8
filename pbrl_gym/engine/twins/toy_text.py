"""The toy-text environments that publish a transition table, read from the instance."""

from collections.abc import Mapping
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from pbrl_gym.aliases import Env
from pbrl_gym.engine.twins.base import NoTwin, Twin
from pbrl_gym.engine.twins.pcg import draw
from pbrl_gym.engine.twins.releases import is_gymnasiums
from pbrl_gym.jit import kernel

_READ: WeakKeyDictionary[Env, tuple[object, tuple[np.ndarray, np.ndarray]]] = WeakKeyDictionary()
_MASKS: WeakKeyDictionary[Env, tuple[str, np.ndarray]] = WeakKeyDictionary()


class World(NamedTuple):
    state: np.ndarray
    generator: np.ndarray
    starts: np.ndarray
    """The cumulative probability of starting in each state."""
    firsts: np.ndarray
    """For each state and action, and one past the last: its first row in `outcomes`."""
    outcomes: np.ndarray
    """Rows of cumulative probability, next state, reward and termination."""
    actions: int


@kernel
def _sample(cumulative: np.ndarray, first: int, end: int, u: float) -> int:
    """The first entry above `u`, or `first` if there is none, as in Gymnasium."""
    low, high = first, end
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if cumulative[middle] > u else (middle + 1, high)
    return low if low < end else first


@kernel
def _reset(w: World, lane: int, observations: np.ndarray) -> None:
    state = _sample(w.starts, 0, len(w.starts), draw(w.generator, lane))
    w.state[lane], observations[0, lane] = state, state


@kernel
def _step(
    w: World, lane: int, action: int, observations: np.ndarray, exact: bool
) -> tuple[float, bool]:
    pair, u = w.state[lane] * w.actions + action, draw(w.generator, lane)
    first, end = w.firsts[pair], w.firsts[pair + 1]
    row = first
    for other in range(first, end):  # counting needs no branch, which chance would mispredict
        row += w.outcomes[other, 0] <= u
    row = row if row < end else first
    w.state[lane], observations[0, lane] = int(w.outcomes[row, 1]), w.outcomes[row, 1]
    return w.outcomes[row, 2], w.outcomes[row, 3] != 0


def _flatten(
    table: Mapping[int, Mapping[int, list[tuple[float, ...]]]], states: int, actions: int
) -> tuple[np.ndarray, np.ndarray]:
    rows, firsts = [], [0]
    for state in range(states):
        for action in range(actions):
            total = 0.0
            for probability, following, reward, ends in table[state][action]:
                if not isinstance(probability, float | int) or probability < 0:
                    raise ValueError(f"probability {probability!r}")
                total += probability
                rows.append((total, following, reward, ends))
            firsts.append(len(rows))
    outcomes = np.array(rows, float).reshape(len(rows), 4)
    known = np.isin(outcomes[:, 1], np.arange(states)).all()
    if not (known and np.diff(firsts).all() and np.isfinite(outcomes).all()):
        raise ValueError("an outcome is missing, infinite or no state")
    return np.array(firsts, np.int64), outcomes


class ToyText(Twin[World]):
    """`FrozenLakeEnv`, `CliffWalkingEnv`, and `TaxiEnv` with a passenger who is not fickle."""

    reset, step = staticmethod(_reset), staticmethod(_step)

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        if getattr(env, "fickle_passenger", False):
            raise NoTwin("a fickle passenger is not in its transition table")
        states, actions = int(env.observation_space.n), int(env.action_space.n)
        starts = np.asarray(env.initial_state_distrib)
        if starts.shape != (states,) or not (starts >= 0).all():
            raise NoTwin("its starting states are irregular")
        try:
            # Comparing with a copy is far quicker than reading the table at each `learn`.
            if env not in _READ or _READ[env][0] != (states, actions, env.P):
                table = {
                    state: {action: list(map(tuple, listed)) for action, listed in row.items()}
                    for state, row in env.P.items()
                }
                _READ[env] = (states, actions, table), _flatten(table, states, actions)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise NoTwin(f"its transition table is irregular: {error!r}") from error
        self._tables: tuple[Any, ...] = starts.cumsum().astype(float), *_READ[env][1], actions

    def world(self, generator: np.ndarray) -> World:
        return World(np.zeros(generator.shape[1], np.int64), generator, *self._tables)

    def load(self, world: World) -> None:
        if not 0 <= self.env.s < len(world.starts):
            raise ValueError(f"the environment's state {self.env.s} is not in its table")
        world.state[0] = self.env.s

    def store(self, world: World, action: int | np.float32) -> None:
        self.env.s, self.env.lastaction = int(world.state[0]), action

    def masks(self) -> np.ndarray:
        env = self.env
        method = getattr(type(env), "action_mask", None)
        written_in = getattr(method, "__globals__", {}).get("__name__", "")
        if "action_mask" in vars(env) or not is_gymnasiums(written_in):
            return super().masks()
        town = f"{env.desc.tobytes()}{env.locs}"  # all that Taxi's masks depend on
        if env not in _MASKS or _MASKS[env][0] != town:
            states = range(env.observation_space.n)
            _MASKS[env] = town, np.array([env.action_mask(state) for state in states], np.uint8)
        return _MASKS[env][1]
