"""The default rule, and the agent's own members."""

import pickle

import gymnasium as gym
import numpy as np
import pytest

from pbrl_gym import CVQNN
from pbrl_gym.experiments import run_rounds

GAUSSIAN, SWITCHING, CONTEXTUAL = (
    f"pbrl_gym/{kind}Bandit-v0" for kind in ("Gaussian", "Switching", "Contextual")
)
MEANS = np.array([0.0, 0.5, 0.3, 0.2])


@pytest.mark.parametrize("readout", ["mean_photon", "two_photon"])
@pytest.mark.parametrize("arms", [2, 3, 9, 64])
def test_it_starts_even_and_finds_the_best_arm(arms, readout):
    means = np.random.default_rng(arms).uniform(-5, -4.4, arms)
    means[arms // 2] = -4.2
    model = CVQNN(gym.make(GAUSSIAN, means=means, sigma=0.2), readout=readout, seed=0)
    np.testing.assert_allclose(model.weights(), 1 / arms)
    assert model.action_probabilities(0).tolist() == [1 / arms] * arms
    assert model.learn(1500).predict(0, deterministic=True)[0] == arms // 2


def test_log_weights_are_the_standardised_means():
    weights = CVQNN(gym.make(GAUSSIAN, sigma=0), seed=0).learn(30_000).weights()
    expected = np.exp(MEANS / MEANS.std() / 2)
    np.testing.assert_allclose(weights, expected / expected.sum(), atol=0.01)


def test_every_kind_of_gate_is_trained():
    model = CVQNN(SWITCHING, seed=0)
    before = {name: angles.copy() for name, angles in model.parameters.items()}
    for name, angles in model.learn(2000).parameters.items():
        assert abs(angles - before[name]).max() > 1e-5, name


@pytest.mark.parametrize(("scale", "offset"), [(1e3, 0), (1e-3, 0), (100, -90), (1e-200, 0)])
def test_the_rewards_unit_and_origin_change_nothing(scale, offset):
    plain = CVQNN(gym.make(GAUSSIAN, sigma=0.3), seed=3).learn(2000)
    env = gym.make(GAUSSIAN, means=scale * MEANS + offset, sigma=0.3 * scale)
    np.testing.assert_allclose(CVQNN(env, seed=3).learn(2000).weights(), plain.weights())


def test_equal_rewards_leave_it_even():
    model = CVQNN(gym.make(GAUSSIAN, means=[-7, -7, -7], sigma=0), seed=0).learn(500)
    assert model.action_probabilities(0).tolist() == [1 / 3] * 3


@pytest.mark.parametrize("sigma", [0.0, 0.9])
def test_it_follows_the_thesis_switch(sigma):
    result = run_rounds(CVQNN, SWITCHING, env_kwargs={"sigma": sigma}, rounds=8, episodes=50_000)
    assert result.best_share[-10_000:].mean() >= 0.9
    assert result.mean_regrets.sum() <= 2200


@pytest.mark.parametrize("later", [[0.9, 0.5, 0.3, 0.2], [100.8, 100.5, 100.3, 100.2]])
def test_it_notices_when_a_neglected_arm_becomes_the_best(later):
    problem = {"schedule": {0: MEANS, 5000: later}, "sigma": 0.3}
    result = run_rounds(CVQNN, SWITCHING, env_kwargs=problem, rounds=8, episodes=8000)
    assert result.best_share[-1000:].mean() > 0.85


def test_contexts_on_any_scales_are_learned():
    random = np.random.default_rng(0)
    table = np.array([random.permutation(4) * 0.2 for _ in range(8)])
    table[0] += 1000
    env = gym.make(CONTEXTUAL, means=table, sigma=0.5)
    assert run_rounds(CVQNN, env, rounds=4, episodes=20_000).best_share[-5000:].mean() >= 0.85
    model = CVQNN(env, seed=0).learn(20_000)
    assert model.weights(np.arange(8)).argmax(axis=1).tolist() == table.argmax(axis=1).tolist()
    with pytest.raises(ValueError, match="8 contexts: pass an observation"):
        model.weights()
    with pytest.raises(ValueError, match="one observation"):
        model.to_program([0, 1])


def test_a_box_context_is_learned():
    class Signs(gym.Env):
        observation_space, action_space = gym.spaces.Box(-1, 1, (1,)), gym.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.shown = self.np_random.uniform(-1, 1, 1).astype(np.float32)
            return self.shown, {}

        def step(self, action):
            return self.shown, float(action == (self.shown[0] > 0)), True, False, {}

    model, contexts = CVQNN(Signs(), seed=0), np.array([[-0.8], [0.8]])
    assert model.weights(contexts).tolist() == [[0.5, 0.5]] * 2
    assert model.learn(2000).predict(contexts, deterministic=True)[0].tolist() == [0, 1]


@pytest.mark.parametrize("rule", ["regression", "paper"])
@pytest.mark.parametrize("steps", [10, 500])
def test_the_odds_are_those_of_predict(rule, steps):
    model = CVQNN(GAUSSIAN, rule=rule, epsilon=0.3, seed=0).learn(steps)
    counted = np.bincount(model.predict(np.zeros(20_000, int))[0], minlength=4) / 20_000
    np.testing.assert_allclose(counted, model.action_probabilities(0), atol=0.012)


@pytest.mark.parametrize("rule", ["regression", "paper"])
def test_a_broken_run_equals_an_unbroken_one_on_either_engine(tmp_path, rule):
    whole = CVQNN(CONTEXTUAL, rule=rule, seed=5).learn(1000)
    part = CVQNN(CONTEXTUAL, rule=rule, seed=5, engine="python").learn(300)
    part.predict([0, 1, 2])
    part.weights(3)
    part = pickle.loads(pickle.dumps(part)).learn(300, reset_num_timesteps=False)
    part.save(tmp_path / "model")
    part = CVQNN.load(tmp_path / "model", CONTEXTUAL).learn(400, reset_num_timesteps=False)
    assert part.history.returns.tolist() == whole.history.returns.tolist()
    assert part.weights(np.arange(4)).tolist() == whole.weights(np.arange(4)).tolist()


def test_a_file_for_another_rule_or_with_nan_angles_is_refused(tmp_path):
    model = CVQNN(GAUSSIAN)
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="rule cannot change"):
        CVQNN.load(tmp_path / "model", rule="paper")
    model.parameters["cubic"][:] = np.nan
    with pytest.raises(ValueError, match="not all finite"):
        CVQNN(GAUSSIAN).unpack(model.pack())
    with pytest.raises(ValueError, match="not saved"):
        model.save(tmp_path / "model")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"layers": 2}, "no closed form"),
        ({"kerr": True}, "no closed form"),
        ({"kerr": "no"}, "True or False"),
        ({"cutoff": 10}, "no effect"),
        ({"backend": "strawberryfields", "cutoff": 2}, "at least 3"),
        ({"backend": "tf"}, "'exact', 'strawberryfields'"),
        ({"readout": "homodyne"}, "readout"),
        ({"epsilon": 2}, "epsilon"),
        ({"learning_rate": 0}, "learning_rate"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        CVQNN(GAUSSIAN, **settings)


def test_it_is_for_bandits_of_up_to_64_arms():
    with pytest.raises(ValueError, match="limit of 64"):
        CVQNN(gym.make(GAUSSIAN, means=np.zeros(65)))
    with pytest.raises(ValueError, match="for bandits"):
        CVQNN("CliffWalking-v1", seed=0).learn(10)
