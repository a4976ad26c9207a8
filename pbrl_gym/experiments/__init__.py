"""Many-round runs, tuning, comparison with other libraries, and the two published studies."""

import importlib
from typing import Any

_MODULES = {
    "run_rounds": "rounds",
    "tune": "tuning",
    "compare": "comparison",
    "study_signal": "signal_study",
    "evaluate": "evaluation",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"pbrl_gym.experiments.{_MODULES[name]}"), name)
