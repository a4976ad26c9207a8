"""Training on one Gymnasium environment: in Python, or on its compiled twin."""

from collections.abc import Callable
from numbers import Number

import numpy as np

from pbrl_gym.adapters.masks import mask_finder, missing_mask
from pbrl_gym.adapters.reward_tap import RewardTap
from pbrl_gym.aliases import Env, Info, Member
from pbrl_gym.engine.learner import Arrays
from pbrl_gym.engine.loops.driver import Driver, Watcher
from pbrl_gym.engine.session import Progress, Session, train
from pbrl_gym.engine.status import CONTINUES, ENDED, IDLE, STARTED, STEPPED
from pbrl_gym.engine.twins import TwinStack
from pbrl_gym.engine.twins.stage import reset_lane, show_mask, stage_of, step_slots
from pbrl_gym.engine.workspace import Workspace, slots_of
from pbrl_gym.jit import UNBOUND
from pbrl_gym.sources.base import HIGHEST
from pbrl_gym.spaces.grid import Grid
from pbrl_gym.spaces.layout import Writer

_SCALARS = float, int, np.bool_, np.floating, np.integer

RuleMemory = UNBOUND  # `Learner.compile` fills it in


def _python_tick(
    arrays: Arrays,
    event: int,
    reward: float,
    paid: float,
    terminated: bool,
    truncated: bool,
    act: bool,
) -> int:
    """The Python loop's one call for each step."""
    memory, grid = RuleMemory(*arrays[0]), Grid(*arrays[1])
    at, progress = Workspace(*arrays[2]), Progress(*arrays[3])
    slots = slots_of(at)
    slots.reward[0], slots.paid[0] = reward, paid
    slots.terminated[0], slots.truncated[0] = terminated, truncated
    return train(memory, grid, at, slots, progress, 0, event, act)


def _run_twin(arrays: Arrays, staged: Arrays, event: int, steps: int, episodes: int) -> int:
    """Train from `event` until `steps` are taken or `episodes` are in the log. Gives a status."""
    memory, grid = RuleMemory(*arrays[0]), Grid(*arrays[1])
    at, progress = Workspace(*arrays[2]), Progress(*arrays[3])
    slots, stage = slots_of(at), stage_of(staged)
    while True:
        status = train(memory, grid, at, slots, progress, 0, event, steps > 0)
        if status == CONTINUES and steps > 0:
            step_slots(stage, at, slots, range(1), True)
            event, steps = STEPPED, steps - 1
        elif status == ENDED and steps > 0 and progress.counts[0].logged < episodes:
            reset_lane(stage, at.observations, 0)
            show_mask(stage, at, 0)
            event = STARTED
        else:
            return status


def checked_reward(reward: object, terminated: object, truncated: object) -> float:
    """The reward as a float. Compiled code would parse text, and take anything for a flag."""
    for name, value in ("reward", reward), ("terminated", terminated), ("truncated", truncated):
        if not isinstance(value, _SCALARS):
            array = np.asarray(value)
            if array.size != 1 or not (array.dtype.kind in "biuf" or isinstance(value, Number)):
                raise TypeError(f"{name} must be one number or bool, not {value!r:.40}")
    return float(reward if isinstance(reward, _SCALARS) else np.asarray(reward).item())


class SingleDriver(Driver):
    """Steps one environment. It is reset just before an episode's first step, never ahead."""

    def __init__(self, env: Env, seed: int | None, masked: bool) -> None:
        super().__init__(1, seed, masked)
        self.env = env
        self.twin: TwinStack | None = None
        """If set, it is stepped in the environment's place."""

    def run(self, session: Session, count: int, episodes: int, watch: Watcher | None) -> bool:
        session.prepare(count)
        write = session.learner.layout.writer(session.workspace.observations[:, 0])
        if self.twin is None:
            return self._run_python(session, write, count, episodes, watch)
        self._run_twin(session, write, self.twin, count, episodes)
        return True

    def _mask_writer(self, session: Session) -> Callable[[Member, Info], None] | None:
        if not self.masked:
            return None
        find, checked = mask_finder(self.env), session.learner.actions.mask
        target = session.workspace.given_masks[0]

        def write_mask(observation: Member, info: Info) -> None:
            if (mask := find(observation, info)) is None:
                raise missing_mask()
            target[:] = checked(mask)

        return write_mask

    def _reset(self, session: Session, write: Writer) -> tuple[Member, Info]:
        result = self.env.reset(seed=self.seed) if self.seed is not None else self.env.reset()
        self.seed = None
        if not (isinstance(result, tuple) and len(result) == 2):
            raise TypeError("reset() must return (observation, info), as in Gymnasium's API")
        try:
            write(result[0])
        except (LookupError, TypeError, ValueError) as error:
            raise ValueError(
                f"before step {session.steps + 1}, reset gave {result[0]!r:.80}, which does not "
                f"fit {self.env.observation_space}: {error}"
            ) from error
        return result

    def _run_python(
        self, session: Session, write: Writer, count: int, episodes: int, watch: Watcher | None
    ) -> bool:
        tick = session.entry(_python_tick, 0, 0.0, 0.0, False, False, False, MASKED=self.masked)
        read = session.learner.actions.reader(session.workspace.slots().parts[:, 0], builtin=True)
        write_mask, tap = self._mask_writer(session), RewardTap.under(self.env)
        step = self.env.step if tap is None else tap.step_outer
        lock, note = session.lock, session.history.note
        status = CONTINUES if self.running else ENDED
        self.running = self.moved = False  # an exception gives up the episode
        chosen, going = False, True
        for left in range(count - 1, -1, -1):
            if not chosen:
                if status == ENDED:
                    first = self._reset(session, write)
                    if write_mask is not None:
                        write_mask(*first)
                with lock:
                    status = tick(STARTED if status == ENDED else IDLE, 0, 0, False, False, True)
                if status != CONTINUES:
                    break
            action = read()
            observation, reward, terminated, truncated, info = step(action)
            # Choosing the next action within the update's call saves a call. It must not happen at
            # the end of a run, which would leave the random streams a step ahead.
            chosen = left > 0 and watch is None
            try:
                write(observation)
                if not (type(reward) is float and type(terminated) is type(truncated) is bool):
                    reward = checked_reward(reward, terminated, truncated)
                if write_mask is not None and not terminated:
                    write_mask(observation, info)
                paid = reward if tap is None else tap.reward.item()
            except (LookupError, TypeError, ValueError) as error:
                raise ValueError(
                    f"at step {session.steps + 1}, the environment gave observation "
                    f"{observation!r:.80} and reward {reward!r:.40}: {error}"
                ) from error
            with lock:
                status = tick(STEPPED, reward, paid, terminated, truncated, chosen)
            if status != CONTINUES:
                if status != ENDED:
                    break
                chosen, episodes = False, episodes - 1
                if info and note(info):
                    self.monitored = True
            if not chosen:
                if watch is not None:
                    going = watch(observation, action, reward, terminated, truncated, info)
                if not (going and episodes) or self.moved:
                    break
        if status > ENDED:
            session.refuse(status, 0)
        self.running = status == CONTINUES and not self.moved
        return going

    def _run_twin(
        self, session: Session, write: Writer, twin: TwinStack, count: int, episodes: int
    ) -> None:
        """The same on the twin, leaving the environment as those steps would have."""
        at, entropy, write_mask = session.workspace, twin.entropy, self._mask_writer(session)
        slots, first, self.monitored = at.slots(), session.steps, False
        while (before := session.steps) < first + count and (logged := session.logged) < episodes:
            event, self.running = IDLE if self.running else STARTED, False
            if event == STARTED:
                shown = self._reset(session, write)
                if write_mask is not None:
                    write_mask(*shown)
            if entropy is not None and before == first:
                at.signal[:count] = entropy.stream.rows(entropy.position, count)
            stage = twin.load()
            run = session.entry(_run_twin, stage, 0, 0, 0, CHANNEL=False, **twin.parts)
            stop = logged + 1 if twin.twin.resets_in_python else episodes
            with session.lock:
                try:
                    status = run(stage, event, first + count - before, stop)
                finally:
                    twin.store(session.steps - before, slots.length.item(0), slots.action.item(0))
            if status > ENDED:
                session.refuse(status, 0)
            self.running = status == CONTINUES
        if entropy is not None:  # the Python loop may take over from here
            samples = entropy.stream.rows(entropy.position, 1)[0]
            at.observations[-len(samples) :, 0] = samples / HIGHEST
