"""Each twin against Gymnasium, step by step; and whatever must not use one."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv, acrobot
from hypothesis import given, settings
from hypothesis import strategies as st

from pbrl_gym import QLearning
from pbrl_gym.engine.twins import TwinStack, pcg
from pbrl_gym.engine.twins.trig import sincos
from pbrl_gym.wrappers import DiscretizeObservation, EntropyObservation
from tests.toys import assert_same

TAXI = "Taxi-v4" if "Taxi-v4" in gym.registry else "Taxi-v3"
# Gymnasium 1.2.0 has neither keyword.
LAKE = {"success_rate": 0.7, "reward_schedule": (3, -2, -0.1)} if gym.__version__ != "1.2.0" else {}


def altered(task, kwargs, attributes):
    env = gym.make(task, **kwargs)
    vars(env.unwrapped).update(attributes)
    return env


TWINNED = [
    ("CartPole-v1", {}, {}),
    ("CartPole-v1", {"sutton_barto_reward": True}, {"kinematics_integrator": "semi", "length": 1}),
    (
        "CartPole-v1",
        {"max_episode_steps": 9},
        {"gravity": 3.7, "masspole": 0.4, "x_threshold": 0.1},
    ),
    ("MountainCar-v0", {}, {}),
    ("MountainCar-v0", {"goal_velocity": 0.01}, {"force": 0.01}),
    ("Acrobot-v1", {}, {}),
    (
        "Acrobot-v1",
        {},
        {"book_or_nips": "nips", "AVAIL_TORQUE": [-7, 1, 9.5], "LINK_COM_POS_2": 0.43},
    ),
    ("Pendulum-v1", {}, {}),
    ("Pendulum-v1", {"g": 3.7}, {"m": 0.6, "l": 1.3, "dt": 0.03, "max_torque": 1.5}),
    ("MountainCarContinuous-v0", {}, {}),
    ("MountainCarContinuous-v0", {"goal_velocity": 0.01}, {"power": 0.02, "max_action": 0.7}),
    ("FrozenLake-v1", {}, {}),
    ("FrozenLake8x8-v1", LAKE, {}),
    (TAXI, {}, {}),
    (TAXI, {"is_rainy": True}, {}),
    ("CliffWalking-v1", {"is_slippery": True}, {}),
    ("pbrl_gym/BernoulliBandit-v0", {}, {}),
    ("pbrl_gym/ContextualBandit-v0", {}, {}),
    ("pbrl_gym/SwitchingBandit-v0", {"sigma": 0.6, "start_pull": 4000}, {}),
]


def state_of(env):
    names = (
        "state",
        "s",
        "lastaction",
        "last_u",
        "steps_beyond_terminated",
        "pulls",
        "context",
        "total_regret",
    )
    found = [np.array(getattr(env.unwrapped, name, None), float) for name in names]
    return *found, env.np_random.bit_generator.state


@pytest.mark.parametrize("case", TWINNED, ids=str)
def test_every_step_agrees_to_the_bit(case):
    real, shadow = altered(*case), altered(*case)
    real.reset(seed=4), shadow.reset(seed=4)
    stack = TwinStack(shadow)
    world, observation = stack.parts["TwinWorld"](*stack.load()[0]), np.zeros((stack.dims, 1))
    random = np.random.default_rng(0)
    if stack.continuous:  # some are past the bounds
        actions = (1.3 * real.action_space.high * random.uniform(-1, 1, 3000)).astype(np.float32)
    else:
        actions = random.integers(real.action_space.n, size=3000).tolist()
    for action in actions:
        given = np.array([action]) if stack.continuous else action
        expected, reward, terminated, truncated, _ = real.step(given)
        assert stack.twin.step(world, 0, action, observation, True) == (reward, terminated)
        assert observation[:, 0].tolist() == np.ravel(expected).tolist()
        stack.twin.store(world, action)
        pcg.advance_to(shadow.np_random.bit_generator, world.generator)
        np.testing.assert_equal(state_of(shadow), state_of(real))
        if terminated or truncated:
            stack.twin.reset(world, 0, observation)
            rounding = 1e-6 * stack.twin.resets_in_python
            np.testing.assert_allclose(observation[:, 0], real.reset()[0], rtol=rounding)


@pytest.mark.parametrize("case", TWINNED, ids=str)
def test_both_engines_leave_the_same_environment(case):
    models = [QLearning(altered(*case), seed=2, engine=each) for each in ("compiled", "python")]
    for steps in (1, 1234, 9):
        for model in models:
            model.learn(steps, reset_num_timesteps=False)
        assert_same(*models)
        np.testing.assert_equal(*(state_of(model.env) for model in models))
    assert len({getattr(model.env, "_elapsed_steps", 0) for model in models}) == 1


@pytest.mark.parametrize("entropy_first", [False, True])
def test_our_wrappers_are_reproduced(entropy_first):
    def model(engine):
        env = gym.make("MountainCar-v0")
        wrappers = [EntropyObservation, DiscretizeObservation]
        for wrapper in wrappers if entropy_first else wrappers[::-1]:
            env = wrapper(env)
        return QLearning(gym.wrappers.TimeLimit(env, 77), seed=0, engine=engine).learn(1000)

    compiled, looped = model("compiled"), model("python")
    assert_same(compiled, looped)
    np.testing.assert_equal(compiled.env.step(0), looped.env.step(0))


def test_changes_between_calls_are_seen():
    models = [QLearning("FrozenLake-v1", seed=0, engine=each) for each in ("compiled", "python")]
    for model in models:
        model.learn(300).env.unwrapped.P[0][1] = [(1.0, 15, 5.0, True)]
        model.learn(300)
    assert_same(*models)
    assert 5 in models[0].history.returns


class Windy(CartPoleEnv):
    pass


def replaced_step():
    env = gym.make("CartPole-v1")
    env.unwrapped.step = lambda action: CartPoleEnv.step(env.unwrapped, 1 - action)
    return env


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (Windy, "Windy has no compiled twin"),
        (replaced_step, "replaced"),
        (lambda: gym.wrappers.TransformReward(gym.make("CartPole-v1"), abs), "TransformReward"),
        (lambda: gym.make("FrozenLake-v1", render_mode="ansi"), "renders"),
        (lambda: gym.make(TAXI, fickle_passenger=True), "fickle"),
        (lambda: altered("Acrobot-v1", {}, {"torque_noise_max": 0.1}), "noisy"),
        (lambda: altered("CartPole-v1", {}, {"tau": np.float32(0.02)}), "tau"),
        (
            lambda: altered(TAXI, {}, {"_np_random": np.random.Generator(np.random.MT19937())}),
            "generator",
        ),
        (lambda: gym.make_vec("CartPole-v1", 2), "vector"),
    ],
)
def test_anything_else_runs_in_python(make, reason):
    assert QLearning(make()).learn(20).engine == "python"
    with pytest.raises(ValueError, match=reason):
        QLearning(make(), engine="compiled")


def test_other_dynamics_in_gymnasium_run_in_python(monkeypatch):
    stock = CartPoleEnv.step
    monkeypatch.setattr(CartPoleEnv, "step", lambda env, action: stock(env, 0))
    monkeypatch.setattr(acrobot, "bound", lambda x, low, high: x)
    assert QLearning("CartPole-v1").engine == QLearning("Acrobot-v1").engine == "python"
    assert QLearning("MountainCar-v0").engine == "compiled"


@settings(deadline=None, derandomize=True)
@given(st.integers(0, 2**64))
def test_the_generator_is_numpys(seed):
    theirs = np.random.default_rng(seed)
    ours = np.array(pcg.words(theirs.bit_generator), np.uint64).reshape(4, 1)
    assert [pcg.draw(ours, 0) for _ in range(50)] == theirs.random(50).tolist()


@settings(deadline=None, derandomize=True, max_examples=500)
@given(st.floats(-1000, 1000))
def test_polynomial_trigonometry_is_accurate_to_rounding(angle):
    assert sincos(angle, False) == pytest.approx((np.sin(angle), np.cos(angle)), abs=4e-16, rel=0)
