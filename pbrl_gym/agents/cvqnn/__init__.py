"""A continuous-variable quantum neural network for bandits, after Bunch (2019)."""

from pbrl_gym.agents.cvqnn.agent import CVQNN, CVQNNSettings
from pbrl_gym.agents.cvqnn.library import import_strawberryfields

__all__ = ["CVQNN", "CVQNNSettings", "import_strawberryfields"]
