"""Changing a lane's weights: AdamW, and the copies that follow the online ones.

Rows that have no gradient are skipped, so a sparse input costs nothing while it is zero.
"""

import math

import numpy as np

from pbrl_gym.agents.pbrl.network.memory import FIRST_MOMENT, ONLINE, SECOND_MOMENT
from pbrl_gym.engine import routine

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, np.float32(1e-8)  # Adam's usual ones
_DECAY = 0.02
_NORMAL = np.float32(1e-30)  # keeps the moments from subnormal numbers, which are slow


@routine
def adamw(
    weights: np.ndarray, gradient: np.ndarray, touched: np.ndarray, rate: float, number: int
) -> None:
    """The `number`th step of AdamW (Loshchilov and Hutter 2019), on the `touched` rows."""
    size = np.float32(rate * math.sqrt(1 - _BETA_2**number) / (1 - _BETA_1**number))
    kept = np.float32(1 - rate * _DECAY)
    for row in range(len(touched)):
        if not touched[row]:
            continue
        slopes, online = gradient[row], weights[ONLINE, row]
        means, squares = weights[FIRST_MOMENT, row], weights[SECOND_MOMENT, row]
        for unit in range(len(slopes)):
            slope = slopes[unit]
            mean = means[unit] + np.float32(1 - _BETA_1) * (slope + _NORMAL - means[unit])
            square = slope * slope + _NORMAL
            square = squares[unit] + np.float32(1 - _BETA_2) * (square - squares[unit])
            means[unit], squares[unit] = mean, square
            online[unit] = kept * online[unit] - size * mean / (np.sqrt(square) + _EPSILON)


@routine
def follow(weights: np.ndarray, array: int, share: float) -> None:
    """Move one array of weights a share of the way to the online ones."""
    rate = np.float32(share)
    for row in range(weights.shape[1]):
        if weights[SECOND_MOMENT, row, 0]:  # it has been touched at some time
            behind, ahead = weights[array, row], weights[ONLINE, row]
            for unit in range(len(ahead)):
                behind[unit] += rate * (ahead[unit] - behind[unit])
