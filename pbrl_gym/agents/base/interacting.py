"""Learning in a user's own loop, with no environment."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any, SupportsFloat, TypeGuard

from numpy.typing import ArrayLike

from pbrl_gym.agents.base.core import Core, S
from pbrl_gym.aliases import Member
from pbrl_gym.engine.loops.interaction import PLAIN_REWARDS, Interaction, has_rows
from pbrl_gym.engine.session import Session


class Interacting(Core[S]):
    """`act` and `observe`."""

    _interaction: Interaction | None = None

    def _current_interaction(self, session: Session) -> Interaction:
        """Hold the session's lock for this."""
        interaction = self._interaction
        if interaction is None or interaction.learner is not session.learner:
            self._trainer.give_up_episodes()  # their slot is about to be used
            interaction = Interaction(session, self.settings.masked, interaction)
            self._interaction = interaction
        return interaction

    def _is_log(self, reward: object, observation: Member) -> TypeGuard[Collection[Member]]:
        """Whether there is a leading axis. An environment may pay one reward as an array."""
        if not has_rows(reward):
            return False
        if len(reward) == 1:
            with suppress(OverflowError, ValueError):
                return self.layout.arrays(observation)[1]
        return True

    def act(self, observation: Member, action_masks: Member | None = None) -> Any:
        """The action to take in training: it explores, on training's own signal.

        `act` and then `observe`, step after step, give the model that `learn` would.
        """
        session = self._session
        with session.lock:
            if session.training:
                session.require_idle("act")
            return self._current_interaction(session).act(observation, action_masks)

    def observe(
        self,
        observation: Member,
        action: Member,
        reward: ArrayLike | SupportsFloat,
        next_observation: Member,
        terminated: ArrayLike,
        truncated: ArrayLike = False,
        *,
        action_masks: Member | None = None,
        next_action_masks: Member | None = None,
    ) -> None:
        """Learn from a transition or, given arrays with a leading axis, from a log of them.

        The action need not be one that `act` gave. A `Box` action counts as its nearest level.
        Successive transitions form an episode until one ends it. One that does not start where
        the last ended begins anew, and nothing is learned across the gap.

        Args:
            observation: What the action was taken on.
            action: A member of the action space.
            reward: What it paid.
            next_observation: What followed; at an episode's end, that episode's last.
            terminated: Whether the task ended.
            truncated: Whether the episode was cut short.
            action_masks: The mask of `observation`, if `act` was not just given it.
            next_action_masks: The mask of `next_observation`.

        Raises:
            ValueError: For a transition outside the spaces. Of a log, it names the row, and
                nothing has been learned.
        """
        session = self._session
        rest = next_observation, terminated, truncated, action_masks, next_action_masks
        if type(reward) in PLAIN_REWARDS or not self._is_log(reward, observation):
            with session.lock:
                if session.training:
                    session.require_idle("observe")
                self._current_interaction(session).observe(observation, action, reward, *rest)
        else:
            with session.exclusively("observe"):
                interaction = self._current_interaction(session)
                interaction.observe_log(observation, action, reward, *rest)
