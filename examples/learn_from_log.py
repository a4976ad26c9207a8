"""Learn FrozenLake from a log of random play, without ever acting in it."""

import gymnasium as gym
import pandas as pd

from pbrl_gym import PBRL
from pbrl_gym.experiments import evaluate

env = gym.make("FrozenLake-v1")
env.action_space.seed(0)
state, _ = env.reset(seed=0)
rows = []
for _ in range(100_000):
    action = env.action_space.sample()
    after, reward, terminated, truncated, _ = env.step(action)
    rows.append((state, action, reward, after, terminated, truncated))
    state = env.reset()[0] if terminated or truncated else after
log = pd.DataFrame(rows, columns=["state", "action", "reward", "after", "terminated", "truncated"])

model = PBRL.from_spaces(env.observation_space, env.action_space, seed=0)
model.observe(log.state, log.action, log.reward, log.after, log.terminated, log.truncated)

print(f"{model.label}: {evaluate(model, 'FrozenLake-v1', episodes=500)}")
print(f"the log's random play: {model.history.returns.mean():.3f}")
