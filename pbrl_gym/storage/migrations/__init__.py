"""Bringing the content of an older model file up to the present format, a version at a time."""

from collections.abc import Callable

from pbrl_gym.storage.migrations import from_version_1, from_version_2
from pbrl_gym.storage.model_file import Content

_STEPS: dict[int, Callable[[Content], None]] = {
    1: from_version_1.migrate,
    2: from_version_2.migrate,
}


def migrate(saved: Content) -> None:
    """Change `saved` to what the present version would have written."""
    while (step := _STEPS.get(saved["version"])) is not None:
        step(saved)
        saved["version"] += 1
