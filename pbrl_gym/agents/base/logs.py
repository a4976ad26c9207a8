"""Training logs, under Stable-Baselines3's key names."""

import time
from typing import Protocol

import numpy as np

from pbrl_gym.engine.session import Session
from pbrl_gym.files import PathLike
from pbrl_gym.interop import sb3


class Logger(Protocol):
    """The part of SB3's logger that training uses."""

    def record(self, key: str, value: object, exclude: str | None = None) -> None:
        """Hold a value for the next `dump`."""

    def dump(self, step: int = 0) -> None:
        """Write the values, and forget them."""

    def close(self) -> None:
        """Close any files."""


class PlainLogger(Logger):
    """Prints on one line, if verbose, for programs that do not load SB3 and torch."""

    def __init__(self, verbose: int) -> None:
        self.verbose = verbose
        self.name_to_value: dict[str, object] = {}

    def record(self, key: str, value: object, exclude: str | None = None) -> None:
        self.name_to_value[key] = value

    def dump(self, step: int = 0) -> None:
        if self.verbose:
            shown = (
                f"{key}={value:.6g}" if isinstance(value, float) else f"{key}={value}"
                for key, value in self.name_to_value.items()
            )
            print(*shown, sep="  ", flush=True)
        self.name_to_value.clear()

    def close(self) -> None:
        pass


class Logs:
    """A model's logger, and the clock of its current `learn` call."""

    def __init__(self) -> None:
        self.chosen: Logger | None = None
        """The logger that the user set."""
        self._made: Logger | None = None
        self._began, self._first_step = time.perf_counter(), 0

    def logger(self, verbose: int) -> Logger:
        """The logger in use: SB3's if the program has loaded SB3."""
        if self.chosen is not None:
            return self.chosen
        if self._made is None:
            self._made = sb3.console_logger(verbose) or PlainLogger(verbose)
        return self._made

    def begin(
        self, verbose: int, folder: PathLike | None, name: str, new_run: bool, first_step: int
    ) -> bool:
        """Start a `learn` call, for TensorBoard too if there is a `folder`. Whether it is seen."""
        self._began, self._first_step = time.perf_counter(), first_step
        if self._made is not None:
            self._made.close()
        self._made = None
        if self.chosen is None and folder is not None:
            self._made = sb3.tensorboard_logger(verbose, str(folder), name, new_run)
        return bool(verbose) or self.chosen is not None or self._made is not None

    def dump(self, verbose: int, label: str, session: Session) -> None:
        """Write the rule, the means over the last 100 episodes, and the counts."""
        logger, steps, history = self.logger(verbose), session.steps, session.history
        seconds = time.perf_counter() - self._began
        logger.record("train/agent", label, exclude="tensorboard")
        if episodes := history.summaries():
            logger.record("rollout/ep_rew_mean", float(np.mean([each["r"] for each in episodes])))
            logger.record("rollout/ep_len_mean", float(np.mean([each["l"] for each in episodes])))
        if successes := history.successes.copy():
            logger.record("rollout/success_rate", float(np.mean(successes)))
        logger.record("time/episodes", len(history), exclude="tensorboard")
        logger.record("time/fps", int((steps - self._first_step) / max(seconds, 1e-9)))
        logger.record("time/time_elapsed", int(seconds), exclude="tensorboard")
        logger.record("time/total_timesteps", steps, exclude="tensorboard")
        logger.dump(step=steps)

    def __reduce__(self) -> tuple[object, ...]:
        return Logs, ()  # loggers hold open files
