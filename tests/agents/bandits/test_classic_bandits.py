"""What `TugOfWar`, `UCB` and `Thompson` must all do with their defaults."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import TransformAction, TransformReward
from scipy import stats

from pbrl_gym import UCB, Thompson, TugOfWar
from pbrl_gym.envs import BernoulliBandit, ContextualBandit, GaussianBandit, SwitchingBandit
from pbrl_gym.experiments import run_rounds

pytestmark = pytest.mark.parametrize("agent", [TugOfWar, UCB, Thompson])


def late_regret(agent, env, pulls, late, seed=0):
    """The mean regret of a pull, over `late` pulls after the first `pulls`."""
    model = agent(env, seed=seed).learn(pulls)
    before = env.unwrapped.total_regret
    model.learn(late, reset_num_timesteps=False)
    return (env.unwrapped.total_regret - before) / late


@pytest.mark.parametrize("sigma", [0, 0.9])
def test_it_follows_the_thesis_switch(agent, sigma):
    regrets = [late_regret(agent, SwitchingBandit(sigma=sigma), 10_000, 9000, s) for s in range(8)]
    assert np.mean(regrets) < 0.025


def test_it_finds_a_neglected_arm_that_improves(agent):
    schedule = {0: [0.5, 0.1, 0.0, 0.3], 5000: [0.5, 0.1, 0.9, 0.3]}
    for seed in range(5):
        assert late_regret(agent, SwitchingBandit(schedule, 0.2), 20_000, 2000, seed) < 0.03


def test_it_follows_a_slow_drift(agent):
    schedule = {50 * k: [k / 400, 0.5, 1 - k / 400] for k in range(400)}
    assert late_regret(agent, SwitchingBandit(schedule, 0.2), 17_000, 3000) < 0.03


def test_it_learns_from_rare_wins(agent):
    probs = [0.005, 0.005, 0.025, 0.0]
    regrets = [late_regret(agent, BernoulliBandit(probs), 20_000, 20_000, s) for s in range(8)]
    assert np.mean(regrets) < 0.004  # at random, 0.016


def test_it_learns_under_heavy_tails(agent):
    noise = np.random.default_rng(0)
    env = TransformReward(GaussianBandit([0, 1, 0.2], 0), lambda r: r + noise.standard_t(2.5))
    assert late_regret(agent, env, 3000, 3000) < 0.06


@pytest.mark.parametrize("arms", [3, 100, 1024])
def test_it_finds_good_arms_among_many(agent, arms):
    means = np.random.default_rng(arms).permutation(np.linspace(0, 1, arms))
    assert late_regret(agent, GaussianBandit(means, 0.2), 40 * arms + 1000, 2000) < 0.08


def test_each_context_has_its_own_best_arm(agent):
    table = np.random.default_rng(0).permuted(np.tile([0, 0.2, 0.4, 0.8], (8, 1)), axis=1)
    table += 100 * np.arange(8)[:, None]
    model = agent(ContextualBandit(table), seed=0).learn(20_000)
    assert (model.predict(np.arange(8), deterministic=True)[0] == table.argmax(axis=1)).all()


@pytest.mark.parametrize(("scale", "offset"), [(1e3, 0), (1e-30, 0), (100, -90), (1, -1e6)])
def test_the_rewards_unit_and_origin_change_no_choice(agent, scale, offset):
    def rewards(scale, offset):
        means = np.array([[0, 0.5, 0.3], [0.5, 0.1, 0.3]]) * scale + offset
        env = SwitchingBandit(list(zip((0, 1000), means, strict=True)), 0.3 * scale)
        return (agent(env, seed=2).learn(3000).history.returns - offset) / scale

    np.testing.assert_allclose(rewards(scale, offset), rewards(1, 0), atol=1e-6)


@pytest.mark.parametrize("arms", [2, 5])
@pytest.mark.parametrize("pulls", [0, 3000])
def test_equal_arms_are_pulled_evenly(agent, arms, pulls):
    model = agent(GaussianBandit([-1.0] * arms, 0), seed=0).learn(pulls)
    shares = np.bincount(model.predict(np.zeros(20_000, int))[0], minlength=arms) / 20_000
    np.testing.assert_allclose(shares, 1 / arms, atol=0.025)


@pytest.mark.parametrize("pulls", [0, 3, 12, 40, 400])
def test_the_odds_are_those_of_predict(agent, pulls):
    model = agent(GaussianBandit([0, 0.3, 0.1, 0.25, 0.2], 0.5), seed=4).learn(pulls)
    counts = np.bincount(model.predict(np.zeros(100_000, int))[0], minlength=5)
    odds = model.action_probabilities(0)
    assert odds.sum() == pytest.approx(1)
    # The laser's samples are not independent, so its counts vary more than a binomial's.
    slack = 400 if agent is TugOfWar else 0
    low, high = stats.binom.interval(1 - 1e-5, 100_000, odds)
    assert ((low - slack <= counts) & (counts <= high + slack)).all()


def test_actions_need_not_start_at_zero(agent):
    space = gym.spaces.Discrete(4, start=-7)
    model = agent(TransformAction(GaussianBandit(), lambda a: a + 7, space), seed=0).learn(2000)
    assert model.predict(0, deterministic=True)[0] == -6


def test_one_arm_is_always_pulled(agent):
    env = TransformAction(GaussianBandit(), lambda a: a, gym.spaces.Discrete(1))
    model = agent(env, seed=0).learn(50)
    assert (model.predict(0)[0], model.action_probabilities(0).tolist()) == (0, [1])


def test_a_vector_of_bandits_feeds_one_learner(agent):
    envs = gym.make_vec("pbrl_gym/SwitchingBandit-v0", 8, sigma=0.3, start_pull=4800)
    model = agent(envs, seed=0).learn(6000)
    assert model.history.returns[-1000:].mean() > 0.44


def test_rounds_agree_with_learn(agent):
    id = "pbrl_gym/BernoulliBandit-v0"
    result = run_rounds(agent, id, rounds=128, episodes=300)
    alone = [agent(id, seed=s).learn(300).env.unwrapped.total_regret for s in range(40)]
    assert result.mean_regrets.sum() == pytest.approx(np.mean(alone), abs=4.5 * stats.sem(alone))


def test_a_saved_model_resumes_across_a_switch(agent, tmp_path):
    def make():
        return SwitchingBandit(sigma=0.3, start_pull=4500)

    agent(make(), seed=0).learn(510).save(tmp_path / "model")
    resumed = agent.load(tmp_path / "model", make()).learn(990, reset_num_timesteps=False)
    assert (resumed.history.returns == agent(make(), seed=0).learn(1500).history.returns).all()


def test_the_largest_rewards_still_give_valid_arms(agent):
    env = TransformReward(GaussianBandit(), lambda reward: reward * 1e119)
    assert 0 <= agent(env, seed=0).learn(200).predict(0)[0] < 4


def test_longer_episodes_are_refused(agent):
    with pytest.raises(ValueError, match="for bandits"):
        agent("CliffWalking-v1", seed=0).learn(10)


def test_too_large_a_table_is_refused(agent):
    env = GaussianBandit(np.zeros(1000))
    env.observation_space = gym.spaces.Discrete(50_000)
    with pytest.raises(ValueError, match="limit"):
        agent(env)
