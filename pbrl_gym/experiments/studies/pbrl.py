"""The runs of the PBRL paper's study (Urushibara et al.), and a control that the paper lacks."""

import dataclasses
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import overload

import numpy as np

from pbrl_gym import checks
from pbrl_gym.agents.pbrl.agent import PBRL
from pbrl_gym.agents.q_learning import QLearning
from pbrl_gym.envs import paper
from pbrl_gym.experiments.resuming.journal import Checkpoint, journal_in
from pbrl_gym.experiments.rounds.result import RoundsResult
from pbrl_gym.experiments.rounds.run import MAX_EPISODES, MAX_ROUNDS, run_rounds
from pbrl_gym.experiments.studies.signal_study import autocorrelation
from pbrl_gym.experiments.workers import spread
from pbrl_gym.files import PathLike
from pbrl_gym.sources import Correlated, LaserChaos, Normal, Recording, Source, Surrogate, Uniform
from pbrl_gym.sources.base import TRACES
from pbrl_gym.sources.lang_kobayashi import SAMPLE_PS

FULL = {"rounds": 9000, "episodes": 1000}
QUICK = {"rounds": 768, "episodes": 300}
STRIDES = range(1, 11)
"""The ten sampling intervals, as multiples of the shortest."""
RHOS = (-0.9, -0.75, -0.6, -0.45, -0.3, -0.15, 0.15, 0.3, 0.45, 0.6, 0.75, 0.9)
EARLY = 20
"""The episodes that figures 3(c) and 4(c) rest on, and all that the control runs."""
FEWEST_SAMPLES = 1000
_EPISODES_WORTH_SHARING = 2_000_000
_LAGS, _SAMPLES_DESCRIBED = 40, 2**22

Key = tuple[str, float]
"""A condition: ("chaos" | "surrogate" | "matched", stride), ("correlated", ρ), or one of these."""
NORMAL, UNIFORM, Q_LEARNING, SPECTRUM = ("normal", 0), ("uniform", 0), ("q", 0), ("spectrum", 0)


@dataclass(frozen=True, eq=False)
class Study:
    """What was measured.

    Every condition has the same seed, and so the same initial states, as in the paper. Its groups
    of rounds are therefore paired with those of any other condition.

    Attributes:
        runs: Each condition's result. "matched" is `Correlated` noise with the autocorrelation
            that successive samples of the signal have at that stride. "spectrum" is normal noise
            with the signal's autocorrelation at every lag, at the stride of `trough`.
        signal: The laser or recording, at the shortest interval.
        interval_ps: That interval, or None if a recording does not give it.
        autocorrelation: The signal's, from lag 0 in steps of that interval.
    """

    runs: dict[Key, RoundsResult]
    signal: Source
    interval_ps: float | None
    autocorrelation: np.ndarray

    @property
    def is_recorded(self) -> bool:
        """Whether a recording stands in for the simulated laser."""
        return isinstance(self.signal, Recording)

    @property
    def total_steps(self) -> int:
        """The steps of every condition, the control's included."""
        return sum(run.total_steps for run in self.runs.values())

    @property
    def unit(self) -> str:
        """The unit of `interval`."""
        return "samples" if self.interval_ps is None else "ps"

    @overload
    def interval(self, stride: float) -> float: ...
    @overload
    def interval(self, stride: np.ndarray) -> np.ndarray: ...
    def interval(self, stride: float | np.ndarray) -> float | np.ndarray:
        """The sampling interval of a stride, or of an array of them."""
        return stride * (self.interval_ps or 1)

    def at(self, stride: int) -> str:
        """The sampling interval of a stride, in words."""
        return f"{self.interval(stride):g} {self.unit}"

    @property
    def trough(self) -> int:
        """The stride at which successive samples are most anticorrelated."""
        return _trough(self.autocorrelation)

    def pooled(self, kind: str) -> RoundsResult:
        """The mean of "chaos" or "surrogate" over the ten intervals, as in figure 3(a)."""
        runs = [self.runs[kind, stride] for stride in STRIDES]
        means = {
            name: np.mean([run.by_trace[name] for run in runs], 0) for name in runs[0].by_trace
        }
        return dataclasses.replace(runs[0], by_trace=means)

    def overview(self) -> dict[str, RoundsResult]:
        """The five curves of figures 3(a) and 4(d), by name. The last is Q-learning's."""
        return {
            "Recording" if self.is_recorded else "Simulated laser": self.pooled("chaos"),
            "Surrogate": self.pooled("surrogate"),
            "Normal": self.runs[NORMAL],
            "Uniform": self.runs[UNIFORM],
            "Q-learning": self.runs[Q_LEARNING],
        }

    def sweep(self, kind: str) -> list[RoundsResult]:
        """The results of "chaos", "surrogate" or "matched" at each stride."""
        return [self.runs[kind, stride] for stride in STRIDES]


def early_steps(result: RoundsResult) -> np.ndarray:
    """Figure 3(c)'s measure for each group: mean successful steps in episodes 11 to 20."""
    return result.by_trace["successes"][:, EARLY // 2 : EARLY].mean(axis=1)


def early_variety(result: RoundsResult) -> np.ndarray:
    """Figure 4(c)'s measure for each group: the variety of states in episodes 1 to 20."""
    return result.by_trace["variety"][:, :2].mean(axis=1)


def run_study(
    recording: Recording | None = None,
    *,
    interval_ps: float | None = None,
    rounds: int = FULL["rounds"],
    episodes: int = FULL["episodes"],
    seed: int = 0,
    n_jobs: int | None = None,
    progress_bar: bool = False,
    checkpoint: PathLike | Checkpoint | None = None,
) -> Study:
    """Run the paper's 23 conditions with table 1's settings, and the controls.

    Args:
        recording: A signal to use in place of the simulated laser.
        interval_ps: The shortest of the ten sampling intervals. The default is the paper's 10 ps,
            or the multiple of a recording's own interval that is nearest to it.
        rounds: Rounds in each condition.
        episodes: Episodes in each round.
        seed: The result depends on this, and never on `n_jobs`.
        n_jobs: Workers, as in joblib.
        progress_bar: Whether to show one.
        checkpoint: A folder in which to keep each finished condition, so that the same call carries
            on after a stop. They are removed when it returns.
    """
    from tqdm.auto import tqdm

    rounds = checks.count("rounds", rounds, TRACES, MAX_ROUNDS)
    episodes = checks.count("episodes", episodes, 2 * EARLY, MAX_EPISODES)
    signals, interval_ps = _signals(recording, interval_ps)
    shortest = signals[0]
    # This also integrates the laser's bank, once, before any worker needs it.
    traces = range(min(4, shortest.bank_length // shortest.length))
    described = np.array([shortest.trace(k)[:_SAMPLES_DESCRIBED] for k in traces])
    correlation = autocorrelation(described, _LAGS)

    published: dict[Key, Source | None] = {NORMAL: Normal(), UNIFORM: Uniform(), Q_LEARNING: None}
    control: dict[Key, Source] = {("correlated", rho): Correlated(rho) for rho in RHOS}
    for stride, signal in zip(STRIDES, signals, strict=True):
        published["chaos", stride] = signal
        published["surrogate", stride] = Surrogate(signal, shuffle=stride)
        control["matched", stride] = Correlated(float(correlation[stride]))
    control[SPECTRUM] = random_phases(signals[_trough(correlation) - 1], seed)

    jobs = {key: (source, rounds, episodes, seed) for key, source in published.items()}
    jobs |= {key: (source, rounds, EARLY, seed) for key, source in control.items()}
    # Each worker in a run prepares the whole signal, which a short run does not repay.
    shared = [key for key, job in jobs.items() if rounds * job[2] >= _EPISODES_WORTH_SHARING]
    whole = [key for key in jobs if key not in shared]
    inputs = run_study, paper.ID, recording, interval_ps, rounds, episodes, seed
    runs, total = {}, sum(job[2] for job in jobs.values())
    shape = "{l_bar}{bar}| {elapsed}<{remaining}"
    with (
        journal_in(checkpoint, inputs, (RoundsResult,)) as journal,
        tqdm(total=total, desc="Conditions", bar_format=shape, disable=not progress_bar) as bar,
    ):
        results = chain(
            (journal.once(key, partial(_run, *jobs[key], n_jobs)) for key in shared),
            spread(_run, [(*jobs[key], 1) for key in whole], n_jobs, journal=journal, keys=whole),
        )
        for key, result in zip(shared + whole, results, strict=True):
            runs[key] = _with_source(result, jobs[key][0])
            bar.update(jobs[key][2])
    return Study(runs, shortest, interval_ps, correlation)


def _trough(correlation: np.ndarray) -> int:
    return min(STRIDES, key=correlation.__getitem__)


def random_phases(signal: Source, seed: int) -> Recording:
    """Normal noise with the signal's spectrum, and so with its autocorrelation at every lag."""
    levels = signal.sample(min(signal.bank_length, _SAMPLES_DESCRIBED))
    spectrum = np.fft.rfft(levels - levels.mean())
    turns = np.random.default_rng(seed).random(len(spectrum))
    return Recording(np.fft.irfft(spectrum * np.exp(2j * np.pi * turns)), std=signal.std)


def _run(
    source: Source | None, rounds: int, episodes: int, seed: int, n_jobs: int | None
) -> RoundsResult:
    """PBRL on a source, or Q-learning on none. The result is data alone, for the journal."""
    result = run_rounds(
        QLearning if source is None else PBRL,
        paper.ID,
        agent_kwargs={"rule": "paper"} | ({} if source is None else {"source": source}),
        rounds=rounds,
        episodes=episodes,
        seed=seed,
        n_jobs=n_jobs,
    )
    return _with_source(result, None)


def _with_source(result: RoundsResult, source: Source | None) -> RoundsResult:
    if "source" not in result.settings:
        return result
    return dataclasses.replace(result, settings=result.settings | {"source": source})


def _signals(
    recording: Source | None, interval_ps: float | None
) -> tuple[list[Source], float | None]:
    """The signal at each stride, and the shortest interval."""
    if recording is None:
        shortest = LaserChaos(SAMPLE_PS if interval_ps is None else interval_ps).interval_ps
        return [LaserChaos(shortest * stride) for stride in STRIDES], shortest
    if not isinstance(recording, Recording):
        raise TypeError(
            f"only a recording can stand in for the laser, not {recording!r:.60}: the study has "
            "its own surrogates and noise"
        )
    if interval_ps is None and recording.interval is not None:
        own = recording.interval * 1e12
        interval_ps = own * max(1, round(SAMPLE_PS / own))
    if interval_ps is not None:
        recording = recording.at(interval_ps)
    if recording.length < FEWEST_SAMPLES:
        raise ValueError(
            f"the study needs {FEWEST_SAMPLES:,} samples at its shortest interval, and the "
            f"recording has {recording.length:,}"
        )
    values, seconds, std = recording.values, recording.interval, recording.std
    return [Recording(values[::k], seconds and seconds * k, std=std) for k in STRIDES], interval_ps
