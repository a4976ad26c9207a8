"""The odds of ε-greedy choices, for the agents that make them."""

import numpy as np


def epsilon_greedy_odds(
    values: np.ndarray, epsilon: float | np.ndarray, ties_to_first: bool
) -> np.ndarray:
    """Each action's probability, for (n, actions) values and one ε or a column of them."""
    greedy = values == values.max(axis=1, keepdims=True)
    if ties_to_first:
        greedy &= greedy.cumsum(axis=1) == 1
    return (1 - epsilon) * greedy / greedy.sum(axis=1, keepdims=True) + epsilon / values.shape[1]
