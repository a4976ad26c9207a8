"""Train PBRL on CartPole, save it, load it, and let it play an episode."""

import gymnasium as gym

from pbrl_gym import PBRL

env = gym.make("CartPole-v1")
PBRL(env, seed=0).learn().save("cartpole")

model = PBRL.load("cartpole", env=env)
observation, info = env.reset(seed=1)
score, done = 0.0, False
while not done:
    action, _ = model.predict(observation, deterministic=True)
    observation, reward, terminated, truncated, info = env.step(action)
    score, done = score + float(reward), terminated or truncated
print(f"{model.label} scored {score:.0f}")
