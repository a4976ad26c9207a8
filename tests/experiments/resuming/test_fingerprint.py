import gymnasium as gym
import numpy as np
import pytest

from pbrl_gym.experiments.resuming.fingerprint import fingerprint
from pbrl_gym.sources import Recording
from tests.toys import python

FILES = {
    "lab.py": """
import threading, gymnasium as gym, numpy as np
import config
LOCK, RANDOM = threading.Lock(), np.random.default_rng()
class Env(gym.Env):
    def step(self, action):
        import late
        with LOCK:
            return config.GAIN * RANDOM.normal()
gym.register("Lab-v0", "lab:Env", kwargs={"table": "table.csv"})
""",
    "config.py": "GAIN = 1",
    "late.py": "import later",
    "later.py": "OFFSET = 1",
    "table.csv": "1,2",
}
SCRIPT = """
import dataclasses, functools, lab, config
from pbrl_gym import QLearning
from pbrl_gym.engine import kernel
from pbrl_gym.experiments.resuming.fingerprint import fingerprint

SIGMA = 1
@kernel
def choose(x):
    return x + 1
@dataclasses.dataclass(frozen=True)
class Options:
    names: frozenset = frozenset("abcdef")
class Mine(QLearning):
    @property
    def noise(self):
        return [SIGMA for _ in Options().names], choose, super().label
inputs = "lab:Lab-v0", "Lab-v0", Mine, functools.partial(lambda a: a, 1)
"""


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def test_the_same_inputs_match_in_another_process(folder):
    script = f"{SCRIPT}\nprint(fingerprint(inputs))"
    assert python(script, folder) == python(f"unrelated = 1\n{script}", folder)


def test_every_change_to_code_or_to_what_it_reads_is_seen(folder):
    changes = [
        "SIGMA = 2",
        "config.GAIN = 2",
        "lab.Env.bias = 1",
        "choose = kernel(lambda x: x + 2)",
        "Mine.noise = property(lambda self: 0)",
        *(f"open({name!r}, 'a').write(' ')" for name in FILES),
    ]
    lines = [f"{change}; print(fingerprint(inputs))" for change in ["pass", "pass", *changes]]
    first, *digests = python("\n".join([SCRIPT, *lines]), folder).split()
    assert first == digests[0]
    assert len(set(digests)) == len(changes) + 1


def test_values_that_print_or_compare_alike_differ():
    long, changed = np.zeros(5000), np.zeros(5000)
    changed[2500] = 1
    values = [1, 1.0, True, "1", (1,), [1], {1}, {1: None}, np.int32(1), np.int64(1), long, changed]
    values += [long.reshape(2, -1), ((1,), 1), ((1, 1),), {"a": 1, "b": 2}, {"b": 2, "a": 1}]
    assert len(set(map(fingerprint, values))) == len(values)


def test_a_recording_counts_by_its_samples_and_not_by_its_use():
    used = Recording([1, 2, 4])
    used.sample(2)
    assert fingerprint(used) == fingerprint(Recording([1, 2, 4]))
    assert fingerprint(used) != fingerprint(Recording([1, 2, 5]))


def test_an_instance_counts_with_its_attributes():
    first, second = gym.make("CartPole-v1"), gym.make("CartPole-v1")
    assert fingerprint(first) == fingerprint(second)
    second.unwrapped.gravity = 1.6
    assert fingerprint(first) != fingerprint(second)
