"""One worker's share of a many-round run."""

import math
import uuid
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from pbrl_gym.adapters.layers import layers
from pbrl_gym.agents import Agent
from pbrl_gym.agents.base.trainer import Engine, find_twin
from pbrl_gym.aliases import Info, Keywords
from pbrl_gym.engine.loops.driver import run_in_stretches
from pbrl_gym.engine.loops.lockstep import Lockstep
from pbrl_gym.engine.loops.single import SingleDriver
from pbrl_gym.engine.tally import MEASURES, WINDOW, Tally, recorder
from pbrl_gym.envs import Bandit
from pbrl_gym.experiments.env_factory import EnvFactory
from pbrl_gym.experiments.rounds.trace_bank import TraceBank
from pbrl_gym.sources import Correlated, LaserChaos, Normal, Source, Stream, Surrogate, Uniform
from pbrl_gym.sources.base import TRACES
from pbrl_gym.tasks.randomness import private_randomness, reseed_generators
from pbrl_gym.wrappers import EntropyObservation

MAX_ARMS_LISTED = 16
_LOCKSTEP_CELLS = 2**24  # past this, the lanes' tables would only evict each other from the cache
_ROWS_A_FETCH = 4096  # fetching a round's own rows costs about as much as this many more on a tape


@dataclass(frozen=True, eq=False)
class Job:
    """Everything that a round's result depends on, besides its number."""

    agent: type[Agent]
    agent_kwargs: Keywords
    make_env: EnvFactory
    rounds: int
    episodes: int
    seed: int
    engine: Engine
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __hash__(self) -> int:
        return hash(self.token)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Job) and other.token == self.token

    def model(self, seed: int) -> Agent:
        """An untrained agent on a fresh environment."""
        return self.agent(self.make_env(), seed=seed, engine=self.engine, **self.agent_kwargs)


class RoundSums(NamedTuple):
    """The sums of consecutive rounds. Column 0 belongs to the first of them."""

    sums: np.ndarray
    variety: np.ndarray
    arm_rewards: np.ndarray
    totals: np.ndarray


def _is_simulated(source: Source) -> bool:
    """Whether the source is one of ours whose traces are short and follow from its `repr`."""
    if type(source) is Surrogate:
        return _is_simulated(source.source)
    return type(source) in (LaserChaos, Normal, Correlated, Uniform)


class Runner:
    """What the rounds of a job have in common. Running them changes none of it."""

    def __init__(self, job: Job) -> None:
        self.job, self.model = job, job.model(job.seed)
        model = self.model
        self.source: Source | None = getattr(model.settings, "source", None)
        self.stack = find_twin(job.engine, model.env, model.session.learner, model.masked)
        self.is_bandit = isinstance(model.env.unwrapped, Bandit)
        self.lanes = 1
        lanes = model.session.learner.rule.lanes
        if self.stack and lanes * model.n_states * model.n_actions <= _LOCKSTEP_CELLS:
            self.lanes = math.gcd(lanes, TRACES) if job.rounds * 4 >= lanes else 1
        limit = 1 if self.is_bandit else self.stack.limit if self.stack else math.inf
        self.most_steps = job.episodes * limit
        """The most steps that one round can take."""
        self._segment = self.source.bank_length / TRACES if self.source else 0
        self._width = model.session.learner.width
        self._bank: TraceBank | None = None
        self._channel_bank: TraceBank | None = None
        self._fetches = False
        """Whether each compiled round fetches its own rows, because a tape would cost more."""
        self._tape_rows = 1
        """The rows of the signal after which a compiled round wraps around to the first."""
        if self.source is not None:
            self._bank = TraceBank(self.source, self._width)
            reach = math.ceil(self._segment * min(job.rounds, TRACES)) + self.most_steps
            self._tape_rows = int(min(self.source.bank_length, reach))
            if not _is_simulated(self.source):  # it can be of any length
                self._channel_bank = TraceBank(self.source, self._width, closed=True)
                self._fetches = job.rounds * (self.most_steps + _ROWS_A_FETCH) < self._tape_rows

    def _draws(self, first: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Eight random words for each round, and its first row of the signal.

        Round r starts at a random place in trace r mod 32, and that is its group for errors.
        """
        counter = np.random.Philox(np.random.SeedSequence(self.job.seed), counter=2 * first)
        words = counter.random_raw(8 * count).reshape(count, 8)
        places = np.arange(first, first + count) % TRACES + (words[:, 5] >> 11) * 2.0**-53
        return words, (places * self._segment).astype(np.int64)

    @cached_property
    def _tape(self) -> np.ndarray:
        """Every row of the signal that a compiled round can read."""
        if self.source is None:
            return np.zeros((1, self._width), np.int16)
        read = _shared_tape if _is_simulated(self.source) else _read_tape
        return read(self.source, self.job.seed, self._width, self._tape_rows)

    def _stream(self) -> Stream:
        """The signal that all the rounds share."""
        assert self._bank is not None
        return Stream(self._bank, self.job.seed, self._width, aligned=True)

    def _signal(self) -> np.ndarray:
        """The compiled loop's rows: the tape or, if that is mostly unread, room for each lane's."""
        if self._fetches:
            return np.empty((self.lanes * int(self.most_steps), self._width), np.int16)
        return self._tape

    def _place(self, signal: np.ndarray, cursors: np.ndarray) -> np.ndarray:
        """Each lane's first row in `signal`, after fetching its rows if `signal` is no tape."""
        cursors = cursors % self._tape_rows
        if not self._fetches:
            return cursors
        stream, steps = self._stream(), int(self.most_steps)
        for rows, cursor in zip(np.split(signal, self.lanes), cursors.tolist(), strict=True):
            before_end = min(steps, self._tape_rows - cursor)
            rows[:before_end] = stream.rows(cursor, before_end)
            rows[before_end:] = stream.rows(0, steps - before_end)
        return steps * np.arange(self.lanes)

    def run(self, first: int, count: int) -> RoundSums:
        """Rounds `first` to `first + count`."""
        model, episodes, lanes = self.model, self.job.episodes, self.lanes
        columns = min(count, TRACES)
        arms = model.n_actions if self.is_bandit and model.n_actions <= MAX_ARMS_LISTED else 0
        sums = RoundSums(
            np.zeros((episodes, len(MEASURES) if self.is_bandit else 3, columns)),
            np.zeros((episodes // WINDOW, columns)),
            np.zeros((episodes, arms)),
            np.zeros(count),
        )
        signal = self._signal() if self.stack else np.zeros(0)
        loop = self.stack and Lockstep(model.session.learner, self.stack, lanes, signal)
        words, cursors = self._draws(first, count + lanes)
        for start in range(0, count, lanes):
            numbers = np.arange(start, start + lanes)
            tally = Tally(
                *sums[:3],
                column=numbers % columns,
                episode=np.where(numbers < count, 0, episodes),  # spare lanes record nothing
                total=np.zeros(lanes),
                seen=np.zeros((lanes, model.n_states), np.uint8),
            )
            if loop:
                memory = model.make_memory(lanes, lanes)
                loop.run(memory, words[numbers], self._place(signal, cursors[numbers]), tally)
            else:
                self._run_in_python(int(words[start, 0] >> 1), int(cursors[start]), tally)
            sums.totals[start : start + lanes] = tally.total[: count - start]
        return sums

    def _share_channel(self, model: Agent) -> None:
        """Keep an entropy channel to the bank. Each round's seed would have it make new traces."""
        if self._channel_bank is None:
            return
        for layer in layers(model.env):
            if isinstance(layer, EntropyObservation) and layer.entropy_source is self.source:
                layer.entropy_source = self._channel_bank

    def _run_in_python(self, seed: int, cursor: int, tally: Tally) -> None:
        model = self.job.model(seed)
        session = model.session
        if session.stream is not None:
            session.stream = self._stream()
            session.decisions = cursor
        self._share_channel(model)
        slots, seen, add = session.workspace.slots(), tally.seen[0], recorder(tally)

        def watch(
            _: object, __: object, ___: object, failed: bool, truncated: bool, info: Info
        ) -> bool:
            if 0 <= (state := slots.previous_state.item(0)) < len(seen):
                seen[state] = 1
            if failed or truncated:
                regret = info["regret"] if self.is_bandit else 0.0
                add(slots.total[0], slots.length[0], bool(failed), regret, slots.action[0])
                return tally.episode[0] < self.job.episodes
            return True

        driver = SingleDriver(model.env, seed, model.masked)
        reseed_generators(model.env, seed)
        with model.env, private_randomness(seed):
            run_in_stretches(session, driver, math.inf, watch=watch)


@lru_cache(1)
def runner_for(job: Job) -> Runner:
    """The job's runner, made once in each process."""
    return Runner(job)


def _read_tape(source: Source, seed: int, width: int, rows: int) -> np.ndarray:
    return Stream(source, seed, width, aligned=True).rows(0, rows)


# A search runs many jobs on one tape. Other sources can look equal and hold different samples.
_shared_tape = lru_cache(1)(_read_tape)
