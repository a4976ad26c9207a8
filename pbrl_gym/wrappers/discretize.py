"""Turn an observation into the number of its cell in a grid."""

from collections.abc import Callable, Sequence
from functools import cached_property

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from pbrl_gym.aliases import Env, Member
from pbrl_gym.jit import bind
from pbrl_gym.spaces.grid import (
    DEFAULT_BINS,
    Bins,
    Bounds,
    Grid,
    cell,
    even_grid,
    grid_with_edges,
    size,
)
from pbrl_gym.spaces.layout import ENTROPY, Layout
from pbrl_gym.spaces.nested import pick


def _cell_or_refuse(grid: tuple[np.ndarray, ...], column: np.ndarray, limits: np.ndarray) -> int:
    for dim in range(len(limits[0])):
        if not limits[0, dim] <= column[dim, 0] <= limits[1, dim]:
            return -1
    return cell(Grid(*grid), 0, column, 0)


class DiscretizeObservation(gym.ObservationWrapper, gym.utils.RecordConstructorArgs):
    """Replace the observation by a `Discrete` state: its cell in a grid, counted row-major.

    Values outside the bounds fall in the end bins, and a value on an edge in the bin above.
    Discrete parts of the observation keep their own values, and an entropy channel passes through.

    Args:
        env: The environment to wrap.
        bins: Equal bins for each `Box` dimension: one number, or one for each.
        bounds: One `(low, high)` for each `Box` dimension; None takes the declared range.
        edges: In place of `bins` and `bounds`, the inner edges of each `Box` dimension.

    Example:
        >>> import gymnasium as gym
        >>> DiscretizeObservation(gym.make("MountainCar-v0"), bins=10).observation_space
        Discrete(100)
    """

    def __init__(
        self,
        env: Env,
        bins: Bins = DEFAULT_BINS,
        bounds: Bounds | None = None,
        edges: Sequence[ArrayLike] | None = None,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, bins=bins, bounds=bounds, edges=edges)
        gym.ObservationWrapper.__init__(self, env)
        self._layout = layout = Layout(env.observation_space)
        if edges is not None and (bounds is not None or np.any(np.not_equal(bins, DEFAULT_BINS))):
            raise ValueError("edges take the place of bins and bounds: pass one or the other")
        self.state_grid = (
            even_grid(layout, bins, bounds) if edges is None else grid_with_edges(layout, edges)
        )
        self.observation_space = spaces.Discrete(size(self.state_grid))
        if layout.channel:
            parts = {"state": self.observation_space, ENTROPY: layout.leaves[-1].space}
            self.observation_space = spaces.Dict(parts)

    @cached_property
    def _locate(self) -> Callable[[Member], int]:
        layout = self._layout
        column = np.zeros((layout.dims + layout.channel, 1))
        limits = layout.limits()[:2, : layout.dims].copy()
        limits[:, ~layout.discrete] = [[-np.inf], [np.inf]]
        arguments = tuple(self.state_grid), column, limits
        write, find = layout.writer(column[:, 0]), bind(_cell_or_refuse, arguments)

        def locate(observation: Member) -> int:
            write(observation)
            state = find(*arguments)
            if state < 0:
                raise ValueError(f"cannot discretize: {layout.fault(column)}")
            return state

        return locate

    def observation(self, observation: Member) -> Member:
        """The state that `observation` falls in."""
        state = self._locate(observation)
        return (
            {"state": state, ENTROPY: pick(observation, (ENTROPY,))}
            if self._layout.channel
            else state
        )

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_locate"}
