"""What `tune` searches: an axis for each setting, with the unit interval mapped onto its values."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pbrl_gym import checks
from pbrl_gym.aliases import Keywords

MAX_SETTINGS = 50
_REACH = 30.0  # a default range runs this factor either way, in the value or in its odds
_FRACTIONS = ("gamma", "epsilon", "learning_rate", "alpha")  # below 1 by convention
_SCALES: dict[str, tuple[Callable[[float], float], Callable[[float], float]]] = {
    "linear": (float, float),
    "log": (math.log, math.exp),
    "logit": (lambda p: math.log(p / (1 - p)), lambda x: 1 / (1 + math.exp(-x))),
}

Refusal = Callable[[Keywords], Exception | None]
"""Why the agent refuses these settings, or None if it takes them."""


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`, spread evenly on a linear, log or logit scale."""

    low: float
    high: float
    scale: str
    whole: bool = False

    def value(self, place: float) -> float:
        """The number at `place`, from 0 to 1. It is rounded, so what is printed is what was run."""
        forth, back = _SCALES[self.scale]
        exact = back(forth(self.low) + place * (forth(self.high) - forth(self.low)))
        if self.whole:
            return round(exact)
        room = 1 - exact if self.scale == "logit" else math.inf
        size = min(abs(exact) or 1, room, self.high - self.low)
        return min(self.high, max(self.low, round(exact, 3 - math.floor(math.log10(size)))))

    def place(self, value: object) -> float:
        """The place nearest to `value`, or the middle if that is no number."""
        if not isinstance(value, int | float):
            return 0.5
        forth, _ = _SCALES[self.scale]
        nearest = forth(min(self.high, max(self.low, value)))
        return (nearest - forth(self.low)) / (forth(self.high) - forth(self.low))

    @property
    def extremes(self) -> Sequence[float]:
        """The values to check against the agent."""
        return self.value(0), self.value(1)


@dataclass(frozen=True)
class Choices:
    """Values of any kind, each with an equal share of the axis."""

    extremes: Sequence[object]

    def value(self, place: float) -> object:
        """The choice at `place`, from 0 to 1."""
        return self.extremes[min(int(place * len(self.extremes)), len(self.extremes) - 1)]

    def place(self, value: object) -> float:
        """The middle of `value`'s share, or of the first choice's."""
        index = next((k for k, each in enumerate(self.extremes) if repr(each) == repr(value)), 0)
        return (index + 0.5) / len(self.extremes)


Space = dict[str, Range | Choices]


def default_space(defaults: Keywords, refusal: Refusal) -> Space:
    """A range around each real-valued default, so that any agent has a space without naming one."""
    space: Space = {}
    for name, value in defaults.items():
        if name == "learning_rate" and value is None:  # a schedule, which a constant may replace
            axis = Range(0.01, 1.0, "log")
        elif not isinstance(value, float) or not 0 <= value < math.inf:
            continue
        elif value <= 1 and (name in _FRACTIONS or refusal({name: 1.5})):
            odds = value / (1 - value) if 0 < value < 1 else _REACH if value else 1 / _REACH
            low, high = (each / (1 + each) for each in (odds / _REACH, odds * _REACH))
            axis = Range(min(low, 0.5), high, "logit")
        elif value:
            axis = Range(value / _REACH, value * _REACH, "log")
        else:
            continue  # a default of zero gives no scale
        if not refusal({name: axis.value(0.5)}):
            space[name] = axis
    return space


def given_space(space: object, defaults: Keywords, refusal: Refusal) -> Space:
    """A user's space, checked against the agent before anything runs."""
    if not isinstance(space, Mapping):
        raise TypeError(f"space must map settings to (low, high) or to a list, not {space!r:.60}")
    checks.count("the number of settings in space", len(space), 1, MAX_SETTINGS)
    axes = {name: _axis(name, each, defaults.get(name), refusal) for name, each in space.items()}
    for name, axis in axes.items():
        for value in axis.extremes:
            if error := refusal({name: value}):
                raise type(error)(f"space has {name}={value!r:.60}, but {error}")
    return axes


def _axis(name: str, given: object, default: object, refusal: Refusal) -> Range | Choices:
    if isinstance(given, list | range | np.ndarray):
        checks.count(f"the number of choices for {name}", len(given), 1, 10_000)
        return Choices(given.tolist() if isinstance(given, np.ndarray) else list(given))
    if not (isinstance(given, tuple) and len(given) in (2, 3)):
        raise TypeError(
            f"space[{name!r}] must be (low, high), (low, high, scale) or a list of choices, "
            f"not {given!r:.60}"
        )
    low = checks.number(f"the low end of {name}", given[0])
    high = checks.number(f"the high end of {name}", given[1], low, strict=True)
    usual = "log" if 0 < 20 * low <= high else "linear"
    scale = checks.choice(f"the scale of {name}", (*given, usual)[2], _SCALES)
    if (scale != "linear" and low <= 0) or (scale == "logit" and high >= 1):
        within = "above 0" if scale == "log" else "strictly between 0 and 1"
        raise ValueError(f"a {scale} range must be {within}, and {name} has ({low:g}, {high:g})")
    # (0, 1) for a rate means every number between, and (4, 5) for bins means whole ones.
    whole = all(isinstance(end, int) for end in given[:2]) and not isinstance(default, float)
    whole = whole and (high - low > 1 or refusal({name: low + 0.5}) is not None)
    return Range(low, high, scale, whole)
