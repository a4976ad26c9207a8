"""Many-round runs, scoring, tuning, comparison with other libraries, and studies."""

from pbrl_gym.experiments.comparing.comparison import compare
from pbrl_gym.experiments.comparing.standings import Comparison
from pbrl_gym.experiments.learning_curve import plot_history
from pbrl_gym.experiments.rounds.result import RoundsResult
from pbrl_gym.experiments.rounds.run import run_rounds
from pbrl_gym.experiments.scoring.evaluation import Evaluation, evaluate
from pbrl_gym.experiments.studies.signal_result import SignalResult
from pbrl_gym.experiments.studies.signal_study import study_signal
from pbrl_gym.experiments.tuning.result import TuningResult
from pbrl_gym.experiments.tuning.tuner import tune

__all__ = [
    "Comparison",
    "Evaluation",
    "RoundsResult",
    "SignalResult",
    "TuningResult",
    "compare",
    "evaluate",
    "plot_history",
    "run_rounds",
    "study_signal",
    "tune",
]
