"""Under NUMBA_DISABLE_JIT, rules run as plain Python and give the same answers."""

import re

from tests.toys import ROOT, python

MANUAL = (ROOT / "docs" / "own-agent.md").read_text("utf-8")
OWN_RULE = re.findall(r"^```python\n(.*?)^```", MANUAL, re.M | re.S)[0]
TRAINING = """
from pbrl_gym import PBRL, QLearning
from pbrl_gym.sources import Normal

for model in (
    ExpectedSarsa("CliffWalking-v1", seed=0),
    QLearning("FrozenLake-v1", seed=0),
    PBRL("FrozenLake-v1", seed=0, source=Normal()),
    PBRL("CartPole-v1", seed=0, rule="paper", source=Normal()),
):
    observation = model.learn(400).env.reset(seed=0)[0]
    print(model.history.lengths, model.action_values(observation), model.predict(observation))
# Tiles work in float32, which NumPy rounds in other places.
model = PBRL("CartPole-v1", seed=0, source=Normal()).learn(64)
print(model.history.lengths, model.action_values([0, 0, 0.1, 0]).round(1))
"""
MISTAKE = """
import traceback
try:
    ExpectedSarsa("CliffWalking-v1").learn(10)
except IndexError as error:
    print(traceback.extract_tb(error.__traceback__)[-1].name)
"""


def test_the_results_are_those_of_compiled_code():
    code = "import warnings; warnings.simplefilter('error', RuntimeWarning)\n" + OWN_RULE + TRAINING
    assert python(code, NUMBA_DISABLE_JIT=1) == python(code)


def test_a_mistake_in_a_kernel_has_a_traceback():
    mistaken = OWN_RULE.replace("step.next_state]", "step.next_state + 1000]")
    assert python(mistaken + MISTAKE, NUMBA_DISABLE_JIT=1) == "update"
