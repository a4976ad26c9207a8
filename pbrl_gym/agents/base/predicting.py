"""Asking a model for actions, odds and values. None of it changes what training does."""

from typing import Any

import numpy as np

from pbrl_gym.adapters.masks import mask_key
from pbrl_gym.agents.base.core import Core, S
from pbrl_gym.aliases import Member
from pbrl_gym.engine.policy import GREEDY, SAMPLE, SCORE, Policy
from pbrl_gym.spaces.nested import pick

_ODDS_DRAWS = 20_000


class Predicting(Core[S]):
    """`predict`, and the numbers behind it."""

    _policy: Policy | None = None

    def _current_policy(self) -> Policy:
        policy = self._policy
        if policy is None or policy.learner is not self._session.learner:
            policy = self._policy = Policy(self._session)
        return policy

    def _rows(self, observation: Member, normalised: bool = True) -> tuple[np.ndarray, bool]:
        """One observation or a batch as an (n, dimensions) array, and whether it was a batch."""
        columns, batch = self.layout.columns(observation)
        if normalised and (normalization := self._trainer.held.normalization) is not None:
            columns = normalization.undo(columns)
        return columns.T, batch

    def _mask_in(self, observation: Member) -> Member | None:
        key = mask_key(self.observation_space)
        has_it = isinstance(observation, dict) and key in observation
        return pick(observation, (key,)) if has_it else None

    def _predict(
        self, observation: Member, greedy: bool, masks: Member | None, normalised: bool
    ) -> Member:
        policy, rows, batch = self._current_policy(), None, True
        layout = policy.learner.layout
        if masks is None and isinstance(observation, dict) and self.settings.masked:
            masks = self._mask_in(observation)
        if not normalised or self._trainer.held.normalization is None:
            if getattr(observation, "ndim", 0) > layout.ndim:
                rows = layout.plain_batch(observation)
            elif (action := policy.act_quickly(observation, greedy, masks)) is not None:
                return action
        if rows is None:
            rows, batch = self._rows(observation, normalised)
        checked = None if masks is None else self.actions.mask(masks, len(rows))
        levels = policy.answer(rows, GREEDY if greedy else SAMPLE, checked).levels
        return self.actions.decode(levels if batch else levels[0])

    def predict(
        self,
        observation: Member,
        state: object = None,
        episode_start: object = None,
        deterministic: bool = False,
        action_masks: Member | None = None,
    ) -> tuple[Any, None]:
        """The action for one observation, or the batch of them for a batch, and None.

        `deterministic` takes the greedy action. `action_masks` keeps to the actions that it
        allows: one mask, or one for each of a batch. Predicting never changes what training does.
        """
        return self._predict(observation, bool(deterministic), action_masks, True), None

    def predict_original(
        self, observation: Member, deterministic: bool = False, action_masks: Member | None = None
    ) -> tuple[Any, None]:
        """`predict` for observations that have not come through the model's `VecNormalize`."""
        return self._predict(observation, bool(deterministic), action_masks, False), None

    def odds(self, rows: np.ndarray, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The probability of each action, for flat observations with these states and values.

        This default counts 20,000 of the rule's own choices. Override it with the exact odds.
        """
        return self._counted_odds(rows, None)

    def _counted_odds(self, rows: np.ndarray, masks: np.ndarray | None) -> np.ndarray:
        policy, learner, counts = Policy(self._session), self._session.learner, []
        for index, row in enumerate(rows):
            mask = None if masks is None else np.tile(masks[index], (_ODDS_DRAWS, 1))
            levels = policy.answer(np.tile(row, (_ODDS_DRAWS, 1)), SAMPLE, mask).levels
            if learner.rule.factored:
                chosen = (levels + self.actions.firsts).ravel()
            else:
                chosen = np.ravel_multi_index(tuple(levels.T), self.actions.levels)
            counts.append(np.bincount(chosen, minlength=learner.choices))
        return np.array(counts) / _ODDS_DRAWS

    def action_probabilities(
        self, observation: Member, action_masks: Member | None = None
    ) -> np.ndarray:
        """The odds of each action under `predict`: (actions,), or (n, actions) for a batch.

        The actions are joint ones or, for PBRL with tiles or a network, the levels of each part in
        turn. Under a mask, the odds are counted from 20,000 choices.
        """
        rows, states, values, batch = self.inspect(observation)
        if action_masks is None and self.settings.masked:
            action_masks = self._mask_in(observation)
        if action_masks is not None:
            odds = self._counted_odds(rows, self.actions.mask(action_masks, len(rows)))
        else:
            odds, known = np.full(values.shape, 1 / values.shape[1]), states >= 0
            if known.any():
                odds[known] = self.odds(rows[known], states[known], values[known])
        return odds if batch else odds[0]

    def action_values(self, observation: Member) -> np.ndarray:
        """The rule's score for each of those actions; the greedy action has the highest."""
        _, _, values, batch = self.inspect(observation)
        return values if batch else values[0]

    def inspect(self, observation: Member) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
        """Observations as flat rows, their states and values, and whether they were a batch.

        A state is -1 while the grid's ranges are still being estimated.
        """
        rows, batch = self._rows(observation)
        answers = self._current_policy().answer(rows, SCORE)
        return rows, answers.states, answers.values, batch
