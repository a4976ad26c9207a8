"""Training logs, under Stable-Baselines3's key names."""

import sys
import time
from typing import Any

import numpy as np

from pbrl_gym import checks
from pbrl_gym.interop import sb3


class PlainLogger:
    """The `record` and `dump` of SB3's logger, for programs that do not load SB3 and torch."""

    def __init__(self, verbose: int) -> None:
        self.verbose = verbose
        self.name_to_value: dict[str, Any] = {}

    def record(self, key: str, value: Any, exclude: Any = None) -> None:
        """Hold a value for the next `dump`."""
        self.name_to_value[key] = value

    def dump(self, step: int = 0) -> None:
        """Print the values on one line, if verbose, and forget them."""
        if self.verbose:
            shown = (
                f"{key}={value:.6g}" if isinstance(value, float) else f"{key}={value}"
                for key, value in self.name_to_value.items()
            )
            print(*shown, sep="  ", flush=True)
        self.name_to_value.clear()


class Logs:
    """A model's logger, and the clock of its current `learn` call."""

    def __init__(self) -> None:
        self.chosen: Any = None
        """The logger that the user set."""
        self._made: Any = None
        self._began, self._first_step = time.perf_counter(), 0

    def logger(self, verbose: int) -> Any:
        """The logger in use: SB3's if the program has loaded SB3."""
        if self.chosen is None and self._made is None:
            module = sb3.loaded("logger")
            if module is None:
                self._made = PlainLogger(verbose)
            else:
                outputs = [module.HumanOutputFormat(sys.stdout)] if verbose else []
                self._made = module.Logger(None, outputs)
        return self._made if self.chosen is None else self.chosen

    def begin(self, model: Any, name: str, new_run: bool) -> bool:
        """Start a `learn` call. Whether anything would see its logs."""
        self._began, self._first_step = time.perf_counter(), 0 if new_run else model.num_timesteps
        if self._made is not None and not isinstance(self._made, PlainLogger):
            self._made.close()
        self._made = None
        if self.chosen is None and model.tensorboard_log is not None:
            checks.extra("tensorboard", "sb3", "tensorboard_log")
            utils = checks.extra("stable_baselines3.common.utils", "sb3", "tensorboard_log")
            folder = str(model.tensorboard_log)
            self._made = utils.configure_logger(model.verbose, folder, name, new_run)
        return bool(model.verbose) or self.chosen is not None or self._made is not None

    def dump(self, model: Any) -> None:
        """Write the rule, the means over the last 100 episodes, and the counts."""
        logger, steps = self.logger(model.verbose), model.num_timesteps
        seconds = time.perf_counter() - self._began
        logger.record("train/agent", model.label, exclude="tensorboard")
        if episodes := model.ep_info_buffer:
            logger.record("rollout/ep_rew_mean", float(np.mean([each["r"] for each in episodes])))
            logger.record("rollout/ep_len_mean", float(np.mean([each["l"] for each in episodes])))
        if successes := model.ep_success_buffer:
            logger.record("rollout/success_rate", float(np.mean(successes)))
        logger.record("time/episodes", len(model.history), exclude="tensorboard")
        logger.record("time/fps", int((steps - self._first_step) / max(seconds, 1e-9)))
        logger.record("time/time_elapsed", int(seconds), exclude="tensorboard")
        logger.record("time/total_timesteps", steps, exclude="tensorboard")
        logger.dump(step=steps)

    def __reduce__(self) -> tuple[Any, ...]:
        return Logs, ()  # loggers hold open files
