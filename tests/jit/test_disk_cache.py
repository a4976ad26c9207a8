"""A damaged or unwritable compile cache costs time, once, and nothing else."""

import os
import struct
from concurrent.futures import ThreadPoolExecutor

import numba
import pytest
from numba.core import event

from pbrl_gym.jit import bind, binding
from tests.toys import python

GAIN = 0.0


def scaled(x):
    return GAIN * x


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(binding, "_bound", {})
    return tmp_path


def start(gain=1.2345):
    """Bind as a new process would, check the answer, and say whether that compiled."""
    binding._bound.clear()
    with event.install_recorder("numba:compile") as compiled:
        assert bind(scaled, (1.0,), GAIN=gain)(2.0) == 2 * gain
    return bool(compiled.buffer)


def another_constant(content):
    old, new = (struct.pack("d", x) for x in (1.2345, 9.0))
    assert old in content
    return content.replace(old, new)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:20],
        lambda content: content[:-1],
        lambda content: bytes(len(content)),
        lambda content: content + b"more",
        another_constant,
    ],
)
def test_a_damaged_entry_is_rebuilt_once(folder, damage):
    assert start() and not start()
    (entry,) = folder.rglob("*.nb?")
    entry.write_bytes(damage(entry.read_bytes()))
    assert start() and not start()


def test_swapped_entries_are_rebuilt(folder):
    start(2.0), start(3.0)
    one, other = folder.rglob("*.nb?")
    contents = one.read_bytes(), other.read_bytes()
    other.write_bytes(contents[0]), one.write_bytes(contents[1])
    assert [start(gain) for gain in (2.0, 3.0, 2.0, 3.0)] == [True, True, False, False]


def test_an_entry_that_cannot_be_replaced_is_bypassed(folder):
    start()
    (entry,) = folder.rglob("*.nb?")
    entry.unlink(), entry.mkdir()
    assert start() and start()


def test_a_full_disk_leaves_nothing_behind(folder, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert start()
    assert not [path for path in folder.rglob("*") if path.is_file()]
    assert start() and not start()


LOOP = """
from numba.core import event
from pbrl_gym.jit import bind, routine

def adder(step):
    @routine
    def add(x):
        for _ in range(x):
            {body}
        return x + step
    return add

def loop(x):
    return add(x)

def run(*steps):
    with event.install_recorder("numba:compile") as compiled:
        print(*[bind(loop, (0,), add=adder(step))(0) for step in steps], bool(compiled.buffer))
"""


def run(folder, steps, **variables):
    code = f"import loop; loop.run(*{steps})"
    return python(code, folder, NUMBA_CACHE_DIR=folder / "cache", **variables)


def test_processes_that_write_at_once_keep_their_own_code(tmp_path):
    # Too long to be inlined, so that each entry holds a function called `add`.
    body = "; ".join(f"x = x * x % {modulus}" for modulus in range(1001, 1101))
    (tmp_path / "loop.py").write_text(LOOP.format(body=body))
    with ThreadPoolExecutor(3) as pool:
        printed = list(pool.map(lambda step: run(tmp_path, [step]), [1, 2, 2]))
    assert [line.split()[0] for line in printed] == ["1", "2", "2"]
    assert run(tmp_path, [1, 2]) == "1 2 False"


def test_machines_that_share_a_folder_each_keep_an_entry(tmp_path):
    (tmp_path / "loop.py").write_text(LOOP.format(body="pass"))
    machines = [{}, {"NUMBA_CPU_NAME": "generic"}] * 2
    printed = [run(tmp_path, [1], **machine) for machine in machines]
    assert printed == ["1 True", "1 True", "1 False", "1 False"]
