"""The closed form and its gradient, and the published rule on it."""

import gymnasium as gym
import numpy as np
import pytest

from pbrl_gym import CVQNN

READOUTS = ["mean_photon", "two_photon"]
SWITCHING = "pbrl_gym/SwitchingBandit-v0"


@pytest.mark.parametrize("readout", READOUTS)
@pytest.mark.parametrize("arms", [2, 3, 6])
@pytest.mark.parametrize("size", [0.0, 0.05, 0.7])
def test_a_published_step_follows_finite_differences(circuit, step_and_slope, readout, arms, size):
    model = circuit(arms, size, readout=readout)
    model.parameters["amplitude"][:] += 0.3
    model.parameters["phase"][:] += np.arange(arms)
    moved, slope = step_and_slope(model, 1e-6)
    assert abs(slope).max() > 0.01
    np.testing.assert_allclose(moved, slope, rtol=1e-6, atol=1e-7)


def thesis_weights(parameters, action):
    """The two-photon weights by beamsplitter matrices and quadrature of each wavefunction."""
    beta, u = np.full(4, action, complex), np.linspace(-14, 14, 8001)
    pairs = [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]]
    for pair, phase in zip(pairs, parameters["mesh"][0], strict=True):
        for turn in np.exp(1j * phase), 1:
            beta[pair] = np.array([[1, -1 / turn], [turn, 1]]) @ beta[pair] / np.sqrt(2)
    r, gamma, beta = parameters["squeezing"].T, parameters["cubic"].T, beta[:, None]
    x, p = 2 * beta.real * np.exp(-r), 2 * beta.imag * np.exp(r)
    psi = np.exp(-((u - x) ** 2) * np.exp(2 * r) / 4 + 1j * p * u / 2 + 1j * gamma * u**3 / 6)
    vacuum = np.exp(-(u**2) / 4)
    ratio = abs(psi @ (vacuum * (u**2 - 1)) / (psi @ vacuum)) ** 2
    return ratio / ratio.sum()


def test_the_published_rule_starts_and_chooses_as_in_the_thesis():
    model = CVQNN(gym.make(SWITCHING, sigma=0.3), rule="paper", seed=1)
    network = np.hstack([model.parameters[name] for name in ("mesh", "squeezing", "cubic")])
    assert network.tolist() == [[0.1] * 14]
    assert model.action_probabilities(0) == pytest.approx([0.925, 0.025, 0.025, 0.025])
    pulled = []
    for _ in range(30):
        model.learn(37, lambda seen, _: pulled.append(seen["actions"]), reset_num_timesteps=False)
        expected = thesis_weights(model.parameters, int(np.ravel(pulled[-1])[0]))
        np.testing.assert_allclose(model.weights(), expected, atol=1e-8)
    assert len(np.unique(pulled[36::37])) > 1
    assert not model.parameters["amplitude"].any()


@pytest.mark.parametrize("readout", READOUTS)
def test_the_vacuum_gives_even_weights_and_no_step(readout):
    env = gym.make("pbrl_gym/GaussianBandit-v0", means=[1, 1])
    model = CVQNN(env, rule="paper", readout=readout, epsilon=0, seed=0)
    model.memory.network[:] = 0
    assert model.learn(5).weights().tolist() == [0.5, 0.5]
    assert not model.memory.network.any()


def test_two_photon_weights_are_accurate_next_to_the_vacuum():
    model = CVQNN("pbrl_gym/GaussianBandit-v0", rule="paper")
    model.memory.network[:] = 0
    model.parameters["squeezing"][:] = 1e-11 * np.arange(1, 5)  # P(2)/P(0) = tanh²(r)/2
    np.testing.assert_allclose(model.weights(), np.array([1, 4, 9, 16]) / 30, rtol=1e-9)


def test_two_photon_weights_reach_their_limit_under_any_squeezing():
    model = CVQNN("pbrl_gym/GaussianBandit-v0", rule="paper")
    model.parameters["squeezing"][:] = [1e6, -1e6, 500, 0.5]
    model.parameters["cubic"][:] = [0.3, 0, -2, 0]
    ratios = np.array([1, 1, 1, np.tanh(0.5) ** 2])
    np.testing.assert_allclose(model.weights(), ratios / ratios.sum(), rtol=1e-12)


@pytest.mark.parametrize("engine", ["compiled", "python"])
@pytest.mark.parametrize("readout", READOUTS)
def test_a_step_past_the_accurate_range_is_refused_and_harms_nothing(tmp_path, engine, readout):
    env = gym.make("pbrl_gym/GaussianBandit-v0", means=[1e30] * 4)
    model = CVQNN(env, rule="paper", readout=readout, engine=engine, seed=0)
    before = model.weights()
    with pytest.raises(ValueError, match="scale the rewards down"):
        model.learn(100)
    model.save(tmp_path / "model")
    assert CVQNN.load(tmp_path / "model").weights().tolist() == before.tolist()
    model.set_env("pbrl_gym/GaussianBandit-v0")
    assert model.learn(100).weights().tolist() != before.tolist()


def test_an_overflowing_readout_is_refused():
    model = CVQNN("pbrl_gym/GaussianBandit-v0")
    model.parameters["squeezing"][:] = 1000
    with pytest.raises(ValueError, match="overflows"):
        model.weights()
