"""What the experiments ask of a model, which need not be one of ours."""

from collections.abc import Callable
from typing import Protocol


class Predictor(Protocol):
    """Anything with `predict`. Its signature is read at run time, so any will do here."""

    @property
    def predict(self) -> Callable[..., object]: ...


class Trainable(Predictor, Protocol):
    """Anything with `learn` and `predict`."""

    @property
    def learn(self) -> Callable[..., object]: ...
