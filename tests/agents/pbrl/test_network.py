"""PBRL with a network: its arithmetic against torch's, what it learns, and its limits."""

import io

import gymnasium as gym
import numpy as np
import pytest
import threadpoolctl
import torch
from gymnasium import spaces

from pbrl_gym import PBRL
from pbrl_gym.agents.pbrl.network import form, layers, optimiser
from pbrl_gym.agents.pbrl.network.inputs import write_inputs
from pbrl_gym.agents.pbrl.network.memory import ONLINE, Memory
from pbrl_gym.experiments import evaluate, run_rounds
from pbrl_gym.jit import bind
from pbrl_gym.jit.threads import on_threads
from pbrl_gym.wrappers import EntropyObservation
from tests.agents.pbrl.tasks import Aim, Sea, Side
from tests.toys import assert_same

BOX, TWO = spaces.Box(-1, 1, (4,)), spaces.Discrete(2)


def reloaded(model, env):
    file = io.BytesIO()
    model.save(file)
    file.seek(0)
    return PBRL.load(file, env)


# Arithmetic.


def _there_and_back(arrays, points, sparse, slopes, outputs):
    m = Memory(*arrays)
    m.totals[0].sparse = sparse
    for sample in range(len(points)):
        write_inputs(m, 0, points[sample], sample)
    layers.forward(m, m.weights[0, ONLINE], sparse, m.outputs)
    for row in range(len(slopes)):
        for sample in range(len(points)):
            outputs[row, sample] = m.outputs[row, sample]
            m.outputs[row, sample] = slopes[row, sample]
    layers.backward(m, m.weights[0, ONLINE], sparse)


@pytest.mark.parametrize("sparse", [False, True])
def test_outputs_and_gradients_are_torchs(sparse):
    m, rng = PBRL(Aim(5)).memory, np.random.default_rng(0)
    m.weights[0, ONLINE] = rng.normal(0, 0.3, m.weights.shape[2:])
    m.ranges[0, 1] = 1
    points = np.float32(rng.normal(size=(48, 5)) * (rng.random((48, 5)) < 0.5))
    slopes, outputs = np.float32(rng.normal(size=m.outputs.shape)), np.empty_like(m.outputs)
    arguments = tuple(m), points, sparse, slopes, outputs
    bind(_there_and_back, arguments)(*arguments)

    weights = torch.tensor(m.weights[0, ONLINE], dtype=torch.float64, requires_grad=True)
    ones = torch.ones(48, 1)
    hidden = torch.hstack([torch.tensor(points, dtype=torch.float64), ones])
    for matrix in weights[:6], weights[6:134]:
        hidden = torch.nn.functional.layer_norm(hidden @ matrix, [128]).relu()
        hidden = torch.hstack([hidden[:, :-1], ones])
    expected = weights[134:] @ hidden.T
    (expected * torch.tensor(slopes)).sum().backward()
    np.testing.assert_allclose(outputs, expected.detach(), atol=1e-4)
    np.testing.assert_allclose(m.gradient, weights.grad, atol=2e-3)


def test_the_optimiser_is_torchs_adamw_on_the_rows_that_are_touched():
    rng = np.random.default_rng(0)
    weights = np.zeros((5, 2, 16), np.float32)
    weights[ONLINE] = start = np.float32(rng.normal(size=(2, 16)))
    theirs = torch.tensor(start[0], requires_grad=True)
    adamw = torch.optim.AdamW([theirs], 0.01, weight_decay=0.02)
    for number in range(1, 21):
        gradient = np.float32(rng.normal(size=(2, 16)))
        optimiser.adamw(weights, gradient, np.array([True, False]), 0.01, number)
        theirs.grad = torch.tensor(gradient[0])
        adamw.step()
    np.testing.assert_allclose(weights[ONLINE], [theirs.detach(), start[1]], atol=1e-5)


# Choosing it.


@pytest.mark.parametrize(
    ("observations", "actions", "settings", "expected"),
    [
        (spaces.Discrete(500_000), TWO, {}, "table"),
        (spaces.MultiBinary(10), TWO, {}, "table"),
        (spaces.MultiBinary(50), TWO, {}, "network"),
        (spaces.Discrete(5), spaces.MultiBinary(10), {}, "network"),
        (BOX, TWO, {}, "tiles"),
        (BOX, spaces.Box(-1, 1, (1,)), {}, "network"),
        (BOX, spaces.Box(-1, 1, (1,)), {"bins": 4}, "tiles"),
        (spaces.Box(-1, 1, (8,)), TWO, {}, "network"),
        (spaces.Box(0, 255, (7, 7, 3), np.uint8), TWO, {}, "network"),
        (spaces.Tuple([spaces.Box(-1, 1, (8,)), spaces.Discrete(10**6)]), TWO, {}, "tiles"),
    ],
)
def test_the_default_follows_from_the_spaces(observations, actions, settings, expected):
    model = PBRL.from_spaces(observations, actions, **settings)
    assert model.settings.approximator == expected
    assert f"approximator={expected!r}" in repr(model)


@pytest.mark.parametrize(
    ("observations", "actions", "settings", "cause"),
    [
        (spaces.Box(0, 255, (96, 96, 3), np.uint8), TWO, {}, "10,000.*ResizeObservation"),
        (BOX, spaces.Box(-1, 1, (65,)), {}, "65 dimensions.*64"),
        (spaces.Box(0, 1, (65,)), TWO, {"approximator": "tiles"}, "a network is used"),
        (spaces.Discrete(10**6), TWO, {"approximator": "network"}, "65,536"),
        (BOX, TWO, {"approximator": "table"}, "needs discrete observations"),
        (BOX, TWO, {"approximator": "forest"}, "approximator must be"),
        (BOX, TWO, {"approximator": "network", "bins": 3}, "bins has no effect"),
        (BOX, TWO, {"approximator": "network", "threads": 0}, "threads"),
        (BOX, TWO, {"threads": 2}, "threads has no effect"),
        (BOX, TWO, {"approximator": "network", "rule": "paper"}, "approximator has no effect"),
    ],
)
def test_what_cannot_work_is_refused(observations, actions, settings, cause):
    with pytest.raises(ValueError, match=cause):
        PBRL.from_spaces(observations, actions, **settings)


def test_the_largest_spaces_learn_within_the_bound_on_memory():
    observations, actions = spaces.Box(-1, 1, (100, 100), seed=0), spaces.Box(-1, 1, (64,))
    model = PBRL.from_spaces(observations, actions, seed=0)
    m, seen = model.memory, observations.sample()
    assert m.points.nbytes + m.steps.nbytes + m.actions.nbytes + m.masks.nbytes <= 2**29
    for _ in range(135):
        action, after = model.act(seen), observations.sample()
        model.observe(seen, action, float(action.sum()), after, False)
        seen = after
    assert np.ptp(model.action_values(seen)) > 0
    assert model.predict(seen)[0] in actions


# Decisions.


def test_every_decision_is_a_level_against_a_threshold():
    env = EntropyObservation(Side(discrete=False))
    model = PBRL(env, approximator="network", seed=0).learn(400)
    rng, taken = np.random.default_rng(0), set()
    for _ in range(300):
        shown, _ = env.reset()
        root, high = model.thresholds_at(shown)  # 0|12, 1|2
        levels = np.floor([root, high]) + rng.integers(0, 2, 2)
        shown["entropy"] = np.float32(levels / 128)
        expected = 0 if levels[0] > root else 1 if levels[1] > high else 2
        assert model.predict(shown)[0] == expected
        taken.add(expected)
    assert taken == {0, 1, 2}


def test_its_odds_are_those_of_its_choices():
    model, seen = PBRL(Aim(), seed=0).learn(600), np.float32([0.5, -0.2])
    drawn = model.predict(np.tile(seen, (20_000, 1)))[0]
    levels = np.rint((drawn + 1) * 15).astype(int) + np.array([0, 31])
    shares = np.bincount(levels.ravel(), minlength=62) / len(drawn)
    # The laser's neighbouring samples are correlated, so a deep tree's odds are only near its own.
    np.testing.assert_allclose(model.action_probabilities(seen), shares, atol=0.15)


# Learning.


def test_it_learns_fine_control():
    model = PBRL(Aim(), seed=0).learn(3000)
    assert evaluate(model, Aim(), episodes=200).mean > -0.02  # five levels would lose 0.04


def test_it_swings_the_pendulum_up():
    scores = [evaluate(PBRL("Pendulum-v1", seed=s).learn(3000), "Pendulum-v1").mean for s in (0, 1)]
    assert min(scores) > -220


def test_its_values_are_discounted_returns():
    model = PBRL(Side(False, shift=3), approximator="network", gamma=0.9, seed=0).learn(3000)
    assert model.action_values(np.float32([0.7, 0])).max() == pytest.approx(40, rel=0.03)


class Lookup(gym.Env):
    """Repeat a category, unless the mask forbids that. Its neighbours say nothing about it."""

    observation_space = spaces.Dict(key=spaces.Discrete(40, start=-7), bits=spaces.MultiBinary(20))
    action_space = spaces.Discrete(4)
    answers = np.random.default_rng(0).integers(4, size=40)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.key, bits = self.np_random.integers(40), self.np_random.integers(2, size=20)
        self.mask = np.arange(4) != self.np_random.integers(4)
        self.seen = {"key": self.key - 7, "bits": np.int8(bits)}
        return self.seen, {}

    def action_masks(self):
        return self.mask

    def step(self, action):
        assert self.mask[action]
        return self.seen, float(action == self.answers[self.key]), True, False, {}


def test_it_learns_categories_under_a_mask():
    model = PBRL(Lookup(), masked=True, seed=0).learn(4000)
    assert evaluate(model, Lookup(), episodes=400).mean > 0.68  # the best is 0.75


def test_a_masked_action_is_not_looked_ahead_to():
    model = PBRL.from_spaces(BOX, TWO, approximator="network", gamma=0.5, seed=0)
    seen, count = np.zeros((2000, 4), np.float32), np.arange(2000)
    only_first = np.tile([True, False], (2000, 1))
    ends = np.zeros(2000, bool)
    model.observe(
        seen, count % 2, 1 + 9.0 * (count % 2), seen, ends, ~ends, next_action_masks=only_first
    )
    # Unmasked, the better action would be worth 20.
    assert model.action_values(seen[0])[1] < 12


def test_rounds_learn_apart():
    result = run_rounds(PBRL, "Pendulum-v1", rounds=2, episodes=12, seed=0)
    assert result.mean_returns[0] < -800 < result.mean_returns[-3:].mean()


def test_rounds_search_as_learn_does():
    result = run_rounds(PBRL, "MountainCarContinuous-v0", rounds=1, episodes=25, seed=0)
    assert result.mean_returns[-5:].mean() > 60


# The same answers.


def test_both_engines_and_a_users_loop_give_the_same_model():
    compiled, python = (
        PBRL("MountainCarContinuous-v0", seed=1, engine=engine).learn(700)
        for engine in ("compiled", "python")
    )
    env = gym.make("MountainCarContinuous-v0")
    own = PBRL.from_spaces(env.observation_space, env.action_space, seed=1)
    seen, _ = env.reset(seed=1)
    for _ in range(700):
        action = own.act(seen)
        after, reward, terminated, truncated, _ = env.step(action)
        own.observe(seen, action, reward, after, terminated, truncated)
        own.predict(after)  # which changes nothing
        seen = env.reset()[0] if terminated or truncated else after
    assert_same(compiled, python)
    np.testing.assert_array_equal(own.memory.weights, compiled.memory.weights)


@pytest.mark.parametrize("make", [Aim, lambda: Sea(12, "picture")], ids=["dense", "searching"])
def test_it_resumes_exactly(make, monkeypatch):
    monkeypatch.setattr(form, "MAX_STEPS", 512)  # so that the ring comes round
    model = PBRL(make(), seed=0).learn(600)
    loaded = reloaded(model, make())
    for each in model, loaded:
        each.learn(600, reset_num_timesteps=False)
    assert_same(model, loaded)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("weights",), np.nan),
        (("totals", "updates_due"), 1e18),
        (("totals", "sparse"), 0),
        (("ranges",), 1),
        (("replay", "points"), 99),
        (("replay", "origin"), 0.5),
        (("replay", "span", "oldest"), 10**6),
    ],
)
def test_a_damaged_memory_is_refused(path, value):
    saved = part = PBRL(Lookup(), masked=True, seed=0).learn(150).pack()
    for key in path:
        part = part[key]
    part[...] = value
    with pytest.raises(ValueError, match="out of range"):
        PBRL(Lookup(), masked=True).unpack(saved)


def test_blas_keeps_to_its_threads_and_gets_its_own_back():
    def threads():
        found = threadpoolctl.threadpool_info()
        return {each["num_threads"] for each in found if each["user_api"] == "blas"}

    PBRL(Aim(), seed=0).learn(1)
    with threadpoolctl.threadpool_limits(2, "blas"):
        assert on_threads(1, threads)() == {1}
        assert threads() == {2}
    assert PBRL(Aim()).session.learner.rule.threads == 1
    assert PBRL(Aim(), threads=2).session.learner.rule.threads == 2
