"""Names for the types that recur throughout the package."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import gymnasium as gym
from numpy.typing import ArrayLike

Env: TypeAlias = gym.Env[Any, Any]
Wrapper: TypeAlias = gym.Wrapper[Any, Any, Any, Any]
Space: TypeAlias = gym.Space[Any]
Info: TypeAlias = dict[str, Any]
"""What an environment reports beside an observation."""
Keywords: TypeAlias = dict[str, Any]
"""Arguments that are passed on by name, to an agent or an environment."""
Member: TypeAlias = ArrayLike | Sequence["Member"] | Mapping[Any, "Member"]
"""A member of a space, or a batch of them: a number, an array, or a tuple or dict of those."""
