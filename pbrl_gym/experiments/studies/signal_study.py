"""Does a signal help PBRL learn, and at which sampling interval?

The signal is cut into disjoint segments, and each is set against shuffles of itself. At every
interval a segment keeps all its samples and changes only their order, so for white noise it is
one more shuffle, and its gain has a mean of zero whatever the histogram. Each segment gives one
figure an interval, however many rounds reread it: those rounds share its sampling noise.
"""

from collections.abc import Iterable

import numpy as np

from pbrl_gym import checks
from pbrl_gym.agents.pbrl.agent import PBRL
from pbrl_gym.aliases import Keywords
from pbrl_gym.experiments.output import versions
from pbrl_gym.experiments.rounds.run import MAX_ROUNDS, run_rounds
from pbrl_gym.experiments.studies.signal_result import FEWEST_SAMPLES, FEWEST_SEGMENTS, SignalResult
from pbrl_gym.experiments.workers import spread
from pbrl_gym.sources import LaserChaos, Recording, Source, Surrogate
from pbrl_gym.sources.base import TRACES, check_source
from pbrl_gym.sources.lang_kobayashi import SAMPLE_PS

TASK, EPISODES, UNSCORED = "pbrl_gym/PaperCartPole-v0", 20, 10
SURROGATES = 4
STRIDES = (*range(1, 11), 12, 15, 20, 25, 30, 40, 50, 70, 100)
_GOOD_SEGMENT, _LONGEST_SEGMENT = 8_000, 2**18
_SHORTEST_PASS = 250  # samples at one stride before the next phase begins: longer than an episode


class _FixedLevels(Source):
    """Levels in a given order, as they are: a `Recording` would centre and scale them again."""

    def __init__(self, levels: np.ndarray, family: str) -> None:
        self.levels, self.family = levels, family
        self.length, self.std = len(levels), max(1.0, float(levels.std()))

    def trace(self, index: int) -> np.ndarray:
        return self.levels

    @property
    def bank_length(self) -> int:
        return self.length

    def arguments(self) -> Keywords:
        return {"levels": self.levels, "family": self.family}

    __eq__, __hash__, __repr__ = object.__eq__, object.__hash__, object.__repr__


def study_signal(
    source: Source,
    *,
    strides: Iterable[int] | None = None,
    rounds: int = 8192,
    seed: int = 0,
    n_jobs: int | None = None,
    progress_bar: bool = False,
) -> SignalResult:
    """Sweep the sampling interval of `source` on the paper's task, against shuffled surrogates.

    Args:
        source: A `Recording` or a built-in source. The laser is always swept from 10 ps.
        strides: The intervals to try, in samples. By default 1 to 100, as far as the length
            allows, and the lag of the autocorrelation's minimum.
        rounds: Rounds of `PBRL(rule="paper")` at each interval, over all segments.
        seed: The result depends on this, and never on `n_jobs`.
        n_jobs: Workers, as in joblib.
        progress_bar: Whether to show one.
    """
    source, interval = _at_finest(check_source(source))
    rounds, seed = checks.count("rounds", rounds, 1, MAX_ROUNDS), checks.count("seed", seed)
    segments = _segments(source, seed)
    longest = max(1, segments.shape[1] // _SHORTEST_PASS)
    correlation = autocorrelation(segments, max(longest, 50))
    if strides is None:
        tried = _usual_strides(correlation[: longest + 1], segments.size)
    elif not (tried := sorted({checks.count("a stride", each, 1, longest) for each in strides})):
        raise ValueError("strides is empty: give at least one, or leave it out")

    each = -(-rounds // len(segments))
    tasks = [(part, source.family, tried, each, (seed, k)) for k, part in enumerate(segments)]
    results = spread(_score_segment, tasks, n_jobs, "Segments" if progress_bar else None)
    scores, steps = np.array(list(results)).transpose(1, 0, 2)
    return SignalResult(
        segments=segments,
        interval=interval,
        autocorrelation=correlation,
        strides=np.array(tried),
        scores=scores[:, :-SURROGATES],
        surrogate_scores=scores[:, -SURROGATES:],
        signal_passes=steps[:, :-SURROGATES].sum(axis=0) / segments.size,
        settings={
            "source": repr(source),
            "agent": 'PBRL(rule="paper")',
            "env": TASK,
            "scored_episodes": [UNSCORED + 1, EPISODES],
            "rounds": each * len(segments),
            "seed": seed,
        },
        versions=versions("scipy"),
        channel=_channel_of(source),
    )


def _at_finest(source: Source) -> tuple[Source, float | None]:
    """The source at its shortest interval, and that interval in seconds."""
    if isinstance(source, LaserChaos):
        return LaserChaos(SAMPLE_PS, std=source.std), SAMPLE_PS / 1e12
    if isinstance(source, Surrogate):
        inner, interval = _at_finest(source.source)
        return Surrogate(inner, shuffle=source.shuffle), interval
    return source, source.interval if isinstance(source, Recording) else None


def _channel_of(source: Source) -> str | None:
    if isinstance(source, Surrogate):
        return _channel_of(source.source)
    return source.channel if isinstance(source, Recording) else None


def _segments(source: Source, seed: int) -> np.ndarray:
    """Disjoint stretches of levels, (segments, samples); only one if the source is too short."""
    if source.bank_length > source.length:
        return np.array([source.trace(seed * TRACES + k)[:_LONGEST_SEGMENT] for k in range(TRACES)])
    count = min(TRACES, max(FEWEST_SEGMENTS, source.length // _GOOD_SEGMENT))
    count = count if source.length >= FEWEST_SAMPLES else 1
    whole = source.trace(seed)[: source.length // count * count]
    return whole.reshape(count, -1)[:, :_LONGEST_SEGMENT]


def autocorrelation(segments: np.ndarray, lags: int) -> np.ndarray:
    """The autocorrelation within the segments, at lags from 0 to at most `lags`."""
    from scipy.signal import correlate

    mean, length = segments.mean(), segments.shape[1]
    total = np.zeros(min(lags + 1, length))
    for segment in segments:
        centred = segment - mean
        total += correlate(centred, centred, method="fft")[length - 1 : length + lags]
    return total / (total[0] or 1)


def _usual_strides(correlation: np.ndarray, samples: int) -> list[int]:
    strides = set(STRIDES)
    lowest = int(correlation.argmin())
    # Picking noise's luckiest lag would be a trial that the verdict does not count.
    if correlation[lowest] < -6 / np.sqrt(samples):
        strides |= {round(lowest * factor) for factor in (0.8, 1, 1.2)}
    return sorted(stride for stride in strides if 0 < stride < len(correlation))


def every_phase(levels: np.ndarray, stride: int) -> np.ndarray:
    """Every `stride`th level from the first, then from the second, and so on through them all."""
    return np.concatenate([levels[phase::stride] for phase in range(stride)])


def _score_segment(
    levels: np.ndarray, family: str, strides: list[int], rounds: int, seed: tuple[int, int]
) -> np.ndarray:
    """Two rows, scores and steps taken, for each stride and then each surrogate."""
    random = np.random.default_rng(seed)
    orders = [every_phase(levels, stride) for stride in strides]
    orders += [random.permutation(levels) for _ in range(SURROGATES)]
    found = []
    for order in orders:
        result = run_rounds(
            PBRL,
            TASK,
            agent_kwargs={"rule": "paper", "source": _FixedLevels(order, family)},
            rounds=rounds,
            episodes=EPISODES,
            seed=int(random.integers(2**32)),
            n_jobs=1,
        )
        found.append((result.mean_successes[UNSCORED:].mean(), result.total_steps))
    return np.array(found).T
