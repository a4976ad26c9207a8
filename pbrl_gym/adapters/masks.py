"""Finding the mask of legal actions, wherever an environment keeps it."""

from collections.abc import Callable, Mapping

from gymnasium import spaces

from pbrl_gym.aliases import Env, Info, Member, Space
from pbrl_gym.spaces.nested import pick

METHOD, KEY = "action_masks", "action_mask"
_OBSERVATION_KEYS = KEY, f"state_{KEY}"  # the second is `EntropyObservation`'s name for the first


def mask_key(observations: Space) -> str | None:
    """The key under which these observations hold a mask, if they do."""
    keys = observations.spaces if isinstance(observations, spaces.Dict) else {}
    return next((key for key in _OBSERVATION_KEYS if key in keys), None)


def reported_mask(observation: Member, info: Info, key: str | None) -> Member | None:
    """The mask in `info`, or else in the observation under `key`, or else None."""
    if (mask := info.get(KEY)) is not None:
        return mask
    return pick(observation, (key,)) if key and isinstance(observation, Mapping) else None


def missing_mask() -> ValueError:
    """The error for an environment that gives none."""
    return ValueError(
        f'masked=True needs a mask, and there is no env.{METHOD}(), no info["{KEY}"] and no '
        f'"{KEY}" in the observation'
    )


def has_method(env: Env) -> bool:
    """Whether the environment or a wrapper has sb3-contrib's `action_masks`."""
    return env.has_wrapper_attr(METHOD)


def mask_finder(env: Env) -> Callable[[Member, Info], Member | None]:
    """A function that gives the mask that goes with the latest observation and info, or None."""
    if has_method(env):
        method = env.get_wrapper_attr(METHOD)
        return lambda observation, info: method()
    key = mask_key(env.observation_space)
    return lambda observation, info: reported_mask(observation, info, key)
