"""Files that earlier releases wrote keep opening, whole. Never write these files again."""

import json
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

from pbrl_gym import Agent
from pbrl_gym.storage import model_file


@pytest.mark.parametrize(
    "path",
    sorted(Path(__file__).parent.glob("models/*/*.zip")),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_a_saved_model_answers_as_it_did_and_trains_on(path):
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    model, observation = Agent.load(path), expected["observation"]
    assert model.history.returns.sum() == pytest.approx(expected["total"])
    np.testing.assert_allclose(model.action_values(observation), expected["values"], rtol=1e-5)
    np.testing.assert_allclose(model.action_probabilities(observation), expected["odds"], atol=0.01)
    model.set_env(model.origin["id"])
    assert model.learn(10, reset_num_timesteps=False).num_timesteps == expected["steps"] + 10


def test_a_file_opens_where_discrete_takes_no_dtype(tmp_path, monkeypatch):
    model_file.write(tmp_path / "model", {"space": spaces.Discrete(3, start=-1)})
    present = spaces.Discrete.__init__

    def as_in_gymnasium_1_2_0(self, n, seed=None, start=0):
        present(self, n, seed, start)

    monkeypatch.setattr(spaces.Discrete, "__init__", as_in_gymnasium_1_2_0)
    assert model_file.read(tmp_path / "model")["space"] == spaces.Discrete(3, start=-1)
