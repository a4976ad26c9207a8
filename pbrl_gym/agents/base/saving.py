"""What of a model goes into its file, and filling a new model from that."""

import numpy as np

from pbrl_gym import checks
from pbrl_gym.agents.base.conditions import Conditions
from pbrl_gym.agents.base.core import Core, S
from pbrl_gym.storage import records
from pbrl_gym.storage.model_file import Content, copy_into
from pbrl_gym.version import __version__


def contents(model: Core[S], conditions: Conditions) -> Content:
    """All that the file holds. The arrays are the model's own, so hold the session's lock."""
    session, history = model.session, model.history
    return {
        "agent": type(model).__name__,
        "written_by": __version__,
        "settings": model.settings.as_dict(),
        "seed": model.seed,
        "observation_space": model.observation_space,
        "action_space": model.action_space,
        "conditions": conditions.pack(),
        "stream_seed": session.seed,
        "steps": session.steps,
        "decisions": session.decisions,
        "history": {
            "episodes": history.latest(len(history)),
            "monitored": [[float(each["r"]), int(each["l"])] for each in history.monitored.copy()],
            "successes": list(history.successes.copy()),
        },
        "random": session.workspace.random,
        "rewards": records.by_field(session.workspace.rewards),
        "grid": {"edges": model.grid.edges, "warm_up": model.grid.warm_up},
        "memory": model.pack(),
    }


def restore(model: Core[S], saved: Content) -> None:
    """Give a new model what `contents` took from another, but for the conditions."""
    session, history = model.session, saved["history"]
    session.reseed(checks.count("the saved seed", saved["stream_seed"]))
    session.steps = checks.count("the saved step count", saved["steps"])
    session.decisions = checks.count("the saved decision count", saved["decisions"])
    copy_into(session.workspace.random, saved["random"], "random state")
    records.restore(session.workspace.rewards, saved["rewards"], "range of rewards")
    episodes = np.empty((len(history["episodes"]), 2))
    copy_into(episodes, history["episodes"], "history")
    session.history.extend(episodes)
    session.history.monitored.extend(
        {"r": float(total), "l": int(length)} for total, length in history["monitored"]
    )
    session.history.successes.extend(map(float, history["successes"]))
    session.prepare(0)
    for name in ("edges", "warm_up"):
        copy_into(getattr(model.grid, name), saved["grid"][name], "grid")
    model.unpack(saved["memory"])
