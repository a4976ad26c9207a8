"""What of a model goes into its file, and building a model from that. Part of `Agent`'s inside."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pbrl_gym import checks
from pbrl_gym.agents import task
from pbrl_gym.agents.migrations import migrated
from pbrl_gym.agents.model_file import blaming, copy_into
from pbrl_gym.engine.session import Session
from pbrl_gym.engine.steps import POSITION, STEPS
from pbrl_gym.version import __version__

_SHAPING = "rule", "bins", "bounds"
_NOT_SETTINGS = "engine", "verbose", "tensorboard_log"


def loadable_contents(model: Any) -> dict[str, Any]:
    """A copy of `contents` from between two steps, which a new model has been seen to accept."""
    with model.session.lock:
        saved = contents(model)
        if model.session.training:  # another thread may go on while this is written
            saved |= copy.deepcopy({name: saved[name] for name in ("random", "grid", "memory")})
    spare = copy.copy(model)
    learner = replace(model.session.learner, memory=model.make_memory(1, 2))
    vars(spare)["_session"] = Session(learner, None, 0)
    try:
        spare.unpack(saved["memory"])
    except ValueError as error:
        raise ValueError(f"the model was not saved, as it could not be loaded: {error}") from error
    return saved


def contents(model: Any) -> dict[str, Any]:
    """All that `rebuilt` needs."""
    session, states = model.session, model._saved_envs
    if states is None and session.counts[POSITION] and model._driver and model._driver.seed is None:
        states = [task.saved_state(member) for member in task.members(model.env)]
    return {
        "agent": type(model).__name__,
        "written_by": __version__,
        "settings": model.settings.as_dict(),
        "seed": model.seed,
        "observation_space": model.observation_space,
        "action_space": model.action_space,
        "environment": model.origin_record(),
        "wrapper_statistics": model.wrapper_statistics(),
        "altered_by": model.altered_by(),
        "undoes_under_wrappers": model._undoes_under_wrappers,
        "monitored": [
            {"r": float(each["r"]), "l": int(each["l"])} for each in list(model.history.monitored)
        ],
        "successes": list(model.history.successes),
        "environment_states": states,
        "stream_seed": session.seed,
        "steps": model.num_timesteps,
        "decisions": session.counts[POSITION],
        "random": session.random,
        "history": model.history.latest(len(model.history)),
        "grid": {"edges": model.grid.edges, "survey": model.grid.survey},
        "normalization": model._policy.scaling(),
        "memory": model.pack(),
    }


def rebuilt(asked: type, saved: dict[str, Any], path: Any, keywords: dict[str, Any]) -> Any:
    """A model of the class `asked`, with no environment, from a file's `contents`."""
    options = {name: keywords.pop(name) for name in _NOT_SETTINGS if name in keywords}
    new_seed = keywords.pop("seed", None)
    with blaming(path):
        saved = migrated(saved)
        kind = _class_named(asked, saved["agent"], path)
        model, seed = kind.__new__(kind), saved["seed"]
        model.env = None
        model._set_spaces(saved["observation_space"], saved["action_space"])
        before = kind.Settings.from_keywords(kind.__name__, saved["settings"]).as_dict()
    settings = kind.Settings.from_keywords(kind.__name__, before | keywords)
    for name in _SHAPING:
        if getattr(settings, name, None) != before.get(name):
            raise ValueError(f"{name} cannot change on loading: the saved tables depend on it")
    if isinstance(getattr(settings, "source", None), dict):
        raise ValueError(f"{path} was trained on a source class of your own: pass it as source=")
    model._build(settings, seed, **options)
    with blaming(path):
        _restore(model, saved)
    model.set_random_seed(new_seed)
    return model


def _descendants(kind: Any) -> Iterator[type]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)


def _class_named(asked: type, name: str, path: Any) -> Any:
    """Only classes that are already loaded: a name in a file imports nothing."""
    if name in (base.__name__ for base in asked.__mro__):
        return asked
    for kind in _descendants(asked):
        if kind.__name__ == name and kind.__module__.startswith("pbrl_gym."):
            return kind
    raise ValueError(f"{path} holds a {name} model, not {asked.__name__}: use {name}.load")


def _restore(model: Any, saved: dict[str, Any]) -> None:
    session = model.session
    session.reseed(checks.count("the saved seed", saved["stream_seed"]))
    model._renew_policy()
    session.counts[STEPS] = checks.count("the saved step count", saved["steps"])
    session.counts[POSITION] = checks.count("the saved decision count", saved["decisions"])
    copy_into(session.random, saved["random"], "random state")
    history = np.empty((len(saved["history"]), 2))
    copy_into(history, saved["history"], "history")
    session.history.extend(history)
    for name in ("edges", "survey"):
        copy_into(getattr(model.grid, name), saved["grid"][name], "grid")
    if saved["normalization"] is not None:
        model._policy.normalizer = np.empty((2, model.layout.dims + model.layout.channel))
        copy_into(model._policy.normalizer, saved["normalization"], "normalization")
    session.history.monitored.extend(
        {"r": float(e["r"]), "l": int(e["l"])} for e in saved["monitored"]
    )
    session.history.successes.extend(map(float, saved["successes"]))
    model._saved_statistics = list(saved["wrapper_statistics"])
    model._saved_altered_by = tuple(map(str, saved["altered_by"]))
    model._undoes_under_wrappers = bool(saved["undoes_under_wrappers"])
    model.unpack(saved["memory"])
    model._saved_envs, model._origin = saved["environment_states"], saved["environment"]
