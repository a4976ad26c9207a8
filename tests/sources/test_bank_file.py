"""The laser's bank gives the same samples whatever happens to its file."""

import hashlib
import os
from unittest.mock import Mock

import numpy as np
import pytest

from pbrl_gym.sources import LaserChaos, lang_kobayashi, laser
from pbrl_gym.sources.bank_file import BLOCK_SAMPLES, BankFile
from tests.fusing import FusingGenerator
from tests.toys import python

SAMPLES = 4 * BLOCK_SAMPLES
TRACES = np.random.default_rng(0).integers(-9999, 9999, (3, SAMPLES), np.int16)


def opened(path, traces=TRACES):
    compute = Mock(side_effect=traces.copy)
    return BankFile(path, traces.shape, compute), compute


def computations(path, traces=TRACES):
    """Read everything as a new process would, check it, and count how often it was computed."""
    bank, compute = opened(path, traces)
    np.testing.assert_array_equal([bank.read(k, range(SAMPLES)) for k in range(3)], traces)
    return compute.call_count


def flip(place):
    def damage(path):
        content = bytearray(path.read_bytes())
        content[place] ^= 1
        path.write_bytes(content)

    return damage


def zero(path):
    path.write_bytes(path.read_bytes()[:4096].ljust(path.stat().st_size, b"\0"))


def swap_traces(path):
    mapped = np.load(path, mmap_mode="r+")
    mapped[[0, 1]] = mapped[[1, 0]]
    mapped.flush()


def copy_another_bank(path):
    computations(path.with_name("other.npy"), -TRACES)
    path.with_name("other.npy").replace(path)


@pytest.mark.parametrize(
    "damage",
    [
        *map(flip, (3, 70, 128, 200_001, -49, -1)),
        zero,
        swap_traces,
        copy_another_bank,
        lambda path: os.truncate(path, 0),
        lambda path: os.truncate(path, path.stat().st_size - 1),
        lambda path: np.save(path, TRACES.reshape(6, -1)),
        lambda path: np.save(path, TRACES.astype(float)),
    ],
)
def test_a_damaged_bank_is_rebuilt_once(tmp_path, damage):
    path = tmp_path / "bank.npy"
    assert [computations(path), computations(path)] == [1, 0]
    damage(path)
    assert [computations(path), computations(path)] == [1, 0]


@pytest.mark.parametrize("damage", [zero, os.remove, lambda path: os.truncate(path, 200)])
def test_damage_during_use_changes_nothing(tmp_path, damage):
    path = tmp_path / "bank.npy"
    computations(path)
    bank, _ = opened(path)
    early = bank.read(1, range(99))
    damage(path)
    np.testing.assert_array_equal(early, TRACES[1, :99])
    np.testing.assert_array_equal(bank.read(1, range(SAMPLES)), TRACES[1])
    assert computations(path) == 0


def test_a_bank_that_cannot_be_saved_is_computed_once_in_a_process(tmp_path):
    (tmp_path / "file").touch()
    assert computations(tmp_path / "file" / "bank.npy") == 1


@pytest.mark.parametrize(
    "part", [slice(5, 5), slice(16_000, 40_000, 7), slice(None, None, -999), slice(-1, None)]
)
def test_any_slice_can_be_read_first(tmp_path, part):
    computations(tmp_path / "bank.npy")
    bank, _ = opened(tmp_path / "bank.npy")
    np.testing.assert_array_equal(bank.read(2, range(SAMPLES)[part]), TRACES[2, part])


def test_the_signal_is_that_of_the_first_release():
    bank = laser.bank()
    assert hashlib.sha256(bank.astype("<i2")).hexdigest().startswith("89b4208b0d812fee")
    levels = np.ceil((bank[1, 2::5][: 2**20 // 5] + 0.5) / 2048 * 27).clip(-127, 128)
    np.testing.assert_array_equal(LaserChaos(50).trace(2 * 32 + 1), levels)


def test_the_lasers_history_is_the_same_where_numpy_fuses(monkeypatch):
    expected = lang_kobayashi.random_history(2, 0)
    monkeypatch.setattr(
        np.random, "default_rng", lambda seed: FusingGenerator(np.random.PCG64(seed))
    )
    np.testing.assert_array_equal(lang_kobayashi.random_history(2, 0), expected)


def test_another_processor_has_a_bank_of_its_own():
    code = "from pbrl_gym.sources import laser; print(laser._bank_path())"
    assert python(code, NUMBA_CPU_NAME="generic") != str(laser._bank_path())
