"""Sending a job to the workers once, however many tasks it has."""

import io
import pickle
from collections.abc import Callable
from functools import cached_property

import cloudpickle
import numpy as np

from pbrl_gym.experiments.rounds.runner import Job

_MAPPED_BYTES = 2**20  # joblib maps an array above this size from a file, and copies a smaller one


class _JobPickler(cloudpickle.Pickler):
    """Leaves large arrays out of the pickle, so that the workers share joblib's one copy."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.arrays: dict[int, np.ndarray] = {}

    def persistent_id(self, item: object) -> int | None:
        if not isinstance(item, np.ndarray) or item.nbytes <= _MAPPED_BYTES or item.dtype.hasobject:
            return None
        self.arrays[id(item)] = item
        return id(item)


class _JobUnpickler(pickle.Unpickler):
    """Puts back the arrays that `_JobPickler` left out."""

    def __init__(self, pickled: np.ndarray, arrays: dict[int, np.ndarray]) -> None:
        super().__init__(io.BytesIO(pickled.data))
        self._arrays = arrays

    def persistent_load(self, key: int) -> np.ndarray:
        return self._arrays[key]


class PackedJob:
    """A job that is pickled once and unpickled once in each worker, however many tasks it has.

    It can hold a long recording. Its pickle goes as an array, which joblib writes to a file once.
    """

    def __init__(self, job: Job) -> None:
        self.job = job

    @cached_property
    def _parts(self) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        file = io.BytesIO()
        pickler = _JobPickler(file)
        pickler.dump(self.job)
        return np.frombuffer(file.getvalue(), np.uint8), pickler.arrays

    def __reduce__(self) -> tuple[Callable[..., "PackedJob"], tuple[object, ...]]:
        return _unpacked, (self.job.token, *self._parts)


_last_unpacked: dict[str, PackedJob] = {}


def _unpacked(token: str, pickled: np.ndarray, arrays: dict[int, np.ndarray]) -> PackedJob:
    packed = _last_unpacked.get(token)
    if packed is None:
        packed = PackedJob(_JobUnpickler(pickled, arrays).load())
        _last_unpacked.clear()
        _last_unpacked[token] = packed
    return packed
